/* When waiting pods are told of a cure or a missing resource. The words are tested end to end. */
#include "extender/control/advice.h"
#include "tests/unit/rig.h"

#define HOUR_MS 3600000
#define ADVISED "event " EVENT_ADVICE

static void each_waiting_pod_is_told_once(void **state)
{
	struct rig *rig = rig_new(NO_RESERVE);

	(void)state;
	rig_tenant(rig, rig_card(rig, "a"), 12, 0);
	RIG_POD(rig, "", "memory=8Gi");
	RIG_POD(rig, "", "memory=6Gi");
	RIG_POD(rig, "", "memory=8Gi");
	rig_pass(rig, 1000);
	assert_calls(rig, ADVISED, "");
	rig_pass(rig, 3000);
	assert_calls(rig, ADVISED, "pod-2;pod-4;pod-3;");
	rig_pass(rig, HOUR_MS);
	assert_writes(rig, "");
	rig_free(rig);
}

static void a_pod_that_fits_is_told_only_once_it_no_longer_does(void **state)
{
	struct rig *rig = rig_new(NO_RESERVE);

	(void)state;
	rig_card(rig, "a");
	RIG_POD(rig, "", "memory=8Gi");
	rig_pass(rig, 10000);
	assert_calls(rig, ADVISED, "");
	rig_tenant(rig, "a", 12, 0);
	rig_pass(rig, 20000);
	assert_calls(rig, ADVISED, "pod-1;");
	rig_free(rig);
}

static void a_gated_pod_is_left_alone(void **state)
{
	struct rig *rig = rig_new(NO_RESERVE);

	(void)state;
	rig_card(rig, "a");
	RIG_POD(rig, "", "memory=80Gi", .spec = "schedulingGates: [{name: queue}]");
	rig_pass(rig, 10000);
	assert_calls(rig, ADVISED, "");
	rig_free(rig);
}

static void a_new_cause_brings_new_advice(void **state)
{
	struct rig *rig = rig_new(NO_RESERVE);
	const char *pod = RIG_POD(rig, "", "memory=8Gi");

	(void)state;
	RIG_NODE(rig, "plain", CARD_16GI, "gpu=1");
	for (int i = 0; i < 3; i++) {
		assert_int_equal(rig_filter(rig, pod), 0);
		rig_pass(rig, 5000);
	}
	assert_calls(rig, ADVISED, "pod-1;");
	rig_tenant(rig, rig_card(rig, "a"), 12, 0);
	assert_int_equal(rig_filter(rig, pod), 0);
	rig_pass(rig, 5000);
	assert_calls(rig, ADVISED, "pod-1;");
	rig_free(rig);
}

static void a_resource_that_goes_after_a_long_rest_is_told_once(void **state)
{
	struct rig *rig = rig_new(NO_RESERVE);

	(void)state;
	RIG_NODE(rig, "plain", CARD_16GI, "gpu=1");
	RIG_POD(rig, "gpu=1", "");
	rig_pass(rig, 60000);
	assert_calls(rig, "event GPUResourceMissing", "");
	RIG_NODE(rig, "plain", CARD_16GI, "mig-1g.5gb=1");
	rig_pass(rig, 60000);
	assert_calls(rig, "event GPUResourceMissing", "pod-1;");
	rig_free(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_waiting_pod_is_told_once),
		cmocka_unit_test(a_pod_that_fits_is_told_only_once_it_no_longer_does),
		cmocka_unit_test(a_gated_pod_is_left_alone),
		cmocka_unit_test(a_new_cause_brings_new_advice),
		cmocka_unit_test(a_resource_that_goes_after_a_long_rest_is_told_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
