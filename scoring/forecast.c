#include "scoring/forecast.h"

#include <string.h>

#include "scoring/place.h"

/* Fits tried for one forecast, beyond each pod's first. Pods past that are left out of it. */
#define TRIES_MAX 50000
#define CURSOR_COUNT 64

static bool every_pod(const struct pod *pod, const void *unused)
{
	(void)pod;
	(void)unused;
	return true;
}

static struct usage *own_usage(struct forecast *forecast, const struct node *node)
{
	struct usage **usage = &forecast->usages[node->slot];

	if (*usage == NULL) {
		*usage = xmalloc(sizeof(**usage));
		usage_tally(node, every_pod, NULL, *usage);
	}
	return *usage;
}

const struct usage *forecast_usage(struct forecast *forecast, struct node *node)
{
	if (forecast->usages[node->slot] == NULL && node->hold_count == 0)
		return node_usage(node);
	return own_usage(forecast, node);
}

static void take_units(struct offer_use *use, const struct offer *offer, const struct take *take)
{
	use->units += take->units;
	if (offer->kind != OFFER_TIME_SLICE)
		return;

	struct entry *entry = ARRAY_PUSH(use->entries, use->entry_count);

	for (; entry > use->entries && entry[-1].mib < take->mib; entry--)
		entry[0] = entry[-1];
	*entry = (struct entry){ .mib = take->mib, .units = take->units };
}

static struct card *open_card(const struct node *node, struct usage *usage,
			      const struct offer *fractions)
{
	const struct inventory *inventory = &node->inventory;
	struct card *card = ARRAY_PUSH(usage->cards, usage->card_count);

	usage->offers[inventory_offer(inventory, RESOURCE_GPU) - inventory->offers].units++;
	*card = (struct card){ .state = CARD_OPENING, .usable_mib = fractions->usable_mib };
	return card;
}

static void take_place(const struct node *node, struct usage *usage, const struct request *request,
		       const struct placement *placement)
{
	usage->host.cpu_milli += request->host.cpu_milli;
	usage->host.memory_mib += request->host.memory_mib;
	usage->pod_count++;
	for (size_t i = 0; i < placement->count; i++) {
		const struct take *take = &placement->takes[i];
		const struct offer *offer = &node->inventory.offers[take->offer];

		if (take->card == NO_CARD) {
			take_units(&usage->offers[take->offer], offer, take);
			continue;
		}

		struct card *card = take->card == NEW_CARD ? open_card(node, usage, offer)
							   : &usage->cards[take->card];

		card->booked_mib += take->mib;
		card->modes |= take->mode;
		if (card->tenant_count++ == 0)
			card->namespace = request->namespace;
	}
}

static bool try_node(struct forecast *forecast, struct node *node, const struct request *request,
		     const struct reach *reach)
{
	struct placement placement;

	if (node == NULL || node->inventory.offer_count == 0)
		return false;

	const struct usage *usage = forecast_usage(forecast, node);

	if (!place_is_found(fit(node, usage, fleet_ask(forecast->fleet, request), &placement)) ||
	    !node_has_host_room(node, usage, request->host) ||
	    reach_node(reach, &node->facts) != BARRIER_NONE)
		return false;
	take_place(node, own_usage(forecast, node), request, &placement);
	return true;
}

/* Each resource's search goes on from where its last one ended, so a burst costs one pass. */
static void add_pod(struct forecast *forecast, size_t cursors[static CURSOR_COUNT],
		    const struct request *request, const struct reach *reach)
{
	const struct fleet *fleet = forecast->fleet;
	const char *resource = request->claims->resource;
	unsigned hash;

	HASH_FNV(resource, strlen(resource), hash);

	size_t *slot = &cursors[hash % CURSOR_COUNT];

	for (size_t i = 0; i < fleet->slot_count; i++) {
		if (try_node(forecast, fleet->nodes[*slot], request, reach) ||
		    forecast->tries_left == 0)
			return;
		forecast->tries_left--;
		*slot = (*slot + 1) % fleet->slot_count;
	}
}

/* One that slicefit has refused is woken as soon as room appears, so what is free is not its. */
static bool will_take_room(const struct pod *pod)
{
	return pod->request.claim_count > 0 && !pod->is_gated && !pod->is_terminating &&
	       (pod->history.refusal == NULL || place_is_found(pod->history.refusal->nearest));
}

void forecast_open(struct forecast *forecast, const struct fleet *fleet,
		   const struct admissions *recent)
{
	size_t cursors[CURSOR_COUNT] = { 0 };
	const struct admission *admission;
	const struct pod *pod;

	*forecast = (struct forecast){
		.fleet = fleet,
		.usages = xcalloc(fleet->slot_count, sizeof(struct usage *)),
		.tries_left = TRIES_MAX,
	};
	DL_FOREACH(recent != NULL ? recent->oldest : NULL, admission)
		add_pod(forecast, cursors, &admission->request, &admission->reach);
	DL_FOREACH(fleet->waiting, pod) {
		if (will_take_room(pod))
			add_pod(forecast, cursors, &pod->request, &pod->reach);
	}
}

void forecast_close(struct forecast *forecast)
{
	for (size_t slot = 0; slot < forecast->fleet->slot_count; slot++) {
		if (forecast->usages[slot] != NULL)
			usage_free(forecast->usages[slot]);
		free(forecast->usages[slot]);
	}
	free(forecast->usages);
}
