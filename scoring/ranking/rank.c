#include "scoring/ranking/rank.h"

#include <math.h>

#include "scoring/ledger/place.h"
#include "scoring/ranking/assessor.h"
#include "scoring/ranking/prices.h"

/* Demand remembers about a pod for each card, and is priced so many times while it turns over. */
#define DEMAND_PODS_MIN 256
#define PRICINGS_PER_TURNOVER 12

struct ranker {
	struct assessor assessor;
	struct demand demand;
	uint64_t priced_layout_revision;
	uint64_t stale_at_arrivals;
	int64_t quota_left_mib; /* for the pod in hand */
};

struct finisher {
	size_t index;
	uint32_t slot;
	float cost;
};

/* The best nodes of one strategy, in order. */
struct podium {
	struct finisher finishers[SCORE_WINNER];
	size_t count;
};

static void count_pod(void *context, const struct pod *pod)
{
	struct ranker *ranker = context;

	if (pod->holder == NULL)
		demand_count(&ranker->demand, ranker->assessor.fleet->policy, &pod->request);
}

struct ranker *ranker_new(struct fleet *fleet)
{
	struct ranker *ranker = xcalloc(1, sizeof(*ranker));

	ranker->assessor.fleet = fleet;
	for (const struct pod *pod = fleet->pods; pod != NULL; pod = pod->hh.next)
		count_pod(ranker, pod);
	fleet->on_new_pod = count_pod;
	fleet->context = ranker;
	return ranker;
}

void ranker_free(struct ranker *ranker)
{
	if (ranker == NULL)
		return;
	ranker->assessor.fleet->on_new_pod = NULL;
	assessor_free(&ranker->assessor);
	demand_free(&ranker->demand);
	free(ranker);
}

/* Early on, prices are set each time that the pods seen have doubled. */
static void renew_market(struct ranker *ranker, const struct fleet *fleet)
{
	struct market *market = market_new(fleet, &ranker->demand);
	double remembered = fmax(DEMAND_PODS_MIN, market->cards);
	uint64_t interval = (uint64_t)(remembered / PRICINGS_PER_TURNOVER);
	uint64_t arrivals = ranker->demand.arrivals;

	prices_set(market, fleet);
	assessor_set_market(&ranker->assessor, market);
	demand_fade(&ranker->demand, remembered);
	ranker->stale_at_arrivals = arrivals + MAX(1, MIN(arrivals, interval));
	ranker->priced_layout_revision = fleet->layout_revision;
}

static void begin(struct ranker *ranker, const struct pod *pod)
{
	const struct fleet *fleet = ranker->assessor.fleet;

	if (ranker->demand.arrivals >= ranker->stale_at_arrivals ||
	    ranker->priced_layout_revision != fleet->layout_revision)
		renew_market(ranker, fleet);
	ranker->quota_left_mib = place_quota_left_mib(fleet, pod);
	assessor_begin(&ranker->assessor, pod);
}

static enum reason verdict_within_quota(const struct ranker *ranker, uint32_t slot)
{
	const struct assessor *assessor = &ranker->assessor;
	const struct memo_cell *cell = &assessor->cells[slot];

	/* More than a cell can hold. */
	if (cell->total_mib == INT32_MAX)
		return place_try(assessor->fleet, assessor->pod, assessor->fleet->nodes[slot],
				 NULL);
	return place_within_quota(cell->verdict, cell->total_mib, ranker->quota_left_mib);
}

void rank_judge(struct ranker *ranker, const struct pod *pod, const uint32_t *slots, size_t count,
		uint8_t *verdicts)
{
	begin(ranker, pod);

	const uint64_t *revisions = ranker->assessor.fleet->node_revisions;
	const struct memo_cell *cells = ranker->assessor.cells;
	bool has_quota = ranker->quota_left_mib != QUOTA_UNLIMITED;
	enum reason unknown = request_wants_gpu(&pod->request) ? REASON_UNKNOWN_NODE : FITS;

	if (pod->request.fault != NULL)
		unknown = REASON_BAD_REQUEST;
	for (size_t i = 0; i < count; i++) {
		uint32_t slot = slots[i];

		if (slot == NO_SLOT) {
			verdicts[i] = (uint8_t)unknown;
			continue;
		}
		if (cells[slot].revision != revisions[slot])
			assessor_update(&ranker->assessor, slot, false);
		verdicts[i] = has_quota ? (uint8_t)verdict_within_quota(ranker, slot)
					: cells[slot].verdict;
	}
}

static bool is_ahead(struct finisher a, struct finisher b)
{
	return a.cost < b.cost || (a.cost == b.cost && a.slot < b.slot);
}

static void podium_add(struct podium *podium, struct finisher finisher)
{
	size_t at = podium->count;

	if (at < SCORE_WINNER)
		podium->count++;
	else if (!is_ahead(finisher, podium->finishers[--at]))
		return;
	for (; at > 0 && is_ahead(finisher, podium->finishers[at - 1]); at--)
		podium->finishers[at] = podium->finishers[at - 1];
	podium->finishers[at] = finisher;
}

/* Where pools differ in strategy, each puts up its best node. The top-level one decides. */
static struct podium choose_podium(struct assessor *assessor,
				   const struct podium podiums[static STRATEGY_COUNT])
{
	enum strategy overall = assessor->fleet->policy->other_nodes.settings.strategy;
	const struct podium *chosen = podiums;

	for (const struct podium *rival = podiums + 1; rival < podiums + STRATEGY_COUNT; rival++) {
		if (rival->count > 0 &&
		    (chosen->count == 0 ||
		     assessor_cost_by(assessor, rival->finishers[0].slot, overall) <
			     assessor_cost_by(assessor, chosen->finishers[0].slot, overall)))
			chosen = rival;
	}
	return *chosen;
}

static struct podium race(struct ranker *ranker, const struct pod *pod, const uint32_t *slots,
			  size_t count, enum reason verdict)
{
	begin(ranker, pod);

	const uint64_t *revisions = ranker->assessor.fleet->node_revisions;
	const struct memo_cell *cells = ranker->assessor.cells;
	bool has_quota = ranker->quota_left_mib != QUOTA_UNLIMITED;
	struct podium podiums[STRATEGY_COUNT] = { 0 };

	for (size_t i = 0; i < count; i++) {
		uint32_t slot = slots[i];

		if (slot == NO_SLOT)
			continue;

		const struct memo_cell *cell = &cells[slot];

		if (cell->revision != revisions[slot] || isnan(cell->cost))
			assessor_update(&ranker->assessor, slot, true);
		if ((has_quota ? verdict_within_quota(ranker, slot) : cell->verdict) == verdict)
			podium_add(&podiums[cell->strategy],
				   (struct finisher){ i, slot, cell->cost });
	}
	return choose_podium(&ranker->assessor, podiums);
}

size_t rank_best(struct ranker *ranker, const struct pod *pod, const uint32_t *slots, size_t count,
		 enum reason verdict)
{
	struct podium podium = race(ranker, pod, slots, count, verdict);

	return podium.count > 0 ? podium.finishers[0].index : count;
}

size_t rank_score(struct ranker *ranker, const struct pod *pod, const uint32_t *slots, size_t count,
		  uint8_t *scores)
{
	struct podium podium = race(ranker, pod, slots, count, FITS);

	for (size_t i = 0; i < count; i++)
		scores[i] = 0;
	for (size_t place = 0; place < podium.count; place++)
		scores[podium.finishers[place].index] = (uint8_t)(SCORE_WINNER - place);
	return podium.count > 0 ? podium.finishers[0].index : count;
}
