#include "scoring/opening.h"

#include "common/text.h"
#include "scoring/fractions.h"
#include "scoring/place.h"

#define BACK_OFF_FIRST_MS 5000
#define BACK_OFF_DOUBLINGS_MAX 6

/* The scheduler has evicted pods to free these GPUs, and a holder goes around the scheduler. */
static int64_t nominated_cards(const struct fleet *fleet, const struct node *node)
{
	const struct pod *pod;
	int64_t cards = 0;

	DL_FOREACH(fleet->waiting, pod) {
		struct peak peak = { 0 };

		if (!text_equal(pod->nominated_node, node->facts.name))
			continue;
		for (size_t i = 0; i < pod->request.claim_count; i++) {
			const struct claim *claim = &pod->request.claims[i];

			if (text_equal(claim->resource, RESOURCE_GPU))
				peak_add(&peak, claim->role, claim->units);
		}
		cards += peak.highest;
	}
	return cards;
}

static bool has_host_room(const struct node *node, const struct usage *usage, struct host tenant,
			  int64_t holder_count)
{
	struct usage with_holders = *usage;

	with_holders.pod_count += holder_count;
	tenant.cpu_milli += holder_count * HOLDER_CPU_MILLI;
	tenant.memory_mib += holder_count * HOLDER_MEMORY_MIB;
	return node_has_host_room(node, &with_holders, tenant);
}

struct choice {
	struct opening opening;
	int64_t card_mib;
	int64_t openable_cards;
};

static bool weigh(const struct fleet *fleet, const struct pod *pod, struct node *node,
		  struct choice *out)
{
	struct placement placement;
	struct view view;

	view_open(&view, node, pod);

	enum reason reason = fit(node, view.usage, fleet_ask(fleet, &pod->request), &placement);

	reason = place_within_quota(reason, placement_total_mib(&placement),
				    place_quota_left_mib(fleet, pod));
	*out = (struct choice){ .opening.node = node, .card_mib = node->inventory.card_mib };
	for (size_t i = 0; i < placement.count; i++)
		out->opening.new_cards += placement.takes[i].card == NEW_CARD;
	out->openable_cards = fractions_openable_cards(node, view.usage);

	bool is_possible =
		(reason == REASON_CARD_OPENING ||
		 (reason == REASON_CARD_NEEDED && node->opens_again_at_ms == 0)) &&
		has_host_room(node, view.usage, pod->request.host, (int64_t)out->opening.new_cards);

	view_close(&view);
	return is_possible;
}

/* The fewest new cards, then the smallest, on the node that is most broken into already. */
static bool is_better(const struct choice *a, const struct choice *b)
{
	if (a->opening.new_cards != b->opening.new_cards)
		return a->opening.new_cards < b->opening.new_cards;
	if (a->card_mib != b->card_mib)
		return a->card_mib < b->card_mib;
	if (node_settings(a->opening.node)->strategy == STRATEGY_SPREAD)
		return a->openable_cards > b->openable_cards;
	return a->openable_cards < b->openable_cards;
}

struct opening opening_choose(const struct fleet *fleet, const struct pod *pod,
			      const uint32_t *slots, size_t count)
{
	struct choice best = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct node *node = fleet->nodes[slots[i]];
		struct choice choice;

		if (!weigh(fleet, pod, node, &choice) ||
		    (best.opening.node != NULL && !is_better(&choice, &best)))
			continue;

		int64_t new_cards = (int64_t)choice.opening.new_cards;

		if (new_cards == 0 ||
		    new_cards + nominated_cards(fleet, node) <= choice.openable_cards)
			best = choice;
	}
	return best.opening;
}

struct pod *opening_plan_holder(struct fleet *fleet, struct node *node, const char *namespace,
				const char *name)
{
	struct claim card = { .resource = RESOURCE_GPU, .units = 1 };
	struct pod holder = {
		.uid = xstrdup(name),
		.name = xstrdup(name),
		.resource_version = xstrdup(""),
		.scheduler_name = xstrdup(""),
		.node_name = xstrdup(node->facts.name),
		.priority = INT32_MAX,
		.request = { .host = { HOLDER_CPU_MILLI, HOLDER_MEMORY_MIB },
			     .claims = xmemdup(&card, sizeof(card)),
			     .claim_count = 1 },
		.holder = xmemdup(&(struct holder){ .is_planned = true }, sizeof(struct holder)),
	};

	TEXT_SET(holder.request.namespace, namespace);
	return fleet_put_pod(fleet, xmemdup(&holder, sizeof(holder)));
}

void opening_back_off(struct node *node, int64_t now_ms)
{
	/* Holders that fail together count once. */
	if (node->opens_again_at_ms != 0)
		return;
	node->opens_again_at_ms = now_ms + ((int64_t)BACK_OFF_FIRST_MS << node->holder_failures);
	node->holder_failures = MIN(node->holder_failures + 1, BACK_OFF_DOUBLINGS_MAX);
}

enum card_state opening_progress(const struct pod *pod)
{
	const struct usage *usage = node_usage(pod->node);
	enum card_state least = CARD_OPEN;

	for (size_t i = 0; i < pod->grant.count; i++) {
		const struct card *card = usage_card(usage, pod->grant.bookings[i].device);

		least = MAX(least, card != NULL ? card->state : CARD_CLOSED);
	}
	return least;
}

bool opening_is_orphan(struct pod *pod)
{
	return pod->state == POD_BOUND && pod->grant.has_holder && pod->node->is_present &&
	       !pod->node->inventory.is_dedicated && opening_progress(pod) == CARD_CLOSED;
}

bool opening_has_tenants(const struct pod *holder)
{
	const struct pod *pod;

	DL_FOREACH(holder->node->pods, pod) {
		if (grant_uses_card(&pod->grant, holder->holder->uuid) ||
		    grant_uses_card(&pod->grant, holder->name))
			return true;
	}
	return false;
}
