/* One pass edits the text, and jansson parses the result. Judging syntax is left to jansson. */
#include "kubeclient/decode.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/text.h"

#define MAX_DEPTH 256
/* Arrays are cut to get below the first. Only maps can pass the second, at 130 bytes a value. */
#define FEW_VALUES 100000
#define MAX_VALUES 400000

static const char *const unread_arrays[] = { "\"managedFields\"", "\"images\"" };

/* The text ends at its first NUL. */
struct editor {
	const char *at;
	const char *uncopied;
	struct buffer out;
	size_t max_elements;
	size_t values;
	size_t depth;
	size_t elements[MAX_DEPTH + 1]; /* so far, in each open array; 0 for a map */
};

static void replace(struct editor *editor, const char *from, const char *to, const char *with)
{
	buffer_append(&editor->out, editor->uncopied, (size_t)(from - editor->uncopied));
	buffer_add(&editor->out, with);
	editor->uncopied = to;
}

static const char *skip_spaces(const char *at)
{
	while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
		at++;
	return at;
}

static const char *skip_string(const char *at)
{
	for (at++; *at != '\0'; at++) {
		if (*at == '"')
			return at + 1;
		if (*at == '\\' && at[1] != '\0')
			at++;
	}
	return at;
}

/* Drops all up to the bracket that closes the current array. */
static void drop_elements(struct editor *editor)
{
	const char *at = editor->at;

	for (size_t depth = 0; *at != '\0'; at = *at == '"' ? skip_string(at) : at + 1) {
		if (*at == '[' || *at == '{')
			depth++;
		else if ((*at == ']' || *at == '}') && depth-- == 0)
			break;
	}
	replace(editor, editor->at, at, "");
	editor->at = at;
}

static void open_bracket(struct editor *editor)
{
	editor->values++;
	editor->elements[++editor->depth] = *editor->at++ == '[' ? 1 : 0;
}

static void edit_string(struct editor *editor)
{
	const char *start = editor->at;
	const char *end = skip_string(start);

	editor->at = skip_spaces(end);
	if (*editor->at != ':')
		return;
	for (const char *at = start; at < end; at += *at == '\\' ? 2 : 1) {
		if (*at == '\\' && text_after(at, "\\u0000") != NULL)
			replace(editor, at, at + strlen("\\u0000"), "\\ufffd");
	}
	editor->at = skip_spaces(editor->at + 1);
	for (size_t i = 0; i < COUNT_OF(unread_arrays) && *editor->at == '['; i++) {
		if (text_after(start, unread_arrays[i]) != NULL) {
			open_bracket(editor);
			drop_elements(editor);
		}
	}
}

static void edit_number(struct editor *editor)
{
	const char *start = editor->at;
	char *end;

	editor->at += strspn(start, "+-.0123456789Ee");
	errno = 0;
	(void)strtoll(start, &end, 10);
	if (errno == ERANGE && end == editor->at)
		replace(editor, start, end, "null");
}

static void edit_comma(struct editor *editor)
{
	size_t *elements = &editor->elements[editor->depth];

	if (*elements > 0 && ++*elements > editor->max_elements) {
		drop_elements(editor);
		return;
	}
	editor->values++;
	editor->at++;
}

static void edit(struct editor *editor, const char *text)
{
	editor->at = editor->uncopied = text;
	editor->values = editor->depth = 0;
	buffer_clear(&editor->out);
	while (*editor->at != '\0' && editor->depth < MAX_DEPTH) {
		char c = *editor->at;

		if (c == '"') {
			edit_string(editor);
		} else if (c == ',') {
			edit_comma(editor);
		} else if (c == '[' || c == '{') {
			open_bracket(editor);
		} else if (c == '-' || (c >= '0' && c <= '9')) {
			edit_number(editor);
		} else {
			if ((c == ']' || c == '}') && editor->depth > 0)
				editor->depth--;
			editor->at++;
		}
	}
	replace(editor, editor->at, editor->at, "");
}

json_t *kube_decode(const struct buffer *text, struct error *err)
{
	static const size_t element_limits[] = { SIZE_MAX, 4096, 512, 64, 8 };
	struct editor editor = { .values = SIZE_MAX };
	json_t *value = NULL;

	for (size_t i = 0; i < COUNT_OF(element_limits) && editor.values > FEW_VALUES; i++) {
		editor.max_elements = element_limits[i];
		edit(&editor, buffer_text(text));
	}
	if (editor.depth >= MAX_DEPTH)
		error_set(err, "the JSON is nested %d levels deep or more", MAX_DEPTH);
	else if (editor.values > MAX_VALUES)
		error_set(err, "the JSON has over %d values", MAX_VALUES);
	else
		value = json_parse(buffer_text(&editor.out), editor.out.length, err);
	buffer_free(&editor.out);
	return value;
}
