#include "scoring/waiting/opening.h"
#include "tests/unit/scene.h"

#define MAIN "nvidia.com/container.main."
#define ON_CARD_A MAIN "gpus.devices=k8s.device-plugin.nvidia.com/gpu=GPU-a "
#define MIXED A100 "gpu.count=3 mig.strategy=mixed"

struct row {
	const char *resources;
	const char *annotations;
	const char *reason;
};

static void check_rows(const char *policy, struct node_sketch sketch, const struct row *rows)
{
	struct scene scene = scene_new(policy);
	struct node *node = scene_node(&scene, sketch);

	for (; rows->reason != NULL; rows++) {
		enum reason reason = SCENE_TRY(&scene, node, rows->resources, rows->annotations);

		assert_reason(reason, rows->reason);
	}
	scene_free(&scene);
}

#define CHECK(policy, sketch, ...)                                                                 \
	check_rows(policy, sketch, (const struct row[]){ __VA_ARGS__, { 0 } })

static const struct node_sketch mixed = { .labels = MIXED,
					  .resources = "gpu=1 mig-1g.5gb=7 mig-3g.20gb=2" };
static const struct node_sketch sliced = { .labels = A100 "gpu.count=1 gpu.replicas=4",
					   .resources = "gpu=4" };
static const struct node_sketch two_cards = { .labels = CARD_16GI FRACTION_READY,
					      .cards = "GPU-a,GPU-b" };
static const struct node_sketch one_card = { .labels = CARD_16GI FRACTION_READY, .cards = "GPU-a" };

static void annotations_narrow_a_resource(void **state)
{
	(void)state;
	CHECK("", mixed, { "mig-3g.20gb=1", "memory=19Gi", "fits" },
	      { "mig-3g.20gb=1", "memory=20Gi", "too-small" },
	      { "mig-3g.20gb=1", "fraction=1/2 compute=3/7 engines=decoder", "fits" },
	      { "mig-3g.20gb=1", "fraction=0.51", "too-small" },
	      { "mig-3g.20gb=1", "compute=0.5", "compute" },
	      { "mig-1g.5gb=1", "engines=decoder", "engines" },
	      { "mig-3g.20gb=1", "profile=4g.20gb,3G.20GB", "fits" },
	      { "gpu=1", "profile=3g.20gb", "profile" }, { "gpu=1", "modes=mig", "mode" },
	      { "gpu=1", "models=h100,a100-40gb", "fits" }, { "gpu=1", "models=A10", "model" },
	      { "gpu=1", "models=A100-80GB", "model" }, { "gpu=2", "", "too-few-devices" },
	      { "mig-3g.20gb=2", "count=2", "fits" }, { "mig-2g.10gb=1", "", "no-resource" },
	      { "", "memory=1Gi", "no-delivery" }, { "", "", "fits" });
	CHECK("memory: {maxFill: 80%}", mixed, { "mig-3g.20gb=1", "memory=16076Mi", "fits" },
	      { "mig-3g.20gb=1", "memory=16077Mi", "too-small" });
}

static void replicas_promise_nothing_they_lack(void **state)
{
	const struct node_sketch mps = { .labels = A100 "gpu.replicas=10 gpu.sharing-strategy=mps",
					 .resources = "gpu=10" };

	(void)state;
	CHECK("", sliced, { "gpu=1", "memory=40448Mi", "fits" },
	      { "gpu=1", "memory=40Gi", "too-small" }, { "gpu=1", "fraction=1", "shared-card" },
	      { "gpu=1", "modes=whole", "mode" },
	      { "gpu=1", "isolation=memory", "enforces-nothing" },
	      { "gpu=1", "compute=1/7", "compute" }, { "gpu=2", "", "one-replica" });
	CHECK("replicas: {allowMultiple: true}", sliced, { "gpu=2", "", "fits" },
	      { "gpu=2", "count=2", "shared-card" });
	CHECK("memory: {undeclared: refuse}", sliced, { "gpu=1", "", "undeclared" });
	CHECK("", mps, { "gpu=1", "memory=4Gi isolation=memory", "fits" },
	      { "gpu=1", "fraction=0.1", "fits" }, { "gpu=1", "memory=4097Mi", "too-small" },
	      { "gpu=1", "isolation=hardware", "isolation" }, { "gpu=2", "", "one-replica" });
}

static void what_is_unknown_satisfies_nothing(void **state)
{
	const struct node_sketch bare = { .resources = "gpu=2" };
	const struct node_sketch stale = { .labels = A100 "gpu.count=1", .resources = "gpu=4" };

	(void)state;
	CHECK("", bare, { "gpu=2", "", "fits" }, { "gpu=1", "memory=1Mi", "unknown-memory" },
	      { "gpu=1", "models=A100", "model" });
	CHECK("namespaces: {default: {quota: 1Ti}}", bare, { "gpu=1", "", "unknown-memory" });
	CHECK("", stale, { "gpu=1", "", "fits" }, { "gpu=1", "modes=whole", "unlabelled-devices" });
}

static void the_policy_narrows_every_pod(void **state)
{
	(void)state;
	CHECK("namespaces: {'*': {isolation: memory}}", sliced,
	      { "gpu=1", "isolation=none", "enforces-nothing" });
	CHECK("namespaces: {default: {modes: [mig]}}", mixed, { "gpu=1", "", "policy-mode" });
	CHECK("namespaces: {default: {memory: 8Gi}}", mixed, { "mig-1g.5gb=1", "", "too-small" },
	      { "mig-1g.5gb=1", "memory=1Gi", "fits" });
	CHECK("pools: [{name: p, namespaces: [other]}]", mixed, { "gpu=1", "", "pool-namespace" },
	      { "", "", "fits" });
}

static void a_fraction_needs_all_that_delivers_it(void **state)
{
	(void)state;
	CHECK("", two_cards, { "", "fraction=1 count=2", "fits" },
	      { "", "fraction=0.1 count=3", "too-few-devices" }, { "gpu=1", "", "dedicated" },
	      { "", "models=V100", "no-size" }, { "", "memory=16Gi", "too-small" },
	      { "", "fraction=0.5 memory-limit=1Gi", "limit" },
	      { "", "memory=1Gi isolation=hardware", "isolation" });
	CHECK("fractions: {runtimeClass: gpu}", two_cards, { "", "memory=1Gi", "runtime-class" });
}

static int count_bound(const char *policy, struct node_sketch sketch, const char *resources,
		       const char *annotations)
{
	struct scene scene = scene_new(policy);
	struct node *node = scene_node(&scene, sketch);
	int count = 0;

	while (count < 100 && SCENE_BIND(&scene, node, resources, annotations) == FITS)
		count++;
	scene_free(&scene);
	return count;
}

static void a_device_takes_as_many_as_its_memory_holds(void **state)
{
	const struct node_sketch pair = { .labels = A100 "gpu.count=2 gpu.replicas=4",
					  .resources = "gpu=8" };
	const struct node_sketch slice = { .labels = A100 "mig-3g.20gb.replicas=4",
					   .resources = "mig-3g.20gb=4" };

	(void)state;
	assert_int_equal(count_bound("", sliced, "gpu=1", "memory=16Gi"), 2);
	assert_int_equal(count_bound("", sliced, "gpu=1", "fraction=0.5"), 2);
	assert_int_equal(count_bound("", sliced, "gpu=1", ""), 4);
	assert_int_equal(count_bound("memory: {undeclared: whole}", sliced, "gpu=1", ""), 1);
	assert_int_equal(count_bound("memory: {overcommit: 1.5}", sliced, "gpu=1", "memory=16Gi"),
			 3);
	assert_int_equal(count_bound("", pair, "gpu=1", "memory=16Gi"), 4);
	assert_int_equal(count_bound("replicas: {allocation: any}", pair, "gpu=1", "memory=16Gi"),
			 2);
	assert_int_equal(count_bound("", slice, "mig-3g.20gb=1", "fraction=1/4"), 2);
	assert_int_equal(count_bound("", two_cards, "", "fraction=1/3"), 6);
	assert_int_equal(count_bound("", two_cards, "", "memory=8Gi"), 2);
	assert_int_equal(count_bound("namespaces: {default: {quota: 5Gi}}", two_cards, "",
				     "memory=2Gi count=2"),
			 1);
}

static void init_containers_hand_their_devices_on(void **state)
{
	const char *gpus = "initContainers: [{name: a, resources: {limits: {nvidia.com/gpu: 2}}}]\n"
			   "containers: [{name: b, resources: {limits: {nvidia.com/gpu: 1}}}]";
	const char *sizes =
		"nvidia.com/container.side.gpu-memory.request=2Gi "
		"nvidia.com/container.init.gpu-memory.request=10Gi " MAIN "gpu-memory.request=4Gi";
	const char *sidecar_first =
		"initContainers: [{name: side, restartPolicy: Always}, {name: init}]";
	const char *sidecar_last =
		"initContainers: [{name: init}, {name: side, restartPolicy: Always}]";
	struct scene scene = scene_new("");
	struct node *whole = SCENE_NODE(&scene, "whole", A100, .resources = "gpu=2");
	struct node *cards = scene_node(&scene, two_cards);

	(void)state;
	assert_int_equal(SCENE_RUN(&scene, whole, .spec = gpus)->charged_mib, 2 * 40960);
	assert_int_equal(SCENE_RUN(&scene, cards, "", sizes, .spec = sidecar_first)->charged_mib,
			 12288);
	assert_int_equal(SCENE_RUN(&scene, cards, "", sizes, .spec = sidecar_last)->charged_mib,
			 10240);
	scene_free(&scene);
}

static void a_card_keeps_one_mode_until_it_is_empty(void **state)
{
	struct scene scene = scene_new("");
	struct node *node = scene_node(&scene, one_card);
	struct pod *first = SCENE_RUN(&scene, node, "", "memory=1Gi");

	(void)state;
	assert_reason(SCENE_TRY(&scene, node, "", "memory=1Gi modes=mps"), "mode-taken");
	fleet_remove_pod(scene.fleet, first);
	SCENE_RUN(&scene, node, "", "memory=1Gi modes=mps");
	assert_reason(SCENE_TRY(&scene, node, "", "memory=1Gi"), "mode-taken");
	assert_reason(SCENE_TRY(&scene, node, "", "memory=1Gi modes=mps,time-slicing"), "fits");
	assert_reason(SCENE_TRY(&scene, node, "", "memory=1Gi modes=mps", "other"),
		      "other-namespace");
	scene_free(&scene);
}

static void pods_without_a_record_are_charged_at_the_worst_case(void **state)
{
	static const struct {
		const char *resources;
		const char *annotations;
		int64_t gap_mib;
	} rows[] = {
		{ "", ON_CARD_A MAIN "gpu-memory.request=6Gi", 10240 },
		{ "", ON_CARD_A MAIN "gpu-memory.limit=6Gi " MAIN "gpu-compute.later=1", 10240 },
		{ "", ON_CARD_A MAIN "gpu-memory.request=much", 0 },
		{ "", MAIN "gpus.devices=0 " MAIN "gpu-memory.request=6Gi", 10240 },
		{ "", MAIN "gpus.devices=GPU-z " MAIN "gpu-memory.request=6Gi", 16384 },
		{ "", "memory=6Gi", 16384 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct scene scene = scene_new(NO_RESERVE);
		struct node *node = scene_node(&scene, one_card);
		const struct pod *asker = SCENE_POD(&scene, "", "memory=1Gi");

		SCENE_POD(&scene, rows[i].resources, rows[i].annotations, .node = "node");
		assert_int_equal(fit_largest_gap_mib(node, node_usage(node), &asker->request),
				 rows[i].gap_mib);
		SCENE_POD(&scene, "gpu=1", .node = "node");
		assert_reason(SCENE_TRY(&scene, node, "", "memory=1Gi"), "card-unknown");
		scene_free(&scene);
	}
}

static void a_whole_card_stays_whole_when_sharing_is_turned_on(void **state)
{
	struct scene scene = scene_new("");
	struct node *node = SCENE_NODE(&scene, .labels = A100, .resources = "gpu=1");

	(void)state;
	SCENE_RUN(&scene, node, "gpu=1");
	SCENE_NODE(&scene, .labels = A100 "gpu.replicas=4", .resources = "gpu.shared=4");
	assert_reason(SCENE_TRY(&scene, node, "gpu.shared=1", "memory=1Gi"), "memory-taken");
	scene_free(&scene);
}

static void no_card_is_given_twice_when_its_sharing_changes(void **state)
{
	const char *mps = A100 "gpu.replicas=4 gpu.sharing-strategy=mps";
	struct scene scene = scene_new("");
	struct node *node = scene_node(&scene, sliced);
	struct pod *replica = SCENE_RUN(&scene, node, "gpu=1", "memory=30Gi");

	(void)state;
	SCENE_NODE(&scene, .labels = A100 FRACTION_READY, .resources = "gpu=2");
	assert_reason(SCENE_TRY(&scene, node, "gpu=1"), "card-unknown");
	assert_false(place_is_found(SCENE_TRY(&scene, node, "", "memory=1Gi")));
	fleet_remove_pod(scene.fleet, replica);

	struct pod *whole = SCENE_RUN(&scene, node, "gpu=1");

	SCENE_NODE(&scene, .labels = mps, .resources = "gpu=4");
	assert_reason(SCENE_TRY(&scene, node, "gpu=1"), "card-unknown");
	fleet_remove_pod(scene.fleet, whole);

	opening_plan_holder(scene.fleet, scene_node(&scene, sliced), "slicefit", "holder");
	assert_reason(SCENE_TRY(&scene, node, "gpu=1", "memory=1Gi"), "card-unknown");
	scene_free(&scene);
}

static void labels_that_come_late_only_describe_what_was_granted(void **state)
{
	struct scene scene = scene_new("");
	struct node *node = SCENE_NODE(&scene, .resources = "gpu=4");

	(void)state;
	SCENE_RUN(&scene, node, "gpu=1");
	scene_node(&scene, sliced);
	assert_reason(SCENE_TRY(&scene, node, "gpu=1", "fraction=3/4"), "fits");
	scene_free(&scene);
}

static void a_restarting_plugin_frees_no_quota(void **state)
{
	struct scene scene = scene_new("");

	(void)state;
	SCENE_NODE(&scene, .labels = A100, .resources = "gpu=1");
	SCENE_POD(&scene, "gpu=1", .node = "node");
	SCENE_NODE(&scene, .labels = A100, .resources = "gpu=0");
	assert_int_equal(fleet_charged_mib(scene.fleet, "default"), 40960);
	scene_free(&scene);
}

static void a_plain_request_is_left_to_a_dra_driver(void **state)
{
	struct scene scene = scene_new("");
	struct node *dra = SCENE_NODE(&scene, "dra", "gpu.present=true");
	struct node *stopped = SCENE_NODE(&scene, "stopped", A100, "gpu=0");
	struct node *cpu = SCENE_NODE(&scene, "cpu");

	(void)state;
	assert_int_equal(SCENE_BIND(&scene, dra, "gpu=1"), FITS);
	assert_int_equal(SCENE_BIND(&scene, dra, "gpu=1", "memory=1Gi"), REASON_NO_RESOURCE);
	assert_int_equal(SCENE_BIND(&scene, stopped, "gpu=1"), FITS);
	/* A device plugin that is only restarting leaves the capacity as it was. */
	stopped->facts.resources[0].capacity = 1;
	fleet_read_node(scene.fleet, stopped);
	assert_int_equal(SCENE_BIND(&scene, stopped, "gpu=1"), REASON_NO_RESOURCE);
	assert_int_equal(SCENE_BIND(&scene, cpu, "gpu=1"), REASON_NO_RESOURCE);
	scene_free(&scene);
}

static void hints_steer_but_never_refuse_a_bind(void **state)
{
	struct scene scene = scene_new("");
	struct node *node = scene_node(&scene, one_card);
	struct pod *winner = SCENE_POD(&scene, "", "fraction=1");

	(void)state;
	assert_true(place_expect_bind(scene.fleet, winner, node, 0));
	assert_reason(place_try(scene.fleet, winner, node, NULL), "fits");
	assert_reason(SCENE_TRY(&scene, node, "", "fraction=1"), "memory-taken");
	assert_reason(SCENE_TRY(&scene, node, "", "fraction=1", .priority = 1), "fits");
	reservations_expire(scene.fleet, PLACE_BIND_MS);
	assert_reason(SCENE_TRY(&scene, node, "", "fraction=1"), "fits");

	assert_true(place_expect_bind(scene.fleet, winner, node, 0));
	SCENE_RUN(&scene, node, "", "fraction=1");
	assert_int_equal(place_commit(scene.fleet, winner, node, POD_BOUND), REASON_MEMORY_TAKEN);
	scene_free(&scene);
}

static void another_tools_share_stops_fractions_only_while_it_counts(void **state)
{
	struct scene scene = scene_new("");
	struct what_if what_if = { .fleet = scene.fleet };
	struct node *node = scene_node(&scene, sliced);
	struct pod *asker = SCENE_POD(&scene, "", "memory=1Gi");

	(void)state;
	/* The replica keeps cards from being opened, with or without the share. */
	SCENE_RUN(&scene, node, "gpu=1", "memory=30Gi");
	SCENE_NODE(&scene, .labels = A100 FRACTION_READY, .resources = "gpu=2");

	const struct pod *share = SCENE_POD(&scene, "koordinator.sh/gpu-core=50", .node = "node");

	assert_reason(feasible(&what_if, asker, node, NULL), "card-unknown");
	what_if_remove_pod(&what_if, share);
	assert_reason(feasible(&what_if, asker, node, NULL), "memory-taken");
	what_if_free(&what_if);
	scene_free(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(annotations_narrow_a_resource),
		cmocka_unit_test(replicas_promise_nothing_they_lack),
		cmocka_unit_test(what_is_unknown_satisfies_nothing),
		cmocka_unit_test(the_policy_narrows_every_pod),
		cmocka_unit_test(a_fraction_needs_all_that_delivers_it),
		cmocka_unit_test(a_device_takes_as_many_as_its_memory_holds),
		cmocka_unit_test(init_containers_hand_their_devices_on),
		cmocka_unit_test(a_card_keeps_one_mode_until_it_is_empty),
		cmocka_unit_test(pods_without_a_record_are_charged_at_the_worst_case),
		cmocka_unit_test(a_whole_card_stays_whole_when_sharing_is_turned_on),
		cmocka_unit_test(no_card_is_given_twice_when_its_sharing_changes),
		cmocka_unit_test(labels_that_come_late_only_describe_what_was_granted),
		cmocka_unit_test(a_restarting_plugin_frees_no_quota),
		cmocka_unit_test(a_plain_request_is_left_to_a_dra_driver),
		cmocka_unit_test(hints_steer_but_never_refuse_a_bind),
		cmocka_unit_test(another_tools_share_stops_fractions_only_while_it_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
