#include "commands/status/dra_cards.h"

#include "commands/status/audit.h"
#include "commands/status/status.h"
#include "common/text.h"
#include "scoring/ledger/dra_objects.h"

static const struct device_pool *pool_of(const struct node *node)
{
	return node->inventory.device_pool;
}

/* A card without MIG is one slice. */
static int slice_count(const struct node *node, const struct pool_card *card)
{
	uint32_t slices = pool_card_memory_slices(card);
	const struct gpu_model *gpu = node->inventory.gpu;

	if (slices == 0)
		return 1;
	return MAX(32 - __builtin_clz(slices), gpu != NULL ? (int)gpu->memory_slices : 0);
}

/* Adds up devices that could be had together, the largest first. */
static int64_t total_mib(const struct device_pool *pool, const struct pool_card *card,
			 uint64_t devices, uint32_t *slices)
{
	int64_t mib = 0;

	for (size_t type = pool->type_count; type-- > 0;) {
		for (uint64_t own; (own = devices & card->geometry->of_type[type]) != 0;) {
			mib += MIN(pool->types[type].memory_mib, DEVICE_MIB_MAX);
			*slices |= card->devices[FIRST_DEVICE(own)]->memory_slices;
			devices &= ~card->geometry->excludes[FIRST_DEVICE(own)];
		}
	}
	return mib;
}

static int64_t oversized_on(const struct node *node, size_t card)
{
	struct placement placement;
	const struct pod *pod;
	int64_t mib = 0;

	DL_FOREACH(node->pods, pod) {
		usage_pod_takes(pod, &placement);
		for (size_t i = 0; pod_is_charged(pod) && pod->grant.is_ours && i < placement.count;
		     i++) {
			if (placement.takes[i].place.card == card)
				mib += oversized_mib(pod, node->inventory.offers) /
				       (int64_t)placement.count;
		}
	}
	return mib;
}

/* The node's figure is for one model, and it may have two. */
static int64_t size_mib(const struct node *node, const struct pool_card *card)
{
	const struct inventory *inventory = &node->inventory;

	for (size_t type = inventory->offer_count; type-- > 0;) {
		const struct offer *offer = &inventory->offers[type];

		if (card->geometry->of_type[type] == 0 ||
		    text_equal(offer->model, inventory->model))
			continue;
		return offer->is_slice && offer->gpu != NULL ? offer->gpu->memory_mib
							     : offer->device_mib;
	}
	return inventory->card_mib;
}

struct balance dra_card_balance(struct node *node, size_t index)
{
	const struct pool_card *card = &pool_of(node)->cards[index];
	struct device_use use = node_usage(node)->devices[index];
	bool is_all_offered =
		__builtin_popcountll(card->geometry->offered) == (int)card->device_count;
	uint32_t covered = 0;
	int64_t booked_mib = total_mib(pool_of(node), card, use.allocated, &covered);
	int64_t free_mib = total_mib(pool_of(node), card, use.available, &covered);
	int64_t card_mib = MAX(size_mib(node, card), booked_mib + free_mib);
	int slices = slice_count(node, card);
	struct balance balance = balance_of(card_mib, booked_mib + free_mib, booked_mib);

	/* What is in no device is the driver's, but for whole memory slices. */
	if (!is_all_offered)
		balance_move(&balance.reserved_mib, &balance.unavailable_mib, balance.reserved_mib);
	else if (covered != 0)
		balance_move(&balance.reserved_mib, &balance.stranded_mib[CAUSE_LAYOUT],
			     card_mib * (slices - __builtin_popcount(covered)) / slices);
	if (!node_gives_devices(node))
		balance_move(&balance.free_mib, &balance.unavailable_mib, balance.free_mib);
	balance_move(&balance.used_mib, &balance.stranded_mib[CAUSE_OVERSIZED],
		     oversized_on(node, index));
	for (uint64_t rest = use.allocated; rest != 0; rest &= rest - 1) {
		uint64_t rivals =
			card->geometry->excludes[FIRST_DEVICE(rest)] & card->geometry->offered;

		/* A card that is closed for a device that nobody knows counts all as allocated. */
		if (__builtin_popcountll(use.allocated) < (int)card->device_count)
			balance.overcommitted_cards |= (rivals & (rest & (rest - 1))) != 0;
	}
	return balance;
}

/* Adds who has the device to the slice: its pod, or else its claim. */
static void name_user(const struct node *node, const char *device, const char *namespace,
		      json_t *slice)
{
	const struct dra_object *object;
	const struct pod *pod;

	DL_FOREACH(node->pods, pod) {
		for (size_t i = 0; pod_is_charged(pod) && i < pod->grant.count; i++) {
			if (text_equal(pod->grant.bookings[i].device, device) &&
			    (namespace == NULL || text_equal(namespace, pod->request.namespace)))
				json_object_set_new(
					slice, "pod",
					json_sprintf("%s/%s", pod->request.namespace, pod->name));
		}
	}
	DL_FOREACH(node->claims, object) {
		for (size_t i = 0; i < object->claim->device_count; i++) {
			if (text_equal(object->claim->devices[i], device) &&
			    (namespace == NULL || text_equal(namespace, object->claim->namespace)))
				json_object_set_new(slice, "claim", json_string(object->key));
		}
	}
}

/* Those that exist: every device of a card that is cut already, and else those that are taken. */
static json_t *slices_of(struct node *node, uint16_t index, const char *namespace)
{
	const struct pool_card *card = &pool_of(node)->cards[index];
	uint64_t allocated = node_usage(node)->devices[index].allocated;
	json_t *list = json_array();

	for (int start = 0; start < slice_count(node, card); start++) {
		for (uint16_t i = 0; i < card->device_count; i++) {
			const struct device_type *type =
				device_pool_type(pool_of(node), (struct device_place){ index, i });
			uint32_t slices = card->devices[i]->memory_slices;
			bool is_taken = (allocated & DEVICE_BIT(i)) != 0;

			if ((slices != 0 ? __builtin_ctz(slices) : 0) != start ||
			    (card->counters != NULL && !is_taken))
				continue;

			json_t *slice = json_pack(
				"{ss so si si sb}", "device", card->devices[i]->name, "profile",
				document_text(type != NULL ? type->profile : ""), "start", start,
				"size",
				slices != 0 ? __builtin_popcount(slices) : slice_count(node, card),
				"taken", is_taken);

			name_user(node, card->devices[i]->name, namespace, slice);
			json_array_append_new(list, slice);
		}
	}
	return list;
}

json_t *dra_cards_of(struct node *node, const char *namespace)
{
	json_t *list = json_array();

	for (uint16_t i = 0; i < pool_of(node)->card_count; i++) {
		const struct pool_card *card = &pool_of(node)->cards[i];
		struct balance balance = dra_card_balance(node, i);

		json_array_append_new(list, json_pack("{ss sb si so so}", "id", card->uuid,
						      "cutOnDemand", card->counters != NULL,
						      "memorySlices", slice_count(node, card),
						      "slices", slices_of(node, i, namespace),
						      "memory", status_balance(&balance)));
	}
	return list;
}
