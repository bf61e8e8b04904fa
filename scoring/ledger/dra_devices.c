#include "scoring/ledger/dra_devices.h"

#include <math.h>
#include <string.h>

#include "common/text.h"
#include "scoring/ledger/dra_objects.h"
#include "scoring/ledger/suit.h"

/* A device that others are in the way of keeps this much of its worth for each: they will end. */
#define BLOCKED_WORTH 0.3
/* The API server's limit on the devices of one claim. */
#define CLAIM_DEVICES_MAX 32

bool dra_devices_take(const struct node *node, const struct booking *booking, struct take *out)
{
	const struct device_pool *pool = node->inventory.device_pool;
	struct device_place place;

	if (pool == NULL || !device_pool_find(pool, booking->device, &place) ||
	    device_pool_type(pool, place) == NULL)
		return false;
	*out = (struct take){ .offer = (uint16_t)(device_pool_type(pool, place) - pool->types),
			      .card = NO_CARD,
			      .place = place,
			      .mode = booking->mode,
			      .units = 1,
			      .mib = booking->mib };
	return true;
}

const char *dra_devices_name(const struct node *node, const struct take *take)
{
	return node->inventory.device_pool->cards[take->place.card]
		.devices[take->place.device]
		->name;
}

/* To a tally's filter, a claim is a pod that runs. */
static const struct pod running = { .state = POD_BOUND };

/*
 * A device is taken for as long as a claim has it, which is a little longer than its pod does. A
 * what-if looks past that moment, so there slicefit's own claims come and go with their pods.
 */
static void find_allocated(const struct node *node, pod_filter *counts, const void *context,
			   uint64_t *allocated)
{
	const struct device_pool *pool = node->inventory.device_pool;
	const struct dra_object *object;
	const struct pod *pod;

	DL_FOREACH(node->pods, pod) {
		for (size_t i = 0; i < pod->grant.count && counts(pod, context); i++) {
			if (pod->grant.bookings[i].is_claimed)
				device_pool_allocate(pool, pod->grant.bookings[i].device,
						     allocated);
		}
	}
	DL_FOREACH(counts(&running, context) ? node->claims : NULL, object) {
		const struct resource_claim *claim = object->claim;

		for (size_t i = 0; i < claim->device_count && !(node->is_copy && claim->owner_uid);
		     i++)
			device_pool_allocate(pool, claim->devices[i], allocated);
	}
}

static void count_devices(const struct node *node, const uint64_t *allocated, struct usage *usage)
{
	const struct device_pool *pool = node->inventory.device_pool;

	for (size_t i = 0; i < pool->card_count; i++)
		usage->devices[i] = (struct device_use){
			allocated[i], geometry_available(pool->cards[i].geometry, allocated[i])
		};
	for (size_t type = 0; type < pool->type_count; type++) {
		const struct offer *offer = &node->inventory.offers[type];
		struct offer_use *use = &usage->offers[type];

		use->units = offer->units;
		use->booked_mib = 0;
		for (size_t i = 0; i < pool->card_count; i++) {
			const struct geometry *geometry = pool->cards[i].geometry;
			uint64_t own = geometry->of_type[type];

			use->units -= geometry_count(geometry, own & usage->devices[i].available);
			use->booked_mib +=
				__builtin_popcountll(own & allocated[i]) * offer->device_mib;
		}
	}
}

/* Somebody else's claim has a GPU that the device plugin may give out too. */
static bool has_claim_beside_plugin(const struct node *node)
{
	const struct dra_object *object;

	if (node->inventory.offer_count == 0)
		return false;
	DL_FOREACH(node->claims, object) {
		if (object->claim->owner_uid == NULL)
			return true;
	}
	return false;
}

void dra_devices_tally(const struct node *node, pod_filter *counts, const void *context,
		       struct usage *usage)
{
	if (node->inventory.device_pool == NULL) {
		if (has_claim_beside_plugin(node) && counts(&running, context))
			usage->has_unguarded_card = usage->bypasses_plugin = true;
		return;
	}

	uint64_t allocated[POOL_CARDS_MAX] = { 0 };

	find_allocated(node, counts, context, allocated);
	usage->devices =
		xcalloc(node->inventory.device_pool->card_count, sizeof(struct device_use));
	count_devices(node, allocated, usage);
}

/* Kubernetes makes such a claim where a DeviceClass stands in for a resource. */
static bool owns_a_claim(const struct node *node, const struct pod *pod)
{
	const struct dra_object *object;

	DL_FOREACH(node->claims, object) {
		if (text_equal(object->claim->owner_name, pod->name) &&
		    text_equal(object->claim->namespace, pod->request.namespace))
			return true;
	}
	return false;
}

bool dra_devices_miss_pod(const struct node *node, const struct pod *pod)
{
	const struct request *request = &pod->request;

	if (pod->grant.count > 0 && pod->grant.bookings->is_claimed)
		return node->inventory.device_pool == NULL && node->inventory.offer_count > 0;
	return node->inventory.device_pool != NULL && request->gpu_request_count > 0 &&
	       !request_is_fraction(request) &&
	       !text_equal(request->gpu_requests->resource, RESOURCE_DRA) &&
	       !owns_a_claim(node, pod);
}

void dra_devices_add(const struct node *node, const struct placement *placement,
		     struct usage *usage)
{
	uint64_t allocated[POOL_CARDS_MAX] = { 0 };

	for (size_t i = 0; i < node->inventory.device_pool->card_count; i++)
		allocated[i] = usage->devices[i].allocated;
	for (size_t i = 0; i < placement->count; i++)
		allocated[placement->takes[i].place.card] |=
			DEVICE_BIT(placement->takes[i].place.device);
	count_devices(node, allocated, usage);
}

static double worth(const struct device_pool *pool, const struct geometry *geometry,
		    uint64_t allocated)
{
	double sum = 0;

	for (size_t type = 0; type < pool->type_count; type++) {
		for (uint64_t rest = geometry->of_type[type] & geometry->offered; rest != 0;
		     rest &= rest - 1) {
			uint64_t in_the_way = geometry->excludes[FIRST_DEVICE(rest)] & allocated;
			double own = pool->worths[type];

			for (; in_the_way != 0; in_the_way &= in_the_way - 1)
				own *= BLOCKED_WORTH;
			sum += own;
		}
	}
	return sum;
}

double dra_devices_loss(const struct node *node, const struct usage *before,
			const struct usage *after)
{
	const struct device_pool *pool = node->inventory.device_pool;
	double loss = 0;

	for (size_t i = 0; i < pool->card_count; i++) {
		if (before->devices[i].allocated != after->devices[i].allocated)
			loss += worth(pool, pool->cards[i].geometry, before->devices[i].allocated) -
				worth(pool, pool->cards[i].geometry, after->devices[i].allocated);
	}
	return loss;
}

/* The place that loses least. Under `spread`, it is on the card with the fewest devices taken. */
static bool choose(const struct node *node, const struct device_use *uses, size_t type,
		   struct device_place *out)
{
	const struct device_pool *pool = node->inventory.device_pool;
	bool spreads = node_settings(node)->strategy == STRATEGY_SPREAD;
	double least = INFINITY;

	for (uint16_t card = 0; card < pool->card_count; card++) {
		const struct geometry *geometry = pool->cards[card].geometry;
		uint64_t allocated = uses[card].allocated;
		uint64_t starts = uses[card].available & geometry->of_type[type];

		if (starts == 0 || (card > 0 && pool->cards[card - 1].geometry == geometry &&
				    uses[card - 1].allocated == allocated))
			continue;

		double before = worth(pool, geometry, allocated);
		int neighbours = spreads ? __builtin_popcountll(allocated) : 0;

		for (; starts != 0; starts &= starts - 1) {
			uint16_t device = (uint16_t)FIRST_DEVICE(starts);
			double cost = 2 * neighbours + before -
				      worth(pool, geometry, allocated | DEVICE_BIT(device));

			if (cost < least) {
				least = cost;
				*out = (struct device_place){ card, device };
			}
		}
	}
	return least < INFINITY;
}

static bool take_devices(struct stock stock, int64_t count, struct placement *out)
{
	const struct device_pool *pool = stock.node->inventory.device_pool;
	struct device_use uses[POOL_CARDS_MAX];
	struct take take = { .offer = (uint16_t)(stock.offer - stock.node->inventory.offers),
			     .card = NO_CARD,
			     .mode = (enum mode)offer_kind(stock.offer)->modes,
			     .units = 1,
			     .mib = stock.offer->usable_mib };

	memcpy(uses, stock.usage->devices, pool->card_count * sizeof(*uses));
	for (out->count = 0; choose(stock.node, uses, take.offer, &take.place);) {
		struct device_use *use = &uses[take.place.card];

		out->takes[out->count++] = take;
		if ((int64_t)out->count == count)
			return true;
		use->allocated |= DEVICE_BIT(take.place.device);
		use->available =
			geometry_available(pool->cards[take.place.card].geometry, use->allocated);
	}
	out->count = 0;
	return false;
}

enum reason dra_devices_fit(struct stock stock, struct ask ask, struct placement *out)
{
	const struct node *node = stock.node;
	const struct gpu_request *gpu_request = ask.request->gpu_requests;
	const struct offer *end = node->inventory.offers + node->inventory.offer_count;
	enum reason nearest = FITS;

	if (ask.request->gpu_request_count > 1)
		return REASON_NO_RESOURCE;
	for (; stock.offer < end; stock.offer++) {
		enum reason reason = offer_suits(stock.offer, node->pool, ask, gpu_request);

		if (reason == FITS && gpu_request->units > CLAIM_DEVICES_MAX)
			reason = REASON_TOO_FEW_DEVICES;
		if (reason == FITS && stock.offer->is_unready)
			return REASON_DRA_NOT_READY;
		if (reason == FITS && stock.usage->has_unguarded_card)
			return REASON_CARD_UNKNOWN;
		if (reason == FITS && take_devices(stock, gpu_request->units, out))
			return FITS;
		nearest = MAX(nearest, reason == FITS ? REASON_DEVICES_TAKEN : reason);
	}
	return nearest;
}

const struct offer *dra_devices_suiting(const struct node *node, struct ask ask)
{
	for (size_t i = 0; i < node->inventory.offer_count; i++) {
		const struct offer *offer = &node->inventory.offers[i];

		if (offer_suits(offer, node->pool, ask, ask.request->gpu_requests) == FITS)
			return offer;
	}
	return NULL;
}
