#include "scoring/ledger/usage.h"

#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "scoring/ledger/dra_devices.h"
#include "scoring/ledger/node.h"
#include "scoring/ledger/replicas.h"
#include "scoring/ledger/suit.h"

int64_t card_free_mib(const struct card *card)
{
	return MAX(0, card->usable_mib - card->booked_mib);
}

const struct offer_use *stock_use(struct stock stock)
{
	return &stock.usage->offers[stock.offer - stock.node->inventory.offers];
}

const struct card *usage_card(const struct usage *usage, const char *id)
{
	for (size_t i = 0; i < usage->card_count; i++) {
		const struct card *card = &usage->cards[i];

		if (text_equal(card->id, id) ||
		    (card->holder && text_equal(card->holder->name, id)))
			return card;
	}
	return NULL;
}

/* A running pod keeps its device when the plugin starts or stops renaming what it shares. */
static const struct offer *offer_behind(const struct inventory *inventory, const char *resource)
{
	const struct offer *offer = inventory_offer(inventory, resource);
	char other[RESOURCE_SIZE + sizeof(RESOURCE_SHARED_SUFFIX)];

	if (offer != NULL)
		return offer;
	TEXT_SET(other, resource);
	if (!text_cut_suffix(other, RESOURCE_SHARED_SUFFIX))
		snprintf(other, sizeof(other), "%s" RESOURCE_SHARED_SUFFIX, resource);
	return inventory_offer(inventory, other);
}

static void take_from_spec(const struct pod *pod, struct placement *out)
{
	const struct inventory *inventory = &pod->node->inventory;
	const struct request *request = &pod->request;
	struct ask ask = { request, policy_namespace(pod->node->policy, request->namespace) };

	for (size_t i = 0; !request_is_fraction(request) && i < request->gpu_request_count; i++) {
		const struct gpu_request *gpu_request = &request->gpu_requests[i];
		const struct offer *offer = offer_behind(inventory, gpu_request->resource);

		if (offer == NULL)
			continue;
		placement_add(out, inventory, offer, gpu_request,
			      request->fault != NULL
				      ? offer->usable_mib
				      : offer_booked_mib(offer, node_settings(pod->node),
							 ask_need(ask, gpu_request)));
	}
}

static void take_from_grant(const struct pod *pod, struct placement *out)
{
	const struct inventory *inventory = &pod->node->inventory;

	for (size_t i = 0; i < pod->grant.count && out->count < TAKES_MAX; i++) {
		const struct booking *booking = &pod->grant.bookings[i];
		const struct offer *offer = booking->is_card || booking->is_claimed
						    ? NULL
						    : offer_behind(inventory, booking->device);

		if (booking->is_claimed)
			out->count += dra_devices_take(pod->node, booking, &out->takes[out->count]);
		if (offer == NULL)
			continue;

		/* What was granted before the node had labels was whatever they now say. */
		enum mode mode = booking->mib + booking->extra_mib > 0
					 ? booking->mode
					 : (enum mode)offer_kind(offer)->modes;
		/* A card that was whole when granted is still the pod's alone. */
		bool is_alone = mode == MODE_WHOLE || mode == MODE_MIG;
		struct need need = { .mib = is_alone ? offer->usable_mib : booking->mib };

		struct take *take = &out->takes[out->count++];

		*take = (struct take){
			.offer = (uint16_t)(offer - inventory->offers),
			.card = NO_CARD,
			.mode = mode,
			.units = booking->units,
			.mib = offer_booked_mib(offer, node_settings(pod->node), need),
			.replicas = booking->replicas,
		};
		take->extra_mib = MAX(booking->extra_mib, replicas_extra_mib(offer, take));
	}
}

void usage_pod_takes(const struct pod *pod, struct placement *out)
{
	out->count = 0;
	if (pod->grant.is_ours)
		take_from_grant(pod, out);
	else
		take_from_spec(pod, out);
}

/* While the device plugin restarts a node offers nothing, yet its pods keep their devices. */
static int64_t unoffered_units(const struct pod *pod)
{
	struct peak units = { 0 };

	for (size_t i = 0;
	     !request_is_fraction(&pod->request) && i < pod->request.gpu_request_count; i++) {
		const struct gpu_request *gpu_request = &pod->request.gpu_requests[i];

		if (offer_behind(&pod->node->inventory, gpu_request->resource) == NULL)
			peak_add(&units, gpu_request->role, MIN(gpu_request->units, UNITS_MAX));
	}
	return units.highest;
}

int64_t usage_pod_mib(const struct pod *pod)
{
	struct placement placement;
	int64_t total_mib = 0;

	/* Its tenants are charged for a holder's card. */
	if (pod->holder != NULL)
		return 0;
	for (size_t i = 0; i < pod->grant.count; i++) {
		const struct booking *booking = &pod->grant.bookings[i];
		int64_t unknown_mib = booking->is_card ? pod->node->inventory.card_mib : 0;

		total_mib += booking->units * (booking->mib > 0 ? booking->mib : unknown_mib) +
			     booking->extra_mib;
	}
	if (pod->grant.is_ours)
		return total_mib;
	usage_pod_takes(pod, &placement);
	for (size_t i = 0; i < placement.count; i++)
		total_mib += take_total_mib(&placement.takes[i]);
	return total_mib + unoffered_units(pod) * pod->node->inventory.card_mib;
}

static void add_entry(struct offer_use *use, struct entry added)
{
	struct entry *entry = ARRAY_PUSH(use->entries, use->entry_count);

	for (; entry > use->entries && entry_mib(&entry[-1]) < entry_mib(&added); entry--)
		entry[0] = entry[-1];
	*entry = added;
}

/* Time-sliced devices are left out, as their entries can account for any pod but a holder. */
static bool is_from_other_sharing(const struct pod *pod, const struct take *take,
				  const struct offer *offer)
{
	const struct offer_kind_row *kind = offer_kind(offer);
	bool is_resized = take->replicas != 0 && take->replicas != offer->replicas;

	if (pod->holder != NULL)
		return kind->modes != MODE_WHOLE;
	if (kind->is_replica)
		return !kind->books_memory && (take->mode != kind->modes || is_resized);
	return (take->mode & (MODE_TIME_SLICING | MODE_MPS)) != 0;
}

static void add_take(struct offer_use *use, const struct offer *offer, const struct take *take,
		     bool is_admitted)
{
	use->units += take->units;
	use->booked_mib += take_total_mib(take);
	if (!offer_kind(offer)->books_memory)
		return;
	use->is_scattered |= take->mode != MODE_TIME_SLICING;
	if (take->replicas > offer->replicas || offer->doubts_replicas)
		use->forgotten_units += take->units;
	add_entry(use, entry_of(take, is_admitted));
}

static void add_resources(const struct node *node, const struct pod *pod, struct usage *usage)
{
	struct placement placement;

	usage_pod_takes(pod, &placement);
	for (size_t i = 0; i < placement.count; i++) {
		const struct take *take = &placement.takes[i];
		const struct offer *offer = &node->inventory.offers[take->offer];

		add_take(&usage->offers[take->offer], offer, take, pod->is_admitted);
		if (is_from_other_sharing(pod, take, offer))
			usage->has_unguarded_card = usage->was_reconfigured = true;
	}
	if (pod->has_other_tools_share || dra_devices_miss_pod(node, pod))
		usage->has_unguarded_card = usage->bypasses_plugin = true;
	if (node->inventory.is_dedicated && pod->holder == NULL &&
	    pod->request.gpu_request_count > 0 && !request_is_fraction(&pod->request))
		usage->has_unguarded_card = true;
}

/* A size or a mode that is unknown counts as the worst. */
static void add_tenant(struct card *card, const struct request *request, int64_t mib,
		       enum mode mode)
{
	const char *namespace = request->namespace;

	card->booked_mib += mib > 0 ? mib : card->usable_mib;
	card->modes |= mode != MODE_NONE ? mode : MODE_TIME_SLICING | MODE_MPS;
	card->capped_count += request->is_capped;
	card->namespace = card->tenant_count++ == 0 || text_equal(card->namespace, namespace)
				  ? namespace
				  : NULL;
}

static void add_fractions(const struct node *node, const struct pod *pod, struct usage *usage)
{
	for (size_t i = 0; i < pod->grant.count; i++) {
		const struct booking *booking = &pod->grant.bookings[i];

		if (!booking->is_card)
			continue;
		if (text_equal(booking->device, EVERY_CARD)) {
			for (size_t j = 0; j < usage->card_count; j++)
				add_tenant(&usage->cards[j], &pod->request, booking->mib,
					   booking->mode);
			continue;
		}

		const struct card *card = usage_card(usage, booking->device);

		if (card != NULL)
			add_tenant(&usage->cards[card - usage->cards], &pod->request, booking->mib,
				   booking->mode);
		else if (pod->grant.is_ours && pod_is_charged(pod) && !node->inventory.is_dedicated)
			usage->has_unguarded_card = true;
	}
}

static void add_card(const struct node *node, struct usage *usage, struct card card)
{
	card.usable_mib = usable_mib(card.size_mib, node_settings(node));
	*ARRAY_PUSH(usage->cards, usage->card_count) = card;
}

static void add_held_card(const struct node *node, const struct pod *pod, struct usage *usage)
{
	const struct holder *holder = pod->holder;
	struct card card = {
		.id = holder->uuid[0] != '\0' ? holder->uuid : pod->name,
		.holder = pod,
		.state = holder->is_ready ? CARD_OPEN : CARD_OPENING,
		.size_mib = card_checks_size_mib(node, holder),
	};

	if (holder->is_marker)
		return;
	/* A broken holder keeps those who wait for it until it is closed, and they are told why. */
	if (holder->is_closing || pod->is_terminating)
		card.state = CARD_CLOSED;

	/* The kubelet can hand a card on before we hear that its last holder is gone. */
	const struct card *same = usage_card(usage, card.id);

	if (same == NULL && usage->card_count < CARDS_MAX)
		add_card(node, usage, card);
	else if (same != NULL && card.state < same->state) {
		usage->cards[same - usage->cards].holder = pod;
		usage->cards[same - usage->cards].state = card.state;
	}
}

static void add_host(struct usage *usage, struct host host)
{
	usage->host.cpu_milli += host.cpu_milli;
	usage->host.memory_mib += host.memory_mib;
	usage->pod_count++;
}

void usage_tally(const struct node *node, pod_filter *counts, const void *context,
		 struct usage *out)
{
	const struct inventory *inventory = &node->inventory;
	const struct pod *pod;

	*out = (struct usage){
		.offers = xcalloc(inventory->offer_count, sizeof(struct offer_use)),
		.offer_count = inventory->offer_count,
	};
	for (size_t i = 0; i < inventory->card_count; i++)
		add_card(node, out,
			 (struct card){ .id = inventory->cards[i].uuid,
					.size_mib = inventory->cards[i].size_mib });
	DL_FOREACH(node->pods, pod) {
		if (pod->holder != NULL && !inventory->is_dedicated && counts(pod, context))
			add_held_card(node, pod, out);
	}
	DL_FOREACH(node->pods, pod) {
		if (!counts(pod, context))
			continue;
		add_host(out, pod->request.host);
		out->memory_rounding_bytes += pod->request.memory_rounding_bytes;
		add_resources(node, pod, out);
		add_fractions(node, pod, out);
	}
	dra_devices_tally(node, counts, context, out);
}

/* With room for that many more. */
static void *copy_array(const void *items, size_t count, size_t more, size_t size)
{
	if (count == 0)
		return more > 0 ? xreallocarray(NULL, more, size) : NULL;
	return memcpy(xreallocarray(NULL, count + more, size), items, count * size);
}

static struct card *add_new_card(const struct node *node, struct usage *usage)
{
	const struct inventory *inventory = &node->inventory;
	struct offer_use *whole =
		&usage->offers[inventory_offer(inventory, RESOURCE_GPU) - inventory->offers];
	struct card *card = &usage->cards[usage->card_count++];

	*card = (struct card){ .state = CARD_OPENING, .size_mib = inventory->card_mib };
	card->usable_mib = usable_mib(card->size_mib, node_settings(node));
	whole->units++;
	whole->booked_mib += inventory->offers[whole - usage->offers].usable_mib;
	add_host(usage, (struct host){ HOLDER_CPU_MILLI, HOLDER_MEMORY_MIB });
	return card;
}

void usage_with(const struct node *node, const struct usage *usage, const struct request *request,
		const struct placement *placement, struct usage *out)
{
	const struct device_pool *pool = node->inventory.device_pool;

	*out = *usage;
	out->offers = copy_array(usage->offers, usage->offer_count, 0, sizeof(struct offer_use));
	out->cards =
		copy_array(usage->cards, usage->card_count, placement->count, sizeof(struct card));
	out->devices = copy_array(usage->devices, pool != NULL ? pool->card_count : 0, 0,
				  sizeof(struct device_use));
	for (size_t i = 0; i < usage->offer_count; i++) {
		struct offer_use *use = &out->offers[i];

		use->entries = NULL;
		use->entry_count = 0;
		for (size_t j = 0; j < usage->offers[i].entry_count; j++)
			add_entry(use, usage->offers[i].entries[j]);
	}
	add_host(out, request->host);
	for (size_t i = 0; i < placement->count; i++) {
		const struct take *take = &placement->takes[i];

		if (take->card == NO_CARD)
			add_take(&out->offers[take->offer], &node->inventory.offers[take->offer],
				 take, false);
		else
			add_tenant(take->card == NEW_CARD ? add_new_card(node, out)
							  : &out->cards[take->card],
				   request, take->mib, take->mode);
	}
	if (pool != NULL)
		dra_devices_add(node, placement, out);
}

void usage_free(struct usage *usage)
{
	for (size_t i = 0; i < usage->offer_count; i++)
		free(usage->offers[i].entries);
	free(usage->offers);
	free(usage->cards);
	free(usage->devices);
	*usage = (struct usage){ 0 };
}
