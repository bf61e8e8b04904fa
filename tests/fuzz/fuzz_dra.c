/* A list of ResourceSlices, claims and taint rules, from their reading to devices being given. */
#include "admission/claim.h"
#include "cluster/claim.h"
#include "cluster/hold.h"
#include "cluster/intake.h"
#include "common/text.h"
#include "tests/fuzz/scene.h"
#include "tests/fuzz/target.h"

#define POLICY "{apiVersion: slicefit.io/v1, kind: Policy, dra: {allocate: true}}"

static const char *const wishes[] = {
	"slicefit.io/memory=1Gi",
	"slicefit.io/count=2",
	"slicefit.io/modes=whole",
	"slicefit.io/fraction=0.4",
};

static const struct policy *allocating_policy(void)
{
	static const struct policy *policy;

	if (policy == NULL)
		policy = policy_parse("policy", POLICY, strlen(POLICY), &(struct buffer){ 0 });
	REQUIRE(policy != NULL);
	return policy;
}

static json_t *pod_with_claim(const char *lines)
{
	json_t *pod = scene_pod(lines);

	edit_add_claim(pod, json_array_get(JSON_AT(pod, "spec", "containers"), 0));
	edit_name_claim(pod, "slicefit");
	return pod;
}

/* By the published counters themselves, and not by the geometry that was made of them. */
static void check_card(const struct pool_card *card, uint64_t allocated)
{
	for (size_t i = 0; card->counters != NULL && i < card->counters->count; i++) {
		const struct counter *counter = &card->counters->counters[i];
		int64_t left = counter->amount;

		for (uint64_t rest = allocated; rest != 0; rest &= rest - 1) {
			const struct counter_set *takes =
				&card->devices[FIRST_DEVICE(rest)]->consumes;

			for (size_t j = 0; j < takes->count; j++) {
				if (text_equal(takes->counters[j].name, counter->name))
					left -= takes->counters[j].amount;
			}
			REQUIRE(left >= 0);
		}
	}
}

static void check_grants(struct node *node, const uint64_t *taken_before)
{
	const struct device_pool *pool = node->inventory.device_pool;
	uint64_t given[POOL_CARDS_MAX] = { 0 };
	const struct pod *pod;

	DL_FOREACH(node->pods, pod) {
		for (size_t i = 0; i < pod->grant.count; i++) {
			struct device_place at;

			REQUIRE(device_pool_find(pool, pod->grant.bookings[i].device, &at));

			const struct pool_card *card = &pool->cards[at.card];
			const struct published_device *device = card->devices[at.device];
			uint64_t taken = given[at.card] | taken_before[at.card];

			REQUIRE(device->flaw == NULL && !device->is_tainted);
			REQUIRE((taken & DEVICE_BIT(at.device)) == 0);
			given[at.card] |= DEVICE_BIT(at.device);
			check_card(card, given[at.card]);
		}
	}
}

static void fill(struct fleet *fleet, struct node *node, size_t first_wish)
{
	uint64_t taken[POOL_CARDS_MAX] = { 0 };

	for (size_t i = 0; i < node->inventory.device_pool->card_count; i++)
		taken[i] = node_usage(node)->devices[i].allocated;
	for (size_t i = 0; i < COUNT_OF(wishes); i++) {
		json_t *pod = pod_with_claim(wishes[(first_wish + i) % COUNT_OF(wishes)]);

		scene_fill(fleet, node, pod);
		json_decref(pod);
	}
	check_grants(node, taken);
}

/* Any object may stand for the claim, and for the LimitRange. */
static void judge_holds(const struct allocations *allocations, const json_t *object)
{
	struct hold_facts facts = { allocations, .versions = JSON_AT(object, "spec") };
	json_t *holds = holds_decode(object);
	const char *key;
	json_t *text;

	json_object_update_new(holds, holds_new(allocations, object, 0, &(struct random){ 0 }));
	json_object_foreach(holds, key, text) {
		facts.has_rival_pods = false;

		enum hold_need need = hold_need(key, json_text(text), &facts);

		facts.has_rival_pods = true;
		REQUIRE(need == HOLD_IS_OVER || need == hold_need(key, json_text(text), &facts));
	}
	holds_ban(holds, object, claim_node_name(object));
	json_decref(holds);
}

/* What the check of a pod's own claims makes of the same objects. */
static void judge_clashes(const json_t *objects)
{
	struct allocations allocations = { 0 };
	struct buffer excluded = { 0 };
	const char *device;
	json_t *uses;

	for (size_t i = 0; i < json_array_size(objects); i++) {
		allocations_add_slice(&allocations, json_array_get(objects, i));
		allocations_add_claim(&allocations, json_array_get(objects, i));
	}
	json_object_foreach(allocations.uses, device, uses) {
		REQUIRE(allocations_clash(&allocations, device) != CLASH_SAME ||
			allocations_count(&allocations, device) > 1);
		allocations_write_excluded(&allocations, device, &excluded);
	}
	judge_holds(&allocations, json_array_get(objects, 0));
	buffer_free(&excluded);
	allocations_free(&allocations);
}

void fuzz(char *text, size_t length)
{
	struct fleet *fleet = fleet_new(allocating_policy());
	struct node *node = scene_add_node(fleet, "n", "slicefit.io/dra=true");
	json_t *objects = json_parse(text, length, &(struct error){ 0 });
	const json_t *object;
	size_t i;

	json_array_foreach(objects, i, object) {
		const struct object_type *type = object_type_named(JSON_TEXT(object, "kind"));

		if (type != NULL && type->is_dra)
			intake_put(&(struct intake){ .fleet = fleet }, type, object);
	}
	if (node->inventory.device_pool != NULL)
		fill(fleet, node, length);
	scene_account(fleet);
	judge_clashes(objects);
	json_decref(objects);
	fleet_free(fleet);
}
