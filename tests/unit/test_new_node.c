/* A pool's newNode: how it is read, and what such a node offers. */
#include <string.h>

#include "policies/load.h"
#include "scoring/ledger/new_node.h"
#include "tests/unit/scene.h"

#define POOL(keys) "pools: [{nodeSelector: {pool: a}, newNode: {cpu: 16, memory: 64Gi, " keys "}}]"

static void assert_offers(struct scene *scene, const char *expected)
{
	struct what_if what_if = { .fleet = scene->fleet };
	const struct node *node = what_if_add_new_node(&what_if, scene->policy->pools, NULL);
	struct buffer text = { 0 };

	assert_ptr_equal(node->pool, scene->policy->pools);
	assert_int_equal(node->inventory.findings, 0);
	for (size_t i = 0; i < node->inventory.offer_count; i++) {
		const struct offer *offer = &node->inventory.offers[i];

		assert_int_equal(offer->withheld, FITS);
		buffer_printf(&text, "%d %s %s;", (int)offer->units, offer_kind(offer)->name,
			      offer->resource);
		assert_true(offer->usable_mib > 0);
	}
	assert_string_equal(buffer_text(&text), expected);
	buffer_free(&text);
	what_if_free(&what_if);
}

static void it_offers_what_the_real_node_will(void **state)
{
	static const char *const cases[][2] = {
		{ POOL("gpu: l4"), "1 whole nvidia.com/gpu;" },
		{ POOL("gpu: NVIDIA-L4, gpus: 2, replicas: 8"), "16 time-slicing nvidia.com/gpu;" },
		{ POOL("gpu: T4, replicas: 2, sharing: MPS, resource: nvidia.com/gpu.shared"),
		  "2 mps nvidia.com/gpu.shared;" },
		{ POOL("gpu: H100 HBM3, gpus: 2, mig: {1g.10gb: 3, 3G.40GB: 1}"),
		  "6 mig nvidia.com/mig-1g.10gb;2 mig nvidia.com/mig-3g.40gb;" },
		{ POOL("gpu: H100 HBM3, mig: {1g.10gb: 7}, resource: nvidia.com/gpu"),
		  "7 mig nvidia.com/gpu;" },
		{ POOL("gpu: L4, fractioning: true"), "1 whole nvidia.com/gpu;1 fraction ;" },
		{ "fractions: {cap: true}\n" POOL("gpu: L4"),
		  "1 whole nvidia.com/gpu;1 capped-fraction ;" },
		{ POOL("gpu: Own") "\ngpus: [{name: Own, memory: 8Gi}]",
		  "1 whole nvidia.com/gpu;" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct scene scene = scene_new(cases[i][0]);

		assert_offers(&scene, cases[i][1]);
		scene_free(&scene);
	}
}

static void it_gives_fractions_if_the_pools_nodes_do(void **state)
{
	struct scene scene = scene_new("pools: [{nodeSelector: {example.com/pool: a}, "
				       "newNode: {gpu: L4, cpu: 1, memory: 1Gi}}]");

	(void)state;
	SCENE_NODE(&scene, "other", A100 FRACTION_READY, "gpu=1");
	assert_offers(&scene, "1 whole nvidia.com/gpu;");
	SCENE_NODE(&scene, "own", A100 FRACTION_READY "example.com/pool=a", "gpu=1");
	assert_offers(&scene, "1 whole nvidia.com/gpu;1 fraction ;");
	scene_free(&scene);
}

static void what_cannot_be_is_refused(void **state)
{
	static const char *const cases[][2] = {
		{ POOL("gpu: NVIDIA-L44"), "did you mean NVIDIA-L4" },
		{ POOL("gpus: 1"), "gpu is missing" },
		{ POOL("gpu: L4, gpus: 0"), "gpus is 0" },
		{ POOL("gpu: L4, mig: {1g.10gb: 1}"), "no MIG profile 1g.10gb" },
		{ POOL("gpu: H100 HBM3, gpus: 2, mig: {1g.10gb: 14}"), "from 0 to 8" },
		{ POOL("gpu: H100 HBM3, mig: {3g.40gb: 3}"), "for each card" },
		{ POOL("gpu: L4, sharing: mps"), "needs replicas" },
		{ POOL("gpu: L4, resource: gpu"), "not a GPU resource" },
		{ POOL("gpu: L4, labels: {pool: b}"), "would join the pool default" },
		{ "pools: [{newNode: {gpu: L4, cpu: many, memory: 1Gi}}]", "not an amount of CPU" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char *text = xasprintf("apiVersion: slicefit.io/v1\nkind: Policy\n%s", cases[i][0]);
		struct buffer faults = { 0 };

		assert_null(policy_parse("policy.yaml", text, strlen(text), &faults));
		if (strstr(buffer_text(&faults), cases[i][1]) == NULL)
			fail_msg("%s gave %s", cases[i][0], buffer_text(&faults));
		buffer_free(&faults);
		free(text);
	}
}

static void letter_case_and_spaces_do_not_change_the_node(void **state)
{
	struct scene scene =
		scene_new("pools: [{newNode: {gpu: NVIDIA H100, cpu: 15500M, memory: 64Gi}}]");
	const struct new_node *node = &scene.policy->pools->new_node;

	(void)state;
	assert_string_equal(node->gpu, "NVIDIA-H100");
	assert_int_equal(node->host.cpu_milli, 15500);
	scene_free(&scene);
}

static void only_the_first_unknown_cards_are_guessed_at(void **state)
{
	struct buffer text = { 0 };
	struct faults faults = { .path = "p" };

	(void)state;
	buffer_add(&text, "apiVersion: slicefit.io/v1\nkind: Policy\npools:\n");
	for (int i = 0; i < 20; i++)
		buffer_printf(
			&text,
			"- {nodeSelector: {pool: p%d}, newNode: {gpu: L44, cpu: 1, memory: 1Gi}}\n",
			i);
	assert_null(policy_read(text.bytes, text.length, &faults));
	assert_non_null(strstr(faults.items[0].text, "did you mean"));
	assert_null(strstr(faults.items[19].text, "did you mean"));
	faults_free(&faults);
	buffer_free(&text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_offers_what_the_real_node_will),
		cmocka_unit_test(it_gives_fractions_if_the_pools_nodes_do),
		cmocka_unit_test(what_cannot_be_is_refused),
		cmocka_unit_test(letter_case_and_spaces_do_not_change_the_node),
		cmocka_unit_test(only_the_first_unknown_cards_are_guessed_at),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
