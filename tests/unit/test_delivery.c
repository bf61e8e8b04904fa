/* The choice of a delivery, and the patch that carries it out. */
#include <string.h>

#include "admission/edit.h"
#include "admission/patch.h"
#include "admission/subject.h"
#include "cluster/decode.h"
#include "common/random.h"
#include "common/text.h"
#include "tests/unit/scene.h"

#define SEEDS 200
#define SMALL "nvidia.com/mig-1g.5gb"
#define MEDIUM "nvidia.com/mig-2g.10gb"
#define LARGE "nvidia.com/mig-3g.20gb"
#define NO_CLASS_FIELDS "runtimeClassName: '', tolerations: []"
#define NO_CLASS "{" NO_CLASS_FIELDS "}"
#define POOL                                                                                       \
	"pools: [{name: cards, nodeSelector: {pool: cards}, "                                      \
	"tolerations: [{key: dedicated, operator: Exists}]}]\n"

#define CAPS "fractions: {cap: true}\nreplicas: {cap: true}\n"

enum {
	MIXED,
	WHOLE,
	SLICED,
	MPS,
	HOLDABLE,
	DEDICATED,
	NODE_COUNT
};

static const struct node_sketch nodes[NODE_COUNT] = {
	{ "mixed", A100 "gpu.count=1 mig.strategy=mixed",
	  "mig-1g.5gb=2 mig-2g.10gb=1 mig-3g.20gb=1" },
	{ "whole", A100 "gpu.count=2", "gpu=2" },
	{ "sliced", CARD_16GI "gpu.count=1 gpu.replicas=4", "gpu=4" },
	{ "mps", CARD_16GI "gpu.count=1 gpu.replicas=2 gpu.sharing-strategy=mps", "gpu.shared=2" },
	{ "holdable", CARD_16GI FRACTION_READY "gpu.count=1", "gpu=1" },
	{ "dedicated", CARD_16GI FRACTION_READY "/pool=cards", .cards = "GPU-a,GPU-b" },
};

struct bench {
	struct scene scene;
	struct forecast forecast;
	struct delivery delivery;
};

static struct bench bench_new(const char *policy, unsigned node_set)
{
	struct bench bench = { .scene = scene_new(policy) };

	bench.forecast = forecast_of(bench.scene.fleet);
	for (unsigned i = 0; i < NODE_COUNT; i++) {
		if (node_set & 1U << i)
			scene_node(&bench.scene, nodes[i]);
	}
	return bench;
}

static void bench_free(struct bench *bench)
{
	delivery_free(&bench->delivery);
	forecast_free(&bench->forecast);
	scene_free(&bench->scene);
}

/* Edits the pod as the webhook does. The subject is left as the core thinks the pod now is. */
static void deliver(struct bench *bench, json_t *pod, struct subject *subject)
{
	subject_read(pod, "", subject);
	assert_null(subject->pod->request.fault);
	delivery_free(&bench->delivery);
	delivery_choose(bench->scene.fleet, &bench->forecast, subject_applicant(subject),
			&bench->delivery);
	if (bench->delivery.prospect == PROSPECT_NONE)
		return;
	edit_deliver(pod, &subject->pod->request, &bench->delivery, CAP_IMAGE_DEFAULT);
	delivery_apply(&bench->delivery, &subject->pod->request, &subject->pod->constraints);
}

/* Returns the resource, the kind of fraction, or "denied". The admission is remembered. */
static const char *admit(struct bench *bench, const char *annotations, const char *spec)
{
	json_t *pod = scene_pod_object(
		&bench->scene, (struct pod_sketch){ .annotations = annotations, .spec = spec });
	struct subject subject;

	deliver(bench, pod, &subject);
	if (bench->delivery.prospect != PROSPECT_NONE)
		admissions_add(&bench->forecast.recent, pod_retain(subject.pod), 0);
	subject_free(&subject);
	json_decref(pod);
	if (bench->delivery.prospect == PROSPECT_NONE)
		return "denied";
	return bench->delivery.resource[0] != '\0' ? bench->delivery.resource
						   : bench->delivery.kind->name;
}

static void the_least_waste_wins_and_then_the_stronger_isolation(void **unused)
{
	static const struct {
		unsigned nodes;
		const char *annotations;
		const char *expected;
	} rows[] = {
		{ 1 << MIXED | 1 << WHOLE, "memory=9Gi", MEDIUM },
		{ 1 << MIXED | 1 << WHOLE, "memory=20Gi", RESOURCE_GPU },
		{ 1 << MIXED | 1 << WHOLE, "memory=41Gi", "denied" },
		{ 1 << MIXED | 1 << WHOLE, "compute=3/7", LARGE },
		{ 1 << MIXED | 1 << WHOLE, "memory=9Gi count=2", RESOURCE_GPU },
		{ 1 << MIXED | 1 << MPS, "memory=7Gi", "nvidia.com/gpu.shared" },
		{ 1 << MIXED | 1 << HOLDABLE, "memory=4Gi", "fraction" },
		{ 1 << MIXED | 1 << HOLDABLE, "memory=4Gi isolation=hardware", SMALL },
		{ 1 << MIXED | 1 << HOLDABLE, "fraction=1/2", LARGE },
		{ 1 << MIXED | 1 << SLICED, "memory=1Gi", SMALL },
		{ 1 << MIXED | 1 << SLICED, "memory=1Gi isolation=none", RESOURCE_GPU },
		{ 1 << SLICED | 1 << HOLDABLE, "memory=1Gi isolation=none", "fraction" },
		{ 1 << SLICED, "memory=1Gi", "denied" },
		{ 1 << SLICED, "memory=1Gi nvidia.com/container.main.gpu-compute.mode=time-slicing",
		  "denied" },
		{ 1 << DEDICATED, "memory=1Gi", "denied" },
		{ 0, "profile=3g.20gb,4g.20gb", LARGE },
	};

	(void)unused;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct bench bench = bench_new("", rows[i].nodes);

		assert_string_equal(admit(&bench, rows[i].annotations, NO_CLASS), rows[i].expected);
		bench_free(&bench);
	}
}

static void an_admission_counts_once_until_its_pod_is_seen_or_it_expires(void **unused)
{
	struct bench bench = bench_new("", 1 << MIXED);

	(void)unused;
	assert_string_equal(admit(&bench, "memory=4Gi", NULL), SMALL);
	admissions_meet(&bench.forecast.recent,
			&SCENE_POD(&bench.scene, "mig-1g.5gb=1", "memory=4Gi")->request);
	assert_string_equal(admit(&bench, "memory=4Gi", NULL), SMALL);
	admissions_expire(&bench.forecast.recent, ADMISSION_LIFE_MS - 1);
	assert_string_equal(admit(&bench, "memory=4Gi", NULL), MEDIUM);
	assert_string_equal(admit(&bench, "memory=4Gi", NULL), LARGE);
	assert_string_equal(admit(&bench, "memory=4Gi", NULL), SMALL);
	assert_int_equal(bench.delivery.prospect, PROSPECT_WAIT);
	admissions_expire(&bench.forecast.recent, ADMISSION_LIFE_MS);
	assert_string_equal(admit(&bench, "memory=4Gi", NULL), SMALL);
	assert_int_equal(bench.delivery.prospect, PROSPECT_ROOM);
	bench_free(&bench);
}

static void a_backlog_that_fits_nowhere_hides_no_pod_behind_it(void **unused)
{
	struct bench bench = bench_new("", 1 << MIXED);

	(void)unused;
	for (int i = 0; i < 300; i++) {
		char *name = xasprintf("cpu-%d", i);

		SCENE_NODE(&bench.scene, name);
		free(name);
	}
	for (int i = 0; i < 1000; i++)
		SCENE_POD(&bench.scene, "mig-1g.5gb=1", .spec = "nodeSelector: {zone: gone}");
	SCENE_POD(&bench.scene, "mig-1g.5gb=1");
	assert_string_equal(admit(&bench, "memory=4Gi", NULL), SMALL);
	assert_string_equal(admit(&bench, "memory=4Gi", NULL), MEDIUM);
	bench_free(&bench);
}

static void fractions_share_a_card_that_has_yet_to_be_opened(void **unused)
{
	struct bench bench = bench_new("", 1 << MIXED | 1 << HOLDABLE);

	(void)unused;
	assert_string_equal(admit(&bench, "memory=7Gi", NO_CLASS), "fraction");
	assert_string_equal(admit(&bench, "memory=7Gi", NO_CLASS), "fraction");
	assert_string_equal(admit(&bench, "memory=7Gi", NO_CLASS), MEDIUM);
	admit(&bench, "modes=whole", NO_CLASS);
	assert_int_equal(bench.delivery.prospect, PROSPECT_WAIT);
	bench_free(&bench);
}

static void a_quota_and_the_hosts_size_rule_offers_out(void **unused)
{
	struct bench bench = bench_new("namespaces: {default: {quota: 12Gi}}", 1 << MIXED);

	(void)unused;
	assert_string_equal(admit(&bench, "memory=11Gi", NULL), "denied");
	assert_reason(bench.delivery.misses[0].reason, "quota");
	admit(&bench, "memory=4Gi", "containers: [{name: main, resources: {limits: {cpu: 65}}}]");
	assert_int_equal(bench.delivery.prospect, PROSPECT_AWAY);
	bench_free(&bench);
}

static void the_cap_is_added_only_where_it_is_the_best_that_the_pod_accepts(void **unused)
{
	static const struct {
		unsigned nodes;
		const char *annotations;
		const char *expected;
		bool is_capped;
	} rows[] = {
		{ 1 << WHOLE, "memory=16Gi", "capped-fraction", true },
		{ 1 << WHOLE, "memory=16Gi isolation=soft", "capped-fraction", true },
		{ 1 << WHOLE, "memory=16Gi isolation=memory", RESOURCE_GPU, false },
		{ 1 << WHOLE, "fraction=1", RESOURCE_GPU, false },
		{ 1 << WHOLE, "models=A100", RESOURCE_GPU, false },
		{ 1 << WHOLE, "memory=1Gi nvidia.com/container.main.gpu-compute.mode=time-slicing",
		  "denied", false },
		{ 1 << WHOLE | 1 << HOLDABLE, "memory=4Gi", "fraction", false },
		{ 1 << DEDICATED, "memory=4Gi", "denied", false },
		{ 1 << SLICED, "memory=4Gi", RESOURCE_GPU, true },
		{ 1 << SLICED, "memory=4Gi isolation=memory", "denied", false },
		{ 1 << SLICED, "models=V100", "denied", false },
	};

	(void)unused;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct bench bench = bench_new(CAPS, rows[i].nodes);

		assert_string_equal(admit(&bench, rows[i].annotations, NO_CLASS), rows[i].expected);
		assert_int_equal(bench.delivery.adds_cap, rows[i].is_capped);
		bench_free(&bench);
	}
}

static void gated_pods_take_room_and_pods_over_their_quota_do_not(void **unused)
{
	struct bench bench = bench_new("namespaces: {spent: {quota: 1Gi}}", 1 << MIXED);

	(void)unused;
	for (int i = 0; i < 3; i++)
		SCENE_POD(&bench.scene, "mig-1g.5gb=1", .namespace = "spent");
	SCENE_POD(&bench.scene, "mig-1g.5gb=1", .spec = "schedulingGates: [{name: queue}]");
	assert_string_equal(admit(&bench, "memory=4Gi", NULL), SMALL);
	assert_string_equal(admit(&bench, "memory=4Gi", NULL), MEDIUM);
	bench_free(&bench);
}

static int64_t units_in(const struct forecast *forecast, const char *resource)
{
	int64_t units = 0;

	for (uint32_t slot = 0; slot < forecast->node_count; slot++) {
		struct node *node = what_if_node(&forecast->what_if, slot);
		const struct offer *offer =
			node ? inventory_offer(&node->inventory, resource) : NULL;

		if (offer != NULL)
			units += stock_use((struct stock){ node, node_usage(node), offer })->units;
	}
	return units;
}

static void change_at_random(struct scene *scene, struct random *random)
{
	static const char *const asks[] = { "mig-1g.5gb=1", "mig-2g.10gb=1", "mig-3g.20gb=1" };
	static const char *const names[] = { "a", "b", "c", "d" };
	const char *name = names[random_below(random, COUNT_OF(names))];
	struct node *node = fleet_node(scene->fleet, name);
	struct pod *pod = scene->fleet->pods;
	uint64_t dice = random_below(random, 10);

	for (uint64_t i = random_below(random, 8); i > 0 && pod != NULL; i--)
		pod = pod->hh.next;
	if (dice < 4)
		SCENE_POD(scene, asks[random_below(random, COUNT_OF(asks))], .namespace = name);
	else if (dice < 6 && pod != NULL)
		fleet_remove_pod(scene->fleet, pod);
	else if (dice < 9 && pod != NULL && node != NULL && !pod_is_charged(pod))
		place_commit(scene->fleet, pod, node, POD_BOUND);
	else if (dice == 9 && node != NULL && node->is_present)
		fleet_remove_node(scene->fleet, node);
	else
		SCENE_NODE(scene, name, nodes[MIXED].labels, nodes[MIXED].resources);
}

/* This is what lets a replica that has just started answer as one that has long been at work. */
static void a_forecast_that_is_kept_up_equals_a_fresh_one(void **unused)
{
	static const char *const resources[] = { SMALL, MEDIUM, LARGE };

	(void)unused;
	for (uint64_t seed = 0; seed < SEEDS / 4; seed++) {
		struct random random = { seed };
		struct bench bench = bench_new("", 0);

		for (int step = 0; step < 100; step++) {
			struct forecast fresh = forecast_of(bench.scene.fleet);

			change_at_random(&bench.scene, &random);
			if (random_below(&random, 3) == 0)
				continue;
			forecast_update(&bench.forecast);
			forecast_update(&fresh);
			for (size_t i = 0; i < COUNT_OF(resources); i++)
				assert_int_equal(units_in(&bench.forecast, resources[i]),
						 units_in(&fresh, resources[i]));
			forecast_free(&fresh);
		}
		bench_free(&bench);
	}
}

static void assert_same_request(const struct request *a, const struct request *b)
{
	struct buffer a_key = { 0 };
	struct buffer b_key = { 0 };

	request_key(a, &a_key);
	request_key(b, &b_key);
	assert_int_equal(a_key.length, b_key.length);
	assert_memory_equal(a_key.bytes, b_key.bytes, a_key.length);
	buffer_free(&a_key);
	buffer_free(&b_key);
}

/* Whether the scheduler and filter would pass some node. None may be a replica not agreed to. */
static bool is_placeable(struct fleet *fleet, const struct pod *pod, bool agrees_to_replicas)
{
	bool has_place = false;

	for (size_t slot = 0; slot < fleet->slot_count; slot++) {
		struct node *node = fleet->nodes[slot];

		if (!place_is_found(feasible(&(struct what_if){ .fleet = fleet }, pod, node, NULL)))
			continue;
		assert_true(agrees_to_replicas || pod->request.is_capped ||
			    !text_equal(node->facts.name, "sliced"));
		has_place = true;
	}
	return has_place;
}

static void check_one_pod(struct bench *bench, const char *annotations, const char *spec)
{
	json_t *object = scene_pod_object(
		&bench->scene, (struct pod_sketch){ .annotations = annotations, .spec = spec });
	struct subject first;
	struct subject second = { 0 };

	deliver(bench, object, &first);
	if (bench->delivery.prospect != PROSPECT_NONE) {
		struct pod *pod = fleet_put_pod(bench->scene.fleet, decode_pod(object));
		bool has_place =
			is_placeable(bench->scene.fleet, pod, strstr(annotations, "=none"));
		json_t *again = json_deep_copy(object);

		assert_null(pod->request.fault);
		assert_same_request(&pod->request, &first.pod->request);
		assert_true(has_place || bench->delivery.prospect == PROSPECT_NO_NODE);
		/* The pod itself now waits in the fleet, so a fresh choice might well differ. */
		deliver(bench, again, &second);
		assert_true(json_equal(object, again));
		json_decref(again);
	}
	subject_free(&first);
	subject_free(&second);
	json_decref(object);
}

static void a_delivered_pod_can_be_placed_and_a_second_call_changes_nothing(void **unused)
{
	static const char *const asks[] = {
		"memory=3Gi",         "memory=9Gi",           "memory=15Gi",
		"fraction=1/4",       "fraction=1",           "memory=2Gi isolation=none",
		"memory=4Gi count=2", "memory=5Gi modes=mps", "profile=2g.10gb",
		"models=V100",        "/gpu-fraction=0.5",    "/gpu-memory=3000",
	};
	static const char *const specs[] = {
		NULL,
		NO_CLASS,
		"{" NO_CLASS_FIELDS ", initContainers: [{name: fetch}], "
		"containers: [{name: istio-proxy, env: [{name: A}]}, {name: main}]}",
		"tolerations: [{operator: Exists}]",
	};

	(void)unused;
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct random random = { seed };
		struct bench bench = bench_new(seed % 2 == 0 ? POOL : POOL CAPS,
					       (unsigned)random_below(&random, 1 << NODE_COUNT));

		for (int i = 0; i < 12; i++)
			check_one_pod(&bench, asks[random_below(&random, COUNT_OF(asks))],
				      specs[random_below(&random, COUNT_OF(specs))]);
		bench_free(&bench);
	}
}

static void a_patch_holds_only_the_difference(void **unused)
{
	json_t *before = json_pack("{s[i{si}] si s[ii] si}", "list", 1, "a", 1, "gone", 1, "cut", 1,
				   2, "same", 1);
	json_t *after = json_pack("{s[i{si}i] s[i] si si}", "list", 1, "a", 2, 3, "cut", 2, "same",
				  1, "a/b~c", 1);
	json_t *patch = patch_between(before, after);
	json_t *none = patch_between(after, after);
	struct buffer text = { 0 };

	(void)unused;
	json_append(&text, patch);
	assert_string_equal(buffer_text(&text),
			    "[{\"op\":\"remove\",\"path\":\"/gone\"},"
			    "{\"op\":\"replace\",\"path\":\"/list/1/a\",\"value\":2},"
			    "{\"op\":\"add\",\"path\":\"/list/2\",\"value\":3},"
			    "{\"op\":\"replace\",\"path\":\"/cut\",\"value\":[2]},"
			    "{\"op\":\"add\",\"path\":\"/a~1b~0c\",\"value\":1}]");
	assert_int_equal(json_array_size(none), 0);
	buffer_free(&text);
	json_decref(json_pack("[oooo]", before, after, patch, none));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_least_waste_wins_and_then_the_stronger_isolation),
		cmocka_unit_test(an_admission_counts_once_until_its_pod_is_seen_or_it_expires),
		cmocka_unit_test(a_backlog_that_fits_nowhere_hides_no_pod_behind_it),
		cmocka_unit_test(fractions_share_a_card_that_has_yet_to_be_opened),
		cmocka_unit_test(a_quota_and_the_hosts_size_rule_offers_out),
		cmocka_unit_test(the_cap_is_added_only_where_it_is_the_best_that_the_pod_accepts),
		cmocka_unit_test(gated_pods_take_room_and_pods_over_their_quota_do_not),
		cmocka_unit_test(a_forecast_that_is_kept_up_equals_a_fresh_one),
		cmocka_unit_test(a_delivered_pod_can_be_placed_and_a_second_call_changes_nothing),
		cmocka_unit_test(a_patch_holds_only_the_difference),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
