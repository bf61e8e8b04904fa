#include "tests/unit/arguments_reference.h"

#include <string.h>
#include <strings.h>

#include "extender/http/arguments.h"

struct reference {
	json_t *document;
	json_t *pod;
	json_t *list; /* of names, or of whole Nodes */
	bool has_whole_nodes;
	bool has_repeats;
};

static json_t *member_in_any_case(struct reference *reference, json_t *object, const char *wanted)
{
	json_t *found = NULL;
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		if (strcasecmp(key, wanted) != 0)
			continue;
		reference->has_repeats |= found != NULL;
		found = value;
	}
	return json_is_null(found) ? NULL : found;
}

static json_t *name_at(const json_t *list, size_t index, bool has_whole_nodes)
{
	json_t *item = json_array_get(list, index);

	return has_whole_nodes ? JSON_AT(item, "metadata", "name") : item;
}

static bool is_sound_list(const json_t *list, bool has_whole_nodes)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		json_t *name = name_at(list, i, has_whole_nodes);

		if (!json_is_string(name) || json_string_length(name) > 253)
			return false;
	}
	return list == NULL || json_is_array(list);
}

static bool reference_read(struct reference *reference, const char *body, size_t length)
{
	json_t *strict = json_loadb(body, length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
	json_t *document = json_loadb(body, length, JSON_ALLOW_NUL, NULL);

	*reference = (struct reference){ .document = document, .has_repeats = strict == NULL };
	json_decref(strict);
	json_t *names = member_in_any_case(reference, document, "NodeNames");
	json_t *nodes = member_in_any_case(reference, document, "Nodes");
	json_t *items = member_in_any_case(reference, nodes, "items");

	reference->pod = member_in_any_case(reference, document, "Pod");
	reference->has_whole_nodes = names == NULL;
	reference->list = names != NULL ? names : items;
	return json_is_object(reference->pod) &&
	       (nodes == NULL ? names != NULL : json_is_object(nodes)) &&
	       is_sound_list(names, false) && is_sound_list(items, true);
}

static bool is_same_json(const char *bytes, size_t length, const json_t *value)
{
	json_t *parsed = json_loadb(bytes, length, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
	bool is_same = json_equal(parsed, value);

	json_decref(parsed);
	return is_same;
}

static bool survives_bare_quotes(const struct node_name *name, const json_t *expected)
{
	struct buffer quoted = { 0 };

	buffer_add(&quoted, "\"");
	buffer_append(&quoted, name->bytes, name->length);
	buffer_add(&quoted, "\"");
	bool is_same = is_same_json(quoted.bytes, quoted.length, expected);

	buffer_free(&quoted);
	return is_same;
}

static const char *compare_readings(const struct arguments *ours, const struct reference *reference)
{
	if (!json_equal(ours->pod, reference->pod))
		return "the pods differ";
	if (ours->has_whole_nodes != reference->has_whole_nodes ||
	    ours->name_count != json_array_size(reference->list))
		return "the lists differ";
	for (size_t i = 0; i < ours->name_count; i++) {
		const struct node_name *name = &ours->names[i];
		json_t *expected = name_at(reference->list, i, reference->has_whole_nodes);

		if (name->length != json_string_length(expected) ||
		    memcmp(name->bytes, json_string_value(expected), name->length) != 0)
			return "a name differs";
		if (name->is_plain && !survives_bare_quotes(name, expected))
			return "a name is wrongly called plain";
		if (ours->has_whole_nodes &&
		    !is_same_json(ours->node_texts[i].bytes, ours->node_texts[i].length,
				  json_array_get(reference->list, i)))
			return "a node's text differs";
	}
	return NULL;
}

/* jansson nests deeper, and overlooks a raw NUL after a number, true, false or null. */
static bool we_are_stricter(const char *body, size_t length, const struct error *err)
{
	return strstr(err->text, "too deeply") != NULL || memchr(body, '\0', length) != NULL;
}

const char *arguments_disagreement(const char *body, size_t length, bool *was_accepted)
{
	struct reference reference;
	struct arguments ours;
	struct error err = { 0 };
	const char *verdict = NULL;
	bool is_sound = reference_read(&reference, body, length);

	*was_accepted = arguments_parse(body, length, NULL, &ours, &err) == 0;
	if (*was_accepted)
		verdict = is_sound ? compare_readings(&ours, &reference) : "only we accept it";
	else if (err.text[0] == '\0')
		verdict = "the refusal has no message";
	else if (is_sound && !reference.has_repeats && !we_are_stricter(body, length, &err))
		verdict = "only jansson accepts it";
	if (*was_accepted)
		arguments_free(&ours);
	json_decref(reference.document);
	return verdict;
}
