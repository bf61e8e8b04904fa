/*
 * Random arrivals, departures and admission orders, against a model of the kubelet and NVIDIA's
 * device plugin. The model knows which device each container really gets; the ledger never does.
 */
#include <stdio.h>

#include "common/random.h"
#include "tests/unit/scene.h"

#define SEEDS 150
#define STEPS 250
#define DEVICES_MAX 4
#define CONTAINERS_MAX 2
#define PODS_MAX 64
#define DEVICE_MIB 16384

enum plugin {
	PLUGIN_DISTRIBUTED, /* a device with the fewest replicas in use */
	PLUGIN_PACKED,      /* one with the most */
	PLUGIN_RANDOM,      /* as a topology manager may */
};

struct tenant {
	struct pod *pod;
	int64_t mib; /* of each container */
	size_t container_count;
	bool is_admitted;
	size_t devices[CONTAINERS_MAX];
};

struct machine {
	struct scene scene;
	struct node *node;
	struct random random;
	enum plugin plugin;
	size_t device_count;
	int64_t replicas;
	int64_t used_replicas[DEVICES_MAX];
	int64_t used_mib[DEVICES_MAX];
	struct tenant tenants[PODS_MAX];
	size_t tenant_count;
	size_t shared_admissions;
	size_t overloads;
};

static size_t pick_device(struct machine *machine)
{
	size_t best = 0;
	int64_t best_rank = INT64_MAX;

	for (size_t i = 0; i < machine->device_count; i++) {
		int64_t used = machine->used_replicas[i];
		int64_t rank = (int64_t)random_below(&machine->random, 100);

		if (machine->plugin != PLUGIN_RANDOM)
			rank += 100 * (machine->plugin == PLUGIN_PACKED ? -used : used);
		if (used < machine->replicas && rank < best_rank) {
			best = i;
			best_rank = rank;
		}
	}
	assert_true(best_rank != INT64_MAX);
	return best;
}

static void arrive(struct machine *machine)
{
	static const char two[] =
		"containers: [{name: a, resources: {limits: {nvidia.com/gpu: 1}}},"
		" {name: b, resources: {limits: {nvidia.com/gpu: 1}}}]";
	struct tenant tenant = {
		.mib = 1 + (int64_t)random_below(&machine->random,
						 DEVICE_MIB >> random_below(&machine->random, 3)),
		.container_count = random_below(&machine->random, 5) == 0 ? 2 : 1,
	};
	char annotation[32] = "";

	if (random_below(&machine->random, 5) == 0)
		tenant.mib = DEVICE_MIB / machine->replicas;
	else
		snprintf(annotation, sizeof(annotation), "memory=%dMi", (int)tenant.mib);
	tenant.pod = SCENE_POD(&machine->scene, "gpu=1", annotation,
			       .spec = tenant.container_count == 2 ? two : NULL);
	if (place_commit(machine->scene.fleet, tenant.pod, machine->node, POD_BOUND) == FITS)
		machine->tenants[machine->tenant_count++] = tenant;
	else
		fleet_remove_pod(machine->scene.fleet, tenant.pod);
}

/* The ledger hears of an admission only at a later step. */
static void advance(struct machine *machine, struct tenant *tenant)
{
	if (tenant->is_admitted) {
		tenant->pod->is_admitted = true;
		fleet_node_changed(machine->scene.fleet, machine->node);
		return;
	}
	tenant->is_admitted = true;
	for (size_t i = 0; i < tenant->container_count; i++) {
		size_t device = tenant->devices[i] = pick_device(machine);

		machine->shared_admissions += machine->used_replicas[device]++ > 0;
		machine->used_mib[device] += tenant->mib;
		machine->overloads += machine->used_mib[device] > DEVICE_MIB;
	}
}

static void depart(struct machine *machine, struct tenant *tenant)
{
	for (size_t i = 0; tenant->is_admitted && i < tenant->container_count; i++) {
		machine->used_replicas[tenant->devices[i]]--;
		machine->used_mib[tenant->devices[i]] -= tenant->mib;
	}
	fleet_remove_pod(machine->scene.fleet, tenant->pod);
	*tenant = machine->tenants[--machine->tenant_count];
}

struct outcome {
	size_t shared_admissions;
	size_t overloads;
};

static void run_seed(uint64_t seed, enum plugin plugin, const char *policy, struct outcome *outcome)
{
	struct machine machine = { .scene = scene_new(policy),
				   .random = { seed },
				   .plugin = plugin };
	char labels[128];
	char resources[32];

	machine.device_count = 1 + random_below(&machine.random, DEVICES_MAX);
	machine.replicas = 2 + (int64_t)random_below(&machine.random, 7);
	snprintf(labels, sizeof(labels), CARD_16GI "gpu.replicas=%d", (int)machine.replicas);
	snprintf(resources, sizeof(resources), "gpu=%d",
		 (int)machine.replicas * (int)machine.device_count);
	machine.node = SCENE_NODE(&machine.scene, .labels = labels, .resources = resources);
	for (int step = 0; step < STEPS; step++) {
		uint64_t dice = random_below(&machine.random, 10);
		size_t whom = random_below(&machine.random, MAX(1, machine.tenant_count));

		if (dice < 4 || machine.tenant_count == 0)
			arrive(&machine);
		else if (dice < 9)
			advance(&machine, &machine.tenants[whom]);
		else
			depart(&machine, &machine.tenants[whom]);
	}
	outcome->shared_admissions += machine.shared_admissions;
	outcome->overloads += machine.overloads;
	scene_free(&machine.scene);
}

static struct outcome run(enum plugin plugin, const char *policy)
{
	struct outcome outcome = { 0 };

	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		run_seed(seed, plugin, policy, &outcome);
	/* A ledger that never let two pods share would pass too. */
	assert_true(outcome.shared_admissions > (size_t)SEEDS * 5);
	return outcome;
}

static void no_card_is_over_committed_by_the_default_plugin(void **state)
{
	(void)state;
	assert_int_equal(run(PLUGIN_DISTRIBUTED, NO_RESERVE).overloads, 0);
}

static void no_card_is_over_committed_whatever_the_kubelet_picks(void **state)
{
	(void)state;
	assert_int_equal(run(PLUGIN_PACKED, NO_RESERVE "replicas: {allocation: any}").overloads, 0);
	assert_int_equal(run(PLUGIN_RANDOM, NO_RESERVE "replicas: {allocation: any}").overloads, 0);
}

static void the_model_notices_a_policy_that_misdescribes_the_plugin(void **state)
{
	(void)state;
	assert_true(run(PLUGIN_PACKED, NO_RESERVE).overloads > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_card_is_over_committed_by_the_default_plugin),
		cmocka_unit_test(no_card_is_over_committed_whatever_the_kubelet_picks),
		cmocka_unit_test(the_model_notices_a_policy_that_misdescribes_the_plugin),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
