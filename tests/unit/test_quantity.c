#include <string.h>

#include "common/quantity.h"
#include "common/text.h"
#include "tests/unit/scene.h"

static void quantities_round_up_and_never_overflow(void **state)
{
	static const struct {
		const char *text;
		enum quantity_unit unit;
		int64_t amount;
	} rows[] = {
		{ "1500m", QUANTITY_MILLI, 1500 },
		{ "0.1", QUANTITY_MILLI, 100 },
		{ "64", QUANTITY_MILLI, 64000 },
		{ "1n", QUANTITY_MILLI, 1 },
		{ "1k", QUANTITY_ONES, 1000 },
		{ "12e2", QUANTITY_ONES, 1200 },
		{ "0", QUANTITY_ONES, 0 },
		{ "528000000Ki", QUANTITY_MIB, 515625 },
		{ "1000M", QUANTITY_MIB, 954 },
		{ "1.5Gi", QUANTITY_MIB, 1536 },
		{ "1e30", QUANTITY_MIB, QUANTITY_MAX },
		{ "99999Ei", QUANTITY_MILLI, QUANTITY_MAX },
	};
	static const char *const bad[] = { "", "-1", "1gi", "Gi", "1e", "NaN", "1.2.3" };
	int64_t amount = 0;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		assert_true(quantity_parse(rows[i].text, rows[i].unit, &amount));
		assert_int_equal(amount, rows[i].amount);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(quantity_parse(bad[i], QUANTITY_ONES, &amount));
}

static void sizes_read_as_people_type_them(void **state)
{
	static const char *const same[] = { "16Gi",      "16384Mi", "16GiB",      " 16 gi ",
					    "16.0GIB\n", "16384mi", "16\u00a0Gi", "0.015625Ti" };
	struct error err;
	int64_t mib = 0;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(same); i++) {
		assert_int_equal(size_parse(same[i], &mib, &err), 0);
		assert_int_equal(mib, 16384);
	}
	assert_int_equal(size_parse("16G", &mib, &err), 0);
	assert_int_equal(mib, 15259);
	assert_string_equal(size_format(16384).text, "16Gi");
	assert_string_equal(size_format(15259).text, "15259Mi");
}

static void doubtful_sizes_are_refused_with_a_spelling(void **state)
{
	static const char *const rows[][2] = {
		{ "16", "16Gi" },
		{ "16m", "16Mi" },
		{ "16GB", "16Gi" },
		{ "512mb", "512Mi" },
		{ "-1Gi", "16Gi" },
		{ "NaN", "16Gi" },
		{ "1e30", "16Gi" },
		{ "0Gi", "zero" },
		{ "", "16Gi" },
		{ "1,5Gi", "1.5Gi" },
		{ "9999999Pi", "too large" },
	};
	struct error err;
	int64_t mib;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		assert_int_equal(size_parse(rows[i][0], &mib, &err), -1);
		assert_non_null(strstr(err.text, rows[i][1]));
	}
}

static void shares_are_exact(void **state)
{
	static const char *const quarters[] = { "0.25", ".250", "25%", "25 %", "1/4", "2 / 8" };
	static const char *const bad[] = { "0",    "1.01", "25",  "5/4",    "1/0",
					   "0,25", "-0.5", "NaN", "1 1/16", "2\u00a05%" };
	struct share share;
	struct error err;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(quarters); i++) {
		assert_int_equal(share_parse(quarters[i], &share, &err), 0);
		assert_int_equal(share_of(share, 40447), 10111);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(share_parse(bad[i], &share, &err), -1);
	assert_int_equal(share_parse("1/3", &share, &err), 0);
	assert_int_equal(share_of(share, 24576), 8192);
	assert_true(share_at_least((struct share){ 3, 7 }, (struct share){ 42, 100 }));
	assert_false(share_at_least((struct share){ 3, 7 }, (struct share){ 43, 100 }));
	assert_false(share_at_least((struct share){ 0 }, share));
}

static void text_is_never_cut_within_a_character(void **state)
{
	char room[4];

	(void)state;
	assert_false(TEXT_SET(room, "ab\u00e9"));
	assert_string_equal(room, "ab");
	assert_true(TEXT_SET(room, "a\u00e9"));
}

static void quoted_text_reads_back_as_one_json_string(void **state)
{
	const char *hostile = "a\"b\\c\nlevel=error\x1b[2J\x7f\xc2\x9b\u2028\u00e9";
	struct buffer out = { 0 };

	(void)state;
	buffer_add_quoted(&out, hostile);

	json_t *back = json_loads(buffer_text(&out), JSON_DECODE_ANY, NULL);

	assert_string_equal(json_text(back), hostile);
	assert_null(strpbrk(buffer_text(&out), "\n\x1b\x7f\x9b\xe2"));
	json_decref(back);
	buffer_free(&out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantities_round_up_and_never_overflow),
		cmocka_unit_test(sizes_read_as_people_type_them),
		cmocka_unit_test(doubtful_sizes_are_refused_with_a_spelling),
		cmocka_unit_test(shares_are_exact),
		cmocka_unit_test(text_is_never_cut_within_a_character),
		cmocka_unit_test(quoted_text_reads_back_as_one_json_string),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
