#include <string.h>

#include "cluster/allocations.h"
#include "tests/unit/scene.h"

/* The text has single quotes for double ones. */
static void add(struct allocations *allocations,
		void (*adder)(struct allocations *allocations, const json_t *object), char *text)
{
	struct error err;

	for (char *quote = text; (quote = strchr(quote, '\'')) != NULL;)
		*quote = '"';

	json_t *object = json_parse(text, strlen(text), &err);

	assert_non_null(object);
	adder(allocations, object);
	json_decref(object);
	free(text);
}

static void publish(struct allocations *allocations, int generation, const char *fields)
{
	add(allocations, allocations_add_slice,
	    xasprintf("{'spec':{'driver':'d','pool':{'name':'p','generation':%d},%s}}", generation,
		      fields));
}

static void use(struct allocations *allocations, const char *device, const char *fields)
{
	add(allocations, allocations_add_claim,
	    xasprintf("{'status':{'allocation':{'devices':{'results':"
		      "[{'driver':'d','pool':'p','device':'%s'%s}]}}}}",
		      device, fields));
}

static void assert_excluded(const struct allocations *allocations, const char *device,
			    const char *expected)
{
	struct buffer text = { 0 };

	allocations_write_excluded(allocations, device, &text);
	assert_string_equal(buffer_text(&text), expected);
	buffer_free(&text);
}

#define LIMIT(amount) "'sharedCounters':[{'name':'s','counters':{'c':{'value':'" amount "'}}}]"
#define TAKES(name, amount)                                                                        \
	"{'name':'" name                                                                           \
	"','consumesCounters':[{'counterSet':'s','counters':{'c':{'value':'" amount "'}}}]}"

static void counters_add_up_in_the_newest_generation(void **state)
{
	struct allocations allocations = { 0 };

	(void)state;
	publish(&allocations, 1, "'devices':[" TAKES("gone", "1") "]");
	publish(&allocations, 2, LIMIT("1"));
	publish(&allocations, 1, LIMIT("100"));
	publish(&allocations, 2,
		"'devices':[" TAKES("a", "500m") "," TAKES("b", "500m") "," TAKES(
			"c", "500m") "," TAKES("all", "1") "]");
	assert_excluded(&allocations, "d/p/a", " d/p/a d/p/all");
	use(&allocations, "a", "");
	use(&allocations, "b", "");
	assert_int_equal(allocations_clash(&allocations, "d/p/a"), CLASH_NONE);
	use(&allocations, "c", "");
	assert_int_equal(allocations_clash(&allocations, "d/p/a"), CLASH_OVERLAP);
	allocations_free(&allocations);
}

static void an_admins_access_is_no_clash(void **state)
{
	struct allocations allocations = { 0 };

	(void)state;
	use(&allocations, "a", "");
	use(&allocations, "a", ",'adminAccess':true");
	assert_int_equal(allocations_clash(&allocations, "d/p/a"), CLASH_NONE);
	use(&allocations, "a", "");
	assert_int_equal(allocations_clash(&allocations, "d/p/a"), CLASH_SAME);
	allocations_free(&allocations);
}

static void shares_clash_only_beyond_the_capacity(void **state)
{
	const char *half = ",'shareID':'x','consumedCapacity':{'memory':'2Ti'}";
	struct allocations allocations = { 0 };

	(void)state;
	publish(&allocations, 1, "'devices':[{'name':'a','capacity':{'memory':{'value':'4Ti'}}}]");
	use(&allocations, "a", half);
	use(&allocations, "a", half);
	assert_int_equal(allocations_clash(&allocations, "d/p/a"), CLASH_NONE);
	assert_excluded(&allocations, "d/p/a", "");
	use(&allocations, "a", half);
	assert_int_equal(allocations_clash(&allocations, "d/p/a"), CLASH_OVERLAP);
	allocations_free(&allocations);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counters_add_up_in_the_newest_generation),
		cmocka_unit_test(an_admins_access_is_no_clash),
		cmocka_unit_test(shares_clash_only_beyond_the_capacity),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
