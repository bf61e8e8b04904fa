#include "commands/object_file.h"

#include <ctype.h>
#include <stdio.h>

#include "common/scanner.h"
#include "common/text.h"
#include "common/yaml.h"
#include "scoring/model/vocabulary.h"

#define JSON_FILE_BYTES_MAX (2048 * MIB)
#define MEMBERS_MAX 32 /* at the top of a document */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
	kube_visitor *visit;
	void *context;
	struct scanner scanner;
	const char *value_start; /* of the one that could not be parsed, or NULL */
	bool has_wrong_kind;
	char wrong_kind[LABEL_SIZE];
	json_t *members; /* of the document in hand, but for its items */
};

/* Objects of other kinds are passed over, so a slip in the kind would lose one without a word. */
static void visit_object(struct reader *reader, json_t *object)
{
	const char *kind = JSON_TEXT(object, "kind");

	if ((JSON_AT(object, "spec", "containers") != NULL && !text_equal(kind, "Pod")) ||
	    (JSON_AT(object, "status", "allocatable") != NULL && !text_equal(kind, "Node"))) {
		reader->has_wrong_kind = true;
		TEXT_SET(reader->wrong_kind, kind);
	} else {
		reader->visit(reader->context, object);
	}
}

static json_t *read_value(struct reader *reader)
{
	scanner_peek(&reader->scanner);

	const char *start = reader->scanner.at;
	json_t *value = scanner_value(&reader->scanner);

	reader->value_start = value == NULL ? start : NULL;
	return value;
}

/* One at a time, as a tree of a whole cluster would take twenty times its text. */
static int read_items(struct reader *reader)
{
	struct scanner *scanner = &reader->scanner;

	if (!scanner_take(scanner, "["))
		return scanner_expected(scanner, "a list of items");
	if (scanner_take(scanner, "]"))
		return 0;
	do {
		json_t *item = read_value(reader);

		if (item == NULL)
			return -1;
		visit_object(reader, item);
		json_decref(item);
	} while (scanner_take(scanner, ","));
	return scanner_take(scanner, "]") ? 0 : scanner_expected(scanner, "a comma or ]");
}

static int read_member(void *context, const char *key)
{
	struct reader *reader = context;

	if (text_equal(key, "items")) {
		json_object_set_new(reader->members, key, json_array());
		return read_items(reader);
	}
	if (json_object_size(reader->members) > MEMBERS_MAX)
		return scanner_expected(&reader->scanner, "a Kubernetes object");
	return json_object_set_new(reader->members, key, read_value(reader));
}

static int read_json(struct reader *reader)
{
	int rc = 0;

	while (rc == 0 && scanner_peek(&reader->scanner) == '{') {
		reader->members = json_object();
		rc = scanner_members(&reader->scanner, read_member, reader);
		if (rc == 0 && JSON_AT(reader->members, "items") == NULL)
			visit_object(reader, reader->members);
		json_decref(reader->members);
	}
	return rc == 0 ? scanner_finish(&reader->scanner) : rc;
}

static int locate_fault(const struct reader *reader, const char *path)
{
	const struct scanner *scanner = &reader->scanner;
	const char *fault = reader->value_start != NULL ? reader->value_start : scanner->at;
	size_t line = 1;

	for (const char *at = scanner->start; at < fault; at++)
		line += *at == '\n';
	return error_wrap(scanner->err, "%s:%zu%s", path, line,
			  reader->value_start != NULL ? ": in the value that starts here" : "");
}

static void visit_yaml(struct reader *reader, const struct yaml *value)
{
	json_t *object = yaml_to_json(value);

	visit_object(reader, object);
	json_decref(object);
}

static int read_yaml(struct reader *reader, const char *path, const struct buffer *contents,
		     struct error *err)
{
	struct faults faults = { .path = path };
	struct yaml_file file;
	int rc = yaml_parse(&file, buffer_text(contents), contents->length,
			    YAML_ALLOW_ALIASES | YAML_ALLOW_DOCUMENTS, &faults);

	if (rc < 0)
		faults_to_error(&faults, err);
	else if (file.document_count == 0)
		rc = error_set(err, "%s: the file is empty", path);
	for (size_t i = 0; rc == 0 && i < file.document_count; i++) {
		const struct yaml *items = YAML_AT(&file.documents[i], "items");

		if (items == NULL)
			visit_yaml(reader, &file.documents[i]);
		for (size_t j = 0; j < yaml_length(items); j++)
			visit_yaml(reader, &items->items[j]);
	}
	yaml_file_free(&file);
	faults_free(&faults);
	return rc;
}

/* YAML may begin with a brace too, but then its first key has no quotes. */
static bool looks_like_json(struct scanner scanner)
{
	return scanner_take(&scanner, "{") && !isalpha((unsigned char)scanner_peek(&scanner));
}

/* JSON is YAML too, but only its own reader can take a file the size of a large cluster. */
int object_file_read(const char *path, kube_visitor *visit, void *context, struct error *err)
{
	struct buffer contents = { 0 };
	int rc = file_read(path, JSON_FILE_BYTES_MAX, &contents, err);
	const char *text = buffer_text(&contents);
	struct reader reader = { visit, context,
				 .scanner = { text, text, text + contents.length, err } };

	scanner_take(&reader.scanner, BYTE_ORDER_MARK);
	if (rc == 0 && !looks_like_json(reader.scanner))
		rc = read_yaml(&reader, path, &contents, err);
	else if (rc == 0 && read_json(&reader) < 0)
		rc = locate_fault(&reader, path);
	if (rc == 0 && reader.has_wrong_kind)
		rc = error_set(err,
			       "%s: a pod or node has the kind \"%s\"; write exactly Pod or Node",
			       path, reader.wrong_kind);
	buffer_free(&contents);
	return rc;
}
