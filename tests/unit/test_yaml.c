#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "common/json.h"
#include "common/yaml.h"

#define ANY (YAML_ALLOW_ALIASES | YAML_ALLOW_DOCUMENTS)

/* The documents as JSON, one after another, or else the faults. */
static void assert_reads_bytes(const char *bytes, size_t length, unsigned options,
			       const char *expected)
{
	struct faults faults = { .path = "f" };
	struct buffer got = { 0 };
	struct yaml_file file;
	int rc = yaml_parse(&file, bytes, length, options, &faults);

	assert_int_equal(rc<0, faults.count> 0);
	for (size_t i = 0; rc == 0 && i < file.document_count; i++) {
		json_t *json = yaml_to_json(&file.documents[i]);

		json_append(&got, json);
		json_decref(json);
	}
	faults_write(&faults, &got);
	if (rc == 0)
		assert_string_equal(buffer_text(&got), expected);
	else if (*expected != 'f' || strncmp(got.bytes, expected, strlen(expected)) != 0)
		fail_msg("expected %s, got %s", expected, got.bytes);
	buffer_free(&got);
	faults_free(&faults);
	yaml_file_free(&file);
}

static void assert_reads(const char *text, unsigned options, const char *expected)
{
	assert_reads_bytes(text, strlen(text), options, expected);
}

static void scalars_are_typed_unless_quoted(void **state)
{
	(void)state;
	assert_reads("[1, '1', !!str 1, 0.5, yes, \"no\", ~, 'null', 16Gi, 007]", 0,
		     "[1,\"1\",\"1\",0.5,true,\"no\",null,\"null\",\"16Gi\",\"007\"]");
}

static void files_read_alike_however_they_were_saved(void **state)
{
	static const char utf16[] = "\xff\xfe"
				    "a\0:\0 \0b\0\r\0\n\0";

	(void)state;
	assert_reads("\xef\xbb\xbf---\r\na: b\r\n---\r\n", 0, "{\"a\":\"b\"}");
	assert_reads("{\n\t\"a\": \"b\"\n}", 0, "{\"a\":\"b\"}");
	assert_reads_bytes(utf16, sizeof(utf16) - 1, 0, "{\"a\":\"b\"}");
	assert_reads("# nothing\n", 0, "");
	assert_reads_bytes(NULL, 0, 0, "");
	assert_reads("a: b\nc: caf\xe9s\n", 0,
		     "f:2: invalid trailing UTF-8 octet; save the file as");
}

static void what_is_ambiguous_is_refused_by_line(void **state)
{
	(void)state;
	assert_reads("a: 1\nb: 2\na: 3\n", ANY, "f:3: \"a\" is already given on line 1");
	assert_reads("a: 1\n---\nb: 2\n", 0, "f:3: a second document");
	assert_reads("a: &x 1\nb: *x\n", 0, "f:2: *x is an alias");
	assert_reads("a: &x [*x]\n", ANY, "f:1: *x names no finished anchor");
	assert_reads("a: &x 1\n---\nb: *x\n", ANY, "f:3: *x names no finished anchor");
	assert_reads("a: \"x\\0y\"\n", ANY, "f:1: the text has a NUL");
	assert_reads("a: {{ .Values.a }}\n", ANY, "f:1: a key must be text");
	assert_reads("a: !mig\n", ANY, "f:1: text that starts with !");
	assert_reads("a:\n\tb: 1\n", ANY, "f:2: not valid YAML");
	assert_reads("a: b\nc:\u00a0d\ne: f\n", ANY,
		     "f:3: not valid YAML: could not find expected ':' while scanning a simple key "
		     "from line 2; the file has no-break spaces");
	assert_reads("<<: 1\n", ANY, "f:1: << merges only maps");
}

static void aliases_and_merge_keys_expand(void **state)
{
	(void)state;
	assert_reads("- &x {a: 1, b: 2}\n- {<<: *x, b: 3}\n- *x\n---\n[]\n", ANY,
		     "[{\"a\":1,\"b\":2},{\"b\":3,\"a\":1},{\"a\":1,\"b\":2}][]");
}

static void expansion_counts_against_the_limits(void **state)
{
	struct buffer wide = { 0 };
	struct buffer deep = { 0 };
	struct buffer brackets = { 0 };

	(void)state;
	buffer_add(&wide, "- &a0 x\n");
	buffer_add(&deep, "- &a0 x\n");
	for (int i = 0; i < 100; i++) {
		buffer_printf(&wide, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
		buffer_printf(&deep, "- &a%d [*a%d]\n", i + 1, i);
	}
	for (int i = 0; i < 40000; i++)
		buffer_add(&brackets, "[");
	assert_reads(wide.bytes, ANY, "f:18: more than 500000 values");
	assert_reads(deep.bytes, ANY, "f:64: nested more than 64 deep");
	assert_reads(brackets.bytes, ANY, "f:1: nested more than 64 deep");
	buffer_free(&wide);
	buffer_free(&deep);
	buffer_free(&brackets);
}

static void faults_keep_the_earliest_lines_in_order(void **state)
{
	struct faults faults = { .path = "f" };
	struct error err;

	(void)state;
	for (size_t line = FAULTS_MAX + 50; line > 0; line--)
		faults_add(&faults, line, "bad\n\033[2J\xc2\x9bK");
	for (size_t i = 0; i < FAULTS_MAX; i++)
		assert_int_equal(faults.items[i].line, i + 1);
	faults_to_error(&faults, &err);
	assert_string_equal(err.text, "f:1: bad  [2J K (and 149 more)");
	faults_free(&faults);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scalars_are_typed_unless_quoted),
		cmocka_unit_test(files_read_alike_however_they_were_saved),
		cmocka_unit_test(what_is_ambiguous_is_refused_by_line),
		cmocka_unit_test(aliases_and_merge_keys_expand),
		cmocka_unit_test(expansion_counts_against_the_limits),
		cmocka_unit_test(faults_keep_the_earliest_lines_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
