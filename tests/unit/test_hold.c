#include "cluster/hold.h"
#include "tests/unit/scene.h"

#define PLACED_S 1000
#define DEVICE "d/p/nic-1"

static json_t *claim_of(const char *uid)
{
	return json_pack("{s{ss ss} s{s{s{s[{ss ss ss}]}}}}", "metadata", "uid", uid,
			 "resourceVersion", "17", "status", "allocation", "devices", "results",
			 "driver", "d", "pool", "p", "device", "nic-1");
}

static json_t *holds_on(const json_t *claim, bool is_for_it)
{
	struct allocations allocations = { 0 };

	allocations_add_claim(&allocations, claim);

	json_t *holds =
		holds_new(&allocations, is_for_it ? claim : NULL, PLACED_S, &(struct random){ 0 });

	assert_int_equal(json_object_size(holds), 1);
	allocations_free(&allocations);
	return holds;
}

static bool is_needed_after(json_t *holds, struct hold_facts facts, int64_t duration_s)
{
	void *only = json_object_iter(holds);

	facts.now_s = PLACED_S + duration_s;
	return hold_need(json_object_iter_key(only), json_text(json_object_iter_value(only)),
			 &facts) != HOLD_IS_OVER;
}

static void a_hold_bans_every_claim_but_its_own(void **state)
{
	json_t *claim = claim_of("a-12");
	json_t *other = claim_of("a-1");
	json_t *own = holds_on(claim, true);
	json_t *general = holds_on(claim, false);

	(void)state;
	assert_true(holds_are_for(own, claim));
	assert_false(holds_are_for(own, other));
	assert_false(holds_are_for(general, claim));
	assert_false(holds_ban(own, claim, DEVICE));
	assert_true(holds_ban(own, other, DEVICE));
	assert_false(holds_ban(own, other, "d/p/nic"));
	assert_true(holds_ban(general, claim, DEVICE));
	json_decref(general);
	json_decref(own);
	json_decref(other);
	json_decref(claim);
}

static void a_free_device_is_held_only_while_the_write_can_land(void **state)
{
	json_t *claim = claim_of("a-1");
	json_t *own = holds_on(claim, true);
	json_t *general = holds_on(claim, false);
	json_t *versions = json_pack("{ss}", "a-1", "17");
	struct hold_facts facts = { &(struct allocations){ 0 }, versions, .has_rival_pods = true };

	(void)state;
	assert_true(is_needed_after(own, facts, 119));
	assert_false(is_needed_after(own, facts, 120));
	assert_false(is_needed_after(general, facts, 0));
	json_object_set_new(versions, "a-1", json_string("7"));
	assert_false(is_needed_after(own, facts, 0));
	json_object_clear(versions);
	assert_false(is_needed_after(own, facts, 0));
	json_decref(versions);
	json_decref(general);
	json_decref(own);
	json_decref(claim);
}

static void a_device_in_use_is_held_until_no_late_write_can_come(void **state)
{
	json_t *claim = claim_of("a-1");
	json_t *holds = holds_on(claim, true);
	json_t *reminded = json_object();
	struct allocations allocations = { 0 };
	struct hold_facts facts = { &allocations, .reminded = reminded };

	(void)state;
	allocations_add_claim(&allocations, claim);
	assert_true(is_needed_after(holds, facts, 119));
	assert_false(is_needed_after(holds, facts, 120));
	facts.has_rival_pods = true;
	assert_true(is_needed_after(holds, facts, 1799));
	assert_false(is_needed_after(holds, facts, 1800));
	json_object_set_new(reminded, DEVICE, json_array());
	assert_true(is_needed_after(holds, facts, 1000000));
	allocations_free(&allocations);
	json_decref(reminded);
	json_decref(holds);
	json_decref(claim);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hold_bans_every_claim_but_its_own),
		cmocka_unit_test(a_free_device_is_held_only_while_the_write_can_land),
		cmocka_unit_test(a_device_in_use_is_held_until_no_late_write_can_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
