#include "commands/status/audit.h"

#include "commands/status/cost.h"
#include "commands/status/dra_cards.h"
#include "common/text.h"
#include "scoring/ledger/fractions.h"
#include "scoring/ledger/replicas.h"

/* The node that is being audited. */
struct auditor {
	struct node_audit *audit;
	struct demand_summary *summary;
	uint64_t fragmented_offers;
	struct node *node;
	const struct inventory *inventory;
	const struct usage *usage;
};

bool node_is_down(const struct node *node)
{
	for (size_t i = 0; i < node->facts.taint_count; i++) {
		const char *key = node->facts.taints[i].key;

		if (text_equal(key, "node.kubernetes.io/not-ready") ||
		    text_equal(key, "node.kubernetes.io/unreachable"))
			return true;
	}
	return false;
}

static void strand(struct balance *balance, enum cause cause, int64_t mib)
{
	balance_move(&balance->free_mib, &balance->stranded_mib[cause], mib);
}

static struct offer_audit *add_part(const struct auditor *auditor, const struct offer *offer,
				    const char *mode)
{
	struct offer_audit *part = ARRAY_PUSH(auditor->audit->parts, auditor->audit->count);

	*part = (struct offer_audit){ offer, mode,
				      .model = offer != NULL ? offer->model
							     : auditor->inventory->model };
	return part;
}

static void close_part(struct balance *balance)
{
	balance_move(&balance->free_mib, &balance->unavailable_mib, balance->free_mib);
}

static const struct offer_demand *demand_for(const struct auditor *auditor,
					     const struct offer *offer)
{
	return demand_summary_for(auditor->summary, auditor->node->pool, offer);
}

bool node_is_away(const struct node *node)
{
	return node->facts.is_cordoned || node_is_down(node);
}

bool node_gives_devices(struct node *node)
{
	return !node_is_away(node) && !node_usage(node)->has_unguarded_card;
}

/* With the unhealthy ones. */
static int64_t installed_units(const struct offer *offer)
{
	return offer->units + offer->unhealthy_units;
}

static int64_t installed_devices(const struct offer *offer)
{
	return MAX(offer->devices,
		   (installed_units(offer) + offer->replicas - 1) / offer->replicas);
}

int64_t oversized_mib(const struct pod *pod, const struct offer *offer)
{
	const struct request *request = &pod->request;
	struct ask ask = { request, policy_namespace(pod->node->policy, request->namespace) };
	struct peak units = { 0 };

	for (size_t i = 0; i < request->gpu_request_count; i++) {
		const struct gpu_request *gpu_request = &request->gpu_requests[i];

		if (text_equal(gpu_request->resource, offer->resource))
			peak_add(&units, gpu_request->role, MIN(gpu_request->units, UNITS_MAX));
	}
	return units.highest * offer_spare_mib(offer, node_settings(pod->node), ask);
}

static void strand_oversized(const struct auditor *auditor, struct offer_audit *part)
{
	const struct pod *pod;

	DL_FOREACH(auditor->node->pods, pod) {
		if (pod_is_charged(pod) && pod->holder == NULL)
			balance_move(&part->balance.used_mib,
				     &part->balance.stranded_mib[CAUSE_OVERSIZED],
				     oversized_mib(pod, part->offer));
	}
}

/* The most that the node's host could still serve of an offer; -1 if no pod asks for it. */
static int64_t hosted_mib(const struct auditor *auditor, const struct offer *offer)
{
	const struct offer_demand *demand = demand_for(auditor, offer);

	if (!demand->has_any)
		return -1;
	return offer_demand_hosted_units(demand, auditor->node, auditor->usage) * demand->most_mib;
}

static void strand_unhosted(struct balance *balance, int64_t served_mib)
{
	if (served_mib >= 0)
		strand(balance, CAUSE_HOST, balance->free_mib - served_mib);
}

static void strand_replicas(const struct auditor *auditor, struct offer_audit *part,
			    const struct offer_use *use)
{
	const struct offer_demand *demand = demand_for(auditor, part->offer);
	int64_t gap_mib = offer_kind(part->offer)
				  ->largest_gap_mib((struct stock){ auditor->node, auditor->usage,
								    part->offer });

	if (use->units > 0 && gap_mib < MAX(1, demand->least_mib))
		strand(&part->balance, CAUSE_LEFTOVER, part->balance.free_mib);
	else if (offer_demand_hosted_units(demand, auditor->node, auditor->usage) <
		 part->units - use->units)
		strand_unhosted(&part->balance, hosted_mib(auditor, part->offer));
}

static int64_t overcommitted_devices(const struct auditor *auditor, const struct offer *offer,
				     const struct offer_use *use)
{
	int64_t extra_units = MAX(0, use->units - installed_units(offer));
	int64_t devices = installed_devices(offer);

	if (!offer_is_replica(offer))
		return MIN(devices, extra_units);
	if (!offer_kind(offer)->books_memory || offer->device_mib == 0)
		return extra_units > 0;
	return use->booked_mib >
	       devices * replicas_capacity_mib(offer, node_settings(auditor->node));
}

static void audit_resource(const struct auditor *auditor, const struct offer *offer)
{
	size_t index = (size_t)(offer - auditor->inventory->offers);
	const struct offer_use *use = &auditor->usage->offers[index];
	const struct offer *fractions =
		offer_is_whole(offer) ? inventory_cards(auditor->inventory) : NULL;
	int64_t installed = installed_devices(offer);
	int64_t held = offer_is_whole(offer) ? (int64_t)auditor->usage->card_count : 0;
	int64_t devices = MAX(0, installed - held);
	int64_t each_mib =
		offer->usable_mib * (offer_kind(offer)->books_memory ? 1 : offer->replicas);
	struct offer_audit *part = add_part(auditor, offer, offer_kind(offer)->name);
	struct balance *balance = &part->balance;

	part->units = MAX(0, offer->units - held);
	part->used_units = MAX(0, use->units - held);
	part->is_available = offer->withheld == FITS && node_gives_devices(auditor->node);
	/* Its units may be other cards than the labels name, or many replicas of one. */
	if (offer->is_unlabelled)
		return;
	*balance = balance_of(devices * offer->device_mib, devices * each_mib,
			      MAX(0, use->booked_mib - held * offer->usable_mib));
	balance->overcommitted_cards = overcommitted_devices(auditor, offer, use);
	balance_move(&balance->free_mib, &balance->unavailable_mib,
		     part->is_available ? (installed - offer->devices) * each_mib
					: balance->free_mib);

	/* A fleet with no GPU pod at all says nothing of what is wanted. */
	if (offer->is_slice && use->units == 0 && !demand_for(auditor, offer)->has_any &&
	    !demand_summary_is_empty(auditor->summary))
		strand(balance, CAUSE_UNWANTED, balance->free_mib);
	if (offer_kind(offer)->books_memory) {
		strand_replicas(auditor, part, use);
		return;
	}
	strand_oversized(auditor, part);
	strand_unhosted(balance, MAX(hosted_mib(auditor, offer),
				     fractions != NULL ? hosted_mib(auditor, fractions) : -1));
	if (auditor->fragmented_offers & offer_bit(index))
		strand(balance, CAUSE_FRAGMENTATION, balance->free_mib);
}

/* Cards can outlast their offer, as when GPU Fractioning stops. */
static const char *mode_of_cards(const struct inventory *inventory)
{
	const struct offer *offer = inventory_cards(inventory);

	return offer != NULL ? offer_kind(offer)->name : "fraction";
}

static void audit_cards(const struct auditor *auditor, const struct offer *offer)
{
	const struct offer_demand *demand =
		offer != NULL ? demand_for(auditor, offer) : &(struct offer_demand){ 0 };
	bool is_closed = offer == NULL || offer->withheld != FITS || node_is_away(auditor->node) ||
			 fractions_are_unguarded(auditor->node, auditor->usage);
	int64_t served_mib = is_closed ? -1 : hosted_mib(auditor, offer);
	struct offer_audit *part = add_part(auditor, offer, mode_of_cards(auditor->inventory));

	part->is_available = !is_closed;
	part->cards = xcalloc(auditor->usage->card_count, sizeof(struct balance));
	for (size_t i = 0; i < auditor->usage->card_count; i++) {
		const struct card *card = &auditor->usage->cards[i];
		struct balance *own = &part->cards[i];

		*own = balance_of(card->size_mib, card->usable_mib, card->booked_mib);
		own->overcommitted_cards =
			card->size_mib > 0 && card->booked_mib > card->usable_mib;
		if (is_closed || card->state == CARD_CLOSED)
			close_part(own);
		else if (card->tenant_count > 0 && own->free_mib < demand->least_mib)
			strand(own, CAUSE_LEFTOVER, own->free_mib);
		if (served_mib >= 0)
			strand_unhosted(own, served_mib - part->balance.free_mib);
		balance_add(&part->balance, own);
		part->units++;
		part->used_units += card->tenant_count > 0;
	}
}

/* The memory of the node's cards that its offers do not cover. */
static void audit_rest(const struct auditor *auditor)
{
	const struct inventory *inventory = auditor->inventory;
	int64_t slices_a_card = inventory->gpu != NULL ? inventory->gpu->memory_slices : 0;
	int64_t rest_mib = inventory->gpu_count * inventory->card_mib;
	int64_t uncut_slices = inventory->gpu_count * slices_a_card;
	bool is_cut = false;

	for (size_t i = 0; i < auditor->audit->count; i++) {
		const struct offer_audit *part = &auditor->audit->parts[i];
		const struct offer *offer = part->offer;

		rest_mib -= part->balance.capacity_mib;
		if (offer == NULL || part->cards != NULL)
			continue;
		if (offer->device_mib == 0 || offer->memory_share.parts == 0 ||
		    offer->is_unlabelled)
			return;
		is_cut |= offer->is_slice;
		uncut_slices -=
			installed_devices(offer) * share_of(offer->memory_share, slices_a_card);
	}
	if (rest_mib <= 0)
		return;

	struct balance *balance =
		&add_part(auditor, NULL, word_name(mode_words, is_cut ? MODE_MIG : MODE_WHOLE))
			 ->balance;

	*balance = balance_of(rest_mib, rest_mib, 0);
	if (is_cut && slices_a_card > 0 && !inventory->has_stopped_resource) {
		strand(balance, CAUSE_LAYOUT, uncut_slices * inventory->card_mib / slices_a_card);
		balance_move(&balance->free_mib, &balance->reserved_mib, balance->free_mib);
	}
	close_part(balance);
}

/* A node's DRA devices overlap, so they are one part, which counts cards. */
static void audit_device_pool(const struct auditor *auditor)
{
	const struct inventory *inventory = auditor->inventory;
	const struct offer *smallest = inventory->offers;
	struct offer_audit *part = add_part(auditor, smallest, offer_kind(smallest)->name);

	part->is_available = node_gives_devices(auditor->node);
	for (size_t card = 0; card < inventory->device_pool->card_count; card++) {
		struct balance balance = dra_card_balance(auditor->node, card);

		balance_add(&part->balance, &balance);
		part->units++;
		part->used_units += auditor->usage->devices[card].allocated != 0;
	}
}

/* What a closed node advertises may be stale, so it counts as its cards and no more. */
static void audit_closed(const struct auditor *auditor)
{
	int64_t capacity_mib = auditor->inventory->gpu_count * auditor->inventory->card_mib;
	int64_t booked_mib = 0;
	const struct pod *pod;

	DL_FOREACH(auditor->node->pods, pod)
		booked_mib += pod_is_charged(pod) ? usage_pod_mib(pod) : 0;

	const char *mode = auditor->inventory->is_dedicated ? mode_of_cards(auditor->inventory)
							    : word_name(mode_words, MODE_MIG);
	struct balance *balance = &add_part(auditor, NULL, mode)->balance;

	*balance = balance_of(capacity_mib, capacity_mib, booked_mib);
	close_part(balance);
}

static void audit_open(const struct auditor *auditor)
{
	const struct inventory *inventory = auditor->inventory;
	const struct offer *cards = inventory_cards(inventory);

	for (size_t i = 0; !inventory->is_dedicated && i < inventory->offer_count; i++) {
		const struct offer *offer = &inventory->offers[i];

		if (offer != cards && offer->withheld != REASON_PHANTOM)
			audit_resource(auditor, offer);
	}
	if (auditor->usage->card_count > 0)
		audit_cards(auditor, cards);
	audit_rest(auditor);
}

struct node_audit audit_node(struct node *node, struct demand_summary *summary,
			     uint64_t fragmented_offers)
{
	struct node_audit audit = { 0 };
	struct auditor auditor = { &audit, summary,          fragmented_offers,
				   node,   &node->inventory, node_usage(node) };

	if (node->inventory.withheld != FITS)
		audit_closed(&auditor);
	else if (node->inventory.device_pool != NULL && node->inventory.offer_count > 0)
		audit_device_pool(&auditor);
	else
		audit_open(&auditor);
	for (size_t i = 0; i < audit.count; i++) {
		struct offer_audit *part = &audit.parts[i];

		for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
			part->balance.stranded_cost[cause] =
				node->pool->hourly_cost *
				memory_in_gpus(node, part->offer,
					       part->balance.stranded_mib[cause]);
		balance_add(&audit.balance, &part->balance);
	}
	return audit;
}

void node_audit_free(struct node_audit *audit)
{
	for (size_t i = 0; i < audit->count; i++)
		free(audit->parts[i].cards);
	free(audit->parts);
}
