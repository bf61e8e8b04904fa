/* When a pod loses the scheduling gate that keeps it from an autoscaler. */
#include <string.h>

#include "cluster/decode.h"
#include "common/random.h"
#include "common/text.h"
#include "scoring/waiting/quota_gate.h"
#include "tests/unit/rig.h"

#define POOL                                                                                       \
	"pools: [{nodeSelector: {example.com/pool: burst}, "                                       \
	"newNode: {gpu: L4, replicas: 8, cpu: 16, memory: 64Gi}}]\n"
#define QUOTA(size) POOL "namespaces: {team: {quota: " size "}}\n"
#define SLICED "gpu.product=NVIDIA-L4 gpu.memory=23034 gpu.count=1 gpu.replicas=8"
#define OURS "schedulerName: slicefit\n"
#define GATED OURS "schedulingGates: [{name: " GATE_QUOTA "}]\n"
#define LIFTED "spec: {schedulingGates: []}"
#define GATED_POD(rig, size, ...)                                                                  \
	RIG_POD(rig, "gpu=1", "memory=" size, "team", .spec = GATED, __VA_ARGS__)

static void only_a_pod_with_a_quota_that_could_bring_a_node_is_gated(void **state)
{
	struct scene scene = scene_new(QUOTA("15Gi"));

	(void)state;
#define NEEDS_GATE(...) quota_gate_is_needed(scene.fleet, SCENE_POD(&scene, __VA_ARGS__))
	assert_true(NEEDS_GATE("gpu=1", "memory=10Gi", "team"));
	assert_true(NEEDS_GATE("gpu=1", "memory=20Gi", "team"));
	assert_false(NEEDS_GATE("gpu=1", "memory=10Gi", "other"));
	assert_false(NEEDS_GATE("gpu=1", "memory=30Gi", "team"));
	assert_false(NEEDS_GATE("gpu=1", "memory=10Gi", "team",
				.spec = "nodeSelector: {example.com/pool: fixed}"));
	scene_free(&scene);
}

static void gates_go_by_priority_and_then_age_as_the_quota_allows(void **state)
{
	struct rig *rig = rig_new(QUOTA("25Gi"));

	(void)state;
	GATED_POD(rig, "10Gi", .priority = 0);
	GATED_POD(rig, "10Gi", .priority = 0);
	GATED_POD(rig, "10Gi", .priority = 5);
	GATED_POD(rig, "5Gi", .priority = 0);
	rig_pass(rig, 100);
	assert_writes(rig, "touch pod-3;touch pod-1;touch pod-4;event GPUQuotaExceeded pod-2;");
	rig_patch(rig, "pod-3", LIFTED);
	rig_patch(rig, "pod-4", LIFTED);
	/* The watch has yet to show one, so that call may have failed. */
	rig_pass(rig, 6000);
	assert_calls(rig, "touch", "pod-1;");
	rig_patch(rig, "pod-1", LIFTED);
	rig_pass(rig, 60000);
	assert_calls(rig, "touch", "");
	rig_remove(rig, "pod-1");
	rig_pass(rig, 100);
	assert_calls(rig, "touch", "pod-2;");
	rig_free(rig);
}

static void a_pod_behind_another_gate_takes_no_quota_and_keeps_both(void **state)
{
	struct rig *rig = rig_new(QUOTA("15Gi"));

	(void)state;
	RIG_POD(rig, "gpu=1", "memory=10Gi", "team",
		.spec = OURS "schedulingGates: [{name: " GATE_QUOTA "}, {name: queue}]");
	GATED_POD(rig, "10Gi", .priority = 0);
	rig_pass(rig, 100);
	assert_calls(rig, "touch", "pod-2;");
	rig_remove(rig, "pod-2");
	rig_patch(rig, "pod-1", "spec: {schedulingGates: [{name: " GATE_QUOTA "}]}");
	rig_pass(rig, 100);
	assert_calls(rig, "touch", "pod-1;");
	rig_free(rig);
}

static void a_gate_that_serves_nothing_is_lifted(void **state)
{
	struct rig *rig = rig_new(QUOTA("1Gi"));

	(void)state;
	RIG_POD(rig, "gpu=1", "memory=10Gi", "other", .spec = GATED);
	RIG_POD(rig, "", "", "team", .spec = GATED);
	GATED_POD(rig, "30Gi", .priority = 0);
	rig_pass(rig, 100);
	assert_calls(rig, "touch", "pod-1;pod-2;pod-3;");
	rig_free(rig);
}

/* One card, with 12Gi taken by another team, and a pod of 20Gi that has all of its team's quota. */
static struct rig *rig_behind_a_large_pod(void)
{
	struct rig *rig = rig_new(QUOTA("20Gi"));

	RIG_NODE(rig, "old", SLICED, "gpu=8");
	RIG_POD(rig, "gpu=1", "memory=12Gi", .node = "old");
	RIG_POD(rig, "gpu=1", "memory=20Gi", "team", .spec = OURS "preemptionPolicy: Never",
		.priority = 5);
	return rig;
}

static void a_pod_that_can_run_passes_one_that_needs_a_node(void **state)
{
	struct rig *rig = rig_behind_a_large_pod();

	(void)state;
	GATED_POD(rig, "15Gi", .priority = 0);
	GATED_POD(rig, "8Gi", .priority = 0);
	GATED_POD(rig, "8Gi", .priority = 0);
	rig_pass(rig, 1000);
	assert_calls(rig, "touch", "pod-4;");
	rig_patch(rig, "pod-4", "spec: {schedulingGates: [], nodeName: old}");
	rig_pass(rig, 1000);
	/* The large one is over the quota now, which has 12Gi left. */
	assert_calls(rig, "touch", "pod-5;");
	rig_free(rig);
}

static void a_pod_that_can_preempt_passes_too(void **state)
{
	struct rig *rig = rig_behind_a_large_pod();

	(void)state;
	GATED_POD(rig, "15Gi", .priority = 5);
	rig_pass(rig, 100);
	assert_calls(rig, "touch", "pod-3;");
	rig_free(rig);
}

static void a_new_node_is_for_the_pod_that_brought_it_unless_that_stays_unbound(void **state)
{
	struct rig *rig = rig_behind_a_large_pod();

	(void)state;
	GATED_POD(rig, "15Gi", .priority = 0);
	rig_pass(rig, 60000);
	RIG_NODE(rig, "new", SLICED, "gpu=8");
	rig_pass(rig, GATE_TURN_MS - 1000);
	assert_calls(rig, "touch", "");
	rig_pass(rig, 6000);
	assert_calls(rig, "touch", "pod-3;");
	rig_free(rig);
}

static void a_smaller_card_serves_a_pod_that_a_new_node_would_take_over_its_quota(void **state)
{
	struct rig *rig = rig_new("pools: [{nodeSelector: {example.com/pool: burst}, "
				  "newNode: {gpu: L4, cpu: 16, memory: 64Gi}}]\n"
				  "namespaces: {team: {quota: 34Gi}}");

	(void)state;
	RIG_NODE(rig, "small", CARD_16GI "gpu.count=3", "gpu=3");
	RIG_POD(rig, "gpu=1", "", "team", .node = "small");
	RIG_POD(rig, "gpu=1", "", "team", .node = "small");
	RIG_POD(rig, "gpu=1", "", "team", .spec = GATED);
	rig_pass(rig, 1000);
	assert_calls(rig, "touch", "");
	rig_remove(rig, "pod-1");
	rig_pass(rig, 100);
	assert_calls(rig, "touch", "pod-3;");
	rig_free(rig);
}

/* Lets time pass, and shows on the watch the gates that were lifted. Returns how many. */
static int lifted_in(struct rig *rig, int64_t duration_ms)
{
	int count = 0;

	for (int64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += 1000) {
		rig_pass(rig, 1000);

		char *names = xstrdup(rig_calls(rig, "touch"));

		for (char *rest = names, *name; (name = strsep(&rest, ";")) != NULL;) {
			if (json_array_size(
				    JSON_AT(rig->objects, name, "spec", "schedulingGates")) == 0)
				continue;
			rig_patch(rig, name, LIFTED);
			count++;
		}
		free(names);
	}
	return count;
}

static void pods_like_one_that_stays_unbound_stay_gated(void **state)
{
	(void)state;
	for (int has_room = 0; has_room <= 1; has_room++) {
		struct rig *rig = rig_new(QUOTA("10Gi"));

		if (has_room)
			RIG_NODE(rig, "old", SLICED, "gpu=8");
		for (int i = 0; i < 4; i++)
			GATED_POD(rig, "10Gi", .priority = 0);
		assert_int_equal(lifted_in(rig, GATE_NEW_NODE_MS + 60000), 1);
		rig_free(rig);
	}
}

static void a_pod_to_which_no_node_comes_holds_up_others_only_for_a_time(void **state)
{
	struct rig *rig = rig_new(QUOTA("10Gi"));

	(void)state;
	GATED_POD(rig, "10Gi", .priority = 0);
	GATED_POD(rig, "8Gi", .priority = 0);
	assert_int_equal(lifted_in(rig, GATE_NEW_NODE_MS - 10000), 1);
	assert_int_equal(lifted_in(rig, 20000), 1);
	rig_free(rig);

	rig = rig_new(QUOTA("10Gi"));
	for (int i = 0; i < 3; i++)
		RIG_POD(rig, "gpu=1", "memory=10Gi", "team",
			.spec = GATED "volumes: [{name: own, persistentVolumeClaim: {}}]");
	assert_int_equal(lifted_in(rig, GATE_NEW_NODE_MS - 10000), 1);
	assert_int_equal(lifted_in(rig, 20000), 1);
	rig_free(rig);
}

static void room_that_is_kept_for_a_pod_keeps_its_quota_too(void **state)
{
	struct rig *rig = rig_new(QUOTA("30Gi"));

	(void)state;
	RIG_NODE(rig, "old", SLICED, "gpu=8");
	RIG_POD(rig, "gpu=1", "memory=8Gi", .node = "old");
	RIG_POD(rig, "gpu=1", "memory=8Gi", .node = "old");
	for (int i = 0; i < 3; i++)
		RIG_POD(rig, "gpu=1", "memory=20Gi", "team",
			.spec = GATED "preemptionPolicy: Never", .priority = 5);
	assert_int_equal(lifted_in(rig, 1000), 1);
	assert_int_equal(rig_filter(rig, "pod-3"), 0);
	rig_remove(rig, "pod-1");
	assert_int_equal(lifted_in(rig, 2000), 0);
	assert_int_equal(fleet_pod(rig->scene.fleet, "pod-3")->state, POD_RESERVED);
	rig_free(rig);
}

static void pods_count_for_the_larger_cards_that_they_will_take(void **state)
{
	struct rig *rig = rig_new("pools: [{nodeSelector: {example.com/pool: burst}, "
				  "newNode: {gpu: L4, cpu: 16, memory: 64Gi}}]\n"
				  "namespaces: {team: {quota: 160Gi}}");

	(void)state;
	RIG_NODE(rig, "large", A100 "gpu.count=4", "gpu=4");
	for (int i = 0; i < 10; i++)
		RIG_POD(rig, "gpu=1", "", "team", .spec = GATED);
	assert_int_equal(lifted_in(rig, 2000), 4);
	rig_free(rig);
}

static void show_budget(struct rig *rig, int allowed)
{
	rig_put(rig, "PodDisruptionBudget",
		json_pack("{s{ss} s{s{}} s{si}}", "metadata", "name", "all", "spec", "selector",
			  "status", "disruptionsAllowed", allowed));
}

static void an_obstacle_that_is_not_on_the_node_is_looked_at_again(void **state)
{
	struct rig *rig = rig_behind_a_large_pod();

	(void)state;
	rig_patch(rig, "pod-1",
		  "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}");
	show_budget(rig, 0);
	GATED_POD(rig, "15Gi", .priority = 5);
	assert_int_equal(lifted_in(rig, 40000), 0);
	show_budget(rig, 1);
	assert_int_equal(lifted_in(rig, 40000), 1);
	rig_free(rig);
}

static void a_gated_pod_is_made_again_for_a_device_within_its_quota(void **state)
{
	struct rig *rig = rig_new("pools: [{nodeSelector: {example.com/pool: burst}, "
				  "newNode: {gpu: L4, cpu: 16, memory: 64Gi}}]\n"
				  "namespaces: {team: {quota: 10Gi}}");

	(void)state;
	RIG_NODE(rig, "cut",
		 A100 "gpu.count=1 mig.strategy=mixed mig-1g.5gb.count=3 mig-1g.5gb.memory=4864",
		 "mig-1g.5gb=3");
	rig_patch(rig, RIG_POD(rig, "gpu=1", "memory=4Gi", "team", .spec = GATED),
		  "metadata: {labels: {slicefit.io/delivery: gpu}, "
		  "ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}\n"
		  "status: {phase: Pending}");
	rig_pass(rig, 14000);
	assert_non_null(strstr(rig_calls(rig, "status"), "pod-1;"));
	rig_free(rig);
}

static long forbid_lifts(struct rig *rig, const char *call)
{
	(void)rig;
	return text_after(call, "touch ") != NULL ? 403 : 0;
}

static void a_lift_that_fails_is_repeated_and_reported_once(void **state)
{
	struct rig *rig = rig_new(QUOTA("15Gi"));

	(void)state;
	rig->on_write = forbid_lifts;
	GATED_POD(rig, "10Gi", .priority = 0);
	rig_pass(rig, 1000);
	assert_writes(rig, "touch pod-1;event GPUGateStuck pod-1;");
	rig_pass(rig, 5000);
	assert_null(strstr(rig_writes(rig), "GPUGateStuck"));
	rig->on_write = NULL;
	assert_int_equal(lifted_in(rig, 6000), 1);
	rig_free(rig);
}

/* With no node, the pods that are let go fit the quota together, and no other would fit beside
 * them. */
static void the_quota_is_neither_exceeded_nor_left_unused(void **state)
{
	struct random random = { 7 };
	struct scene scene = scene_new(POOL "namespaces: {'*': {quota: 100Gi}}");
	struct quota_gate gate = { scene.fleet };
	const char *const namespaces[] = { "a", "b", "c" };
	size_t held_count = 0;

	(void)state;
	for (int round = 0; round < 200; round++) {
		char *size = xasprintf("memory=%dGi", 1 + (int)random_below(&random, 20));
		int64_t used_mib[COUNT_OF(namespaces)] = { 0 };
		const struct queued_pod *each;

		SCENE_POD(&scene, "gpu=1", size, namespaces[random_below(&random, 3)],
			  .spec = GATED);
		free(size);
		if (random_below(&random, 2) == 0)
			fleet_remove_pod(scene.fleet, scene.fleet->waiting);
		while (!quota_gate_review(&gate, 1))
			continue;
		assert_int_equal(HASH_COUNT(gate.queue), HASH_COUNT(scene.fleet->pods));
		for (each = gate.queue; each != NULL; each = each->hh.next)
			used_mib[*each->pod->request.namespace - 'a'] +=
				each->is_held ? 0 : each->pod->request.gpu_requests->memory.mib;
		for (each = gate.queue; each != NULL; each = each->hh.next) {
			int64_t left_mib =
				INT64_C(100) * 1024 - used_mib[*each->pod->request.namespace - 'a'];

			assert_true(left_mib >= 0);
			assert_true(!each->is_held ||
				    each->pod->request.gpu_requests->memory.mib > left_mib);
			held_count += each->is_held;
		}
	}
	assert_true(held_count > 1000);
	quota_gate_free(&gate);
	scene_free(&scene);
}

static void a_review_of_many_kinds_of_pod_is_made_in_parts(void **state)
{
	struct scene scene = scene_new(QUOTA("1Gi"));
	struct quota_gate gate = { scene.fleet };
	int calls = 1;

	(void)state;
	for (int mib = 2000; mib > 1000; mib -= 10) {
		char *size = xasprintf("memory=%dMi", mib);

		SCENE_POD(&scene, "gpu=1", size, "team", .spec = GATED);
		free(size);
	}
	while (!quota_gate_review(&gate, 1))
		calls++;
	assert_true(calls > 1);
	for (const struct queued_pod *each = gate.queue; each != NULL; each = each->hh.next)
		assert_int_equal(each->is_held,
				 each->pod->request.gpu_requests->memory.mib != 1020);
	assert_int_equal(HASH_COUNT(gate.queue), 100);
	quota_gate_free(&gate);
	scene_free(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_pod_with_a_quota_that_could_bring_a_node_is_gated),
		cmocka_unit_test(gates_go_by_priority_and_then_age_as_the_quota_allows),
		cmocka_unit_test(a_pod_behind_another_gate_takes_no_quota_and_keeps_both),
		cmocka_unit_test(a_gate_that_serves_nothing_is_lifted),
		cmocka_unit_test(a_pod_that_can_run_passes_one_that_needs_a_node),
		cmocka_unit_test(a_pod_that_can_preempt_passes_too),
		cmocka_unit_test(
			a_new_node_is_for_the_pod_that_brought_it_unless_that_stays_unbound),
		cmocka_unit_test(
			a_smaller_card_serves_a_pod_that_a_new_node_would_take_over_its_quota),
		cmocka_unit_test(pods_like_one_that_stays_unbound_stay_gated),
		cmocka_unit_test(a_pod_to_which_no_node_comes_holds_up_others_only_for_a_time),
		cmocka_unit_test(room_that_is_kept_for_a_pod_keeps_its_quota_too),
		cmocka_unit_test(pods_count_for_the_larger_cards_that_they_will_take),
		cmocka_unit_test(an_obstacle_that_is_not_on_the_node_is_looked_at_again),
		cmocka_unit_test(a_gated_pod_is_made_again_for_a_device_within_its_quota),
		cmocka_unit_test(a_lift_that_fails_is_repeated_and_reported_once),
		cmocka_unit_test(the_quota_is_neither_exceeded_nor_left_unused),
		cmocka_unit_test(a_review_of_many_kinds_of_pod_is_made_in_parts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
