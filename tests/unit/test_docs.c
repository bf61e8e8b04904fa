/* The manual lists every word of the vocabularies that users meet. */
#include <string.h>

#include "common/file.h"
#include "scoring/requests/annotations.h"
#include "tests/unit/scene.h"

static char *read_page(const char *path)
{
	struct buffer page = { 0 };
	struct error err;

	assert_int_equal(file_read(path, MIB, &page, &err), 0);
	return buffer_take(&page);
}

/* Takes the row. */
static void assert_has(const char *page, char *row)
{
	if (strstr(page, row) == NULL)
		fail_msg("the page lacks %s", row);
	free(row);
}

static void every_refusal_has_its_text_and_a_cure(void **state)
{
	char *page = read_page("docs/refusals.md");

	(void)state;
	for (int reason = FITS + 1; reason < REASON_COUNT; reason++) {
		assert_has(page,
			   xasprintf("| `%s` | %s | ", reasons[reason].name, reasons[reason].text));
		assert_null(strchr(reasons[reason].text, '%'));
	}
	free(page);
}

static void every_finding_is_explained(void **state)
{
	char *page = read_page("docs/nodes.md");

	(void)state;
	for (const struct finding_row *row = finding_rows; row->name != NULL; row++)
		assert_has(page, xasprintf("| `%s` | ", row->name));
	free(page);
}

static void every_annotation_is_explained(void **state)
{
	char *page = read_page("docs/annotations.md");

	(void)state;
	for (const struct word *word = annotation_words; word->name != NULL; word++)
		assert_has(page, xasprintf("| `%s`", word->name));
	free(page);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_refusal_has_its_text_and_a_cure),
		cmocka_unit_test(every_finding_is_explained),
		cmocka_unit_test(every_annotation_is_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
