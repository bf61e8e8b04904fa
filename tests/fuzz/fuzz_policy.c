/* Policy files: either faults that can be shown, or a policy that the core can rely on. */
#include "policies/load.h"
#include "tests/fuzz/target.h"

/* The linker puts this in place of the built-in catalogue, which every run would read again. */
const char one_card_catalogue[] __asm__("__wrap_gpus_built_in") =
	"{apiVersion: slicefit.io/v1, kind: Policy, gpus: [{name: NVIDIA-A30, memory: 24Gi, "
	"computeSlices: 4, memorySlices: 4, "
	"profiles: [{name: 2g.12gb, memory: 11968Mi, memorySlices: 2, starts: [0, 2]}]}]}";

static void check_pool(const struct pool *pool)
{
	const struct settings *settings = &pool->settings;

	REQUIRE(pool->name != NULL && pool->name[0] != '\0' && is_utf8(pool->name));
	REQUIRE((pool->modes & ~(unsigned)MODES_ALL) == 0 && pool->hourly_cost >= 0);
	REQUIRE(settings->strategy < STRATEGY_COUNT && settings->reserved_mib >= 0);
	REQUIRE(settings->max_fill.parts > 0 && share_at_least(SHARE_ALL, settings->max_fill));
	REQUIRE(settings->overcommit.parts > 0 && settings->overcommit.whole > 0);
}

static void check_model(const struct gpu_model *model)
{
	REQUIRE(model->product_count > 0 && model->memory_mib >= 0);
	REQUIRE(model->profile_count <= PROFILES_MAX && model->memory_slices <= SLICES_MAX);
	for (size_t i = 0; i < model->profile_count; i++) {
		const struct mig_profile *profile = &model->profiles[i];

		REQUIRE(profile->compute_slices <= model->compute_slices);
		REQUIRE(profile->memory_slices > 0 &&
			profile->memory_slices <= model->memory_slices);
		/* Wherever it may start, it ends on the card. */
		REQUIRE(profile->starts >> (model->memory_slices - profile->memory_slices + 1) ==
			0);
	}
}

static void check_policy(const struct policy *policy)
{
	check_pool(&policy->other_nodes);
	for (size_t i = 0; i < policy->pool_count; i++) {
		check_pool(&policy->pools[i]);
		/* Metrics tell pools apart by name. */
		REQUIRE(strcmp(policy->pools[i].name, policy->other_nodes.name) != 0);
		for (size_t j = 0; j < i; j++)
			REQUIRE(strcmp(policy->pools[i].name, policy->pools[j].name) != 0);
	}
	for (size_t i = 0; i < policy->namespace_count; i++) {
		const struct namespace_rule *rule = &policy->namespaces[i];

		REQUIRE(policy_namespace(policy, rule->name) == rule &&
			rule->quota_mib >= NO_QUOTA);
	}
	for (size_t i = 0; i < policy->catalogue.model_count; i++)
		check_model(&policy->catalogue.models[i]);
}

void fuzz(char *text, size_t length)
{
	struct faults faults = { .path = "fuzz" };
	struct policy *policy = policy_read(text, length, &faults);

	REQUIRE((policy == NULL) == (faults.count > 0));
	if (policy != NULL)
		check_policy(policy);
	check_faults(&faults);
	policy_free(policy);
	faults_free(&faults);
}
