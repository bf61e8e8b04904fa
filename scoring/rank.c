#include "scoring/rank.h"

#include "scoring/place.h"
#include "scoring/score.h"

struct ranker {
	struct fleet *fleet;
};

struct ranker *ranker_new(struct fleet *fleet)
{
	return xmemdup(&(struct ranker){ fleet }, sizeof(struct ranker));
}

void ranker_free(struct ranker *ranker)
{
	free(ranker);
}

void rank_judge(struct ranker *ranker, const struct pod *pod, const uint32_t *slots, size_t count,
		uint8_t *verdicts)
{
	enum reason unknown = request_wants_gpu(&pod->request) ? REASON_UNKNOWN_NODE : FITS;

	if (pod->request.fault != NULL)
		unknown = REASON_BAD_REQUEST;
	for (size_t i = 0; i < count; i++)
		verdicts[i] = (uint8_t)(slots[i] == NO_SLOT
						? unknown
						: place_try(ranker->fleet, pod,
							    ranker->fleet->nodes[slots[i]], NULL));
}

size_t rank_score(struct ranker *ranker, const struct pod *pod, const uint32_t *slots, size_t count,
		  uint8_t *scores)
{
	struct fleet *fleet = ranker->fleet;
	int64_t quota_left_mib = place_quota_left_mib(fleet, pod);
	size_t winner = count;
	double least = 0;

	for (size_t i = 0; i < count; i++) {
		struct placement placement;
		struct view view;

		scores[i] = 0;
		if (slots[i] == NO_SLOT)
			continue;

		struct node *node = fleet->nodes[slots[i]];

		view_open(&view, node, pod);

		enum reason reason =
			fit(node, view.usage, fleet_ask(fleet, &pod->request), &placement);

		if (place_within_quota(reason, placement_total_mib(&placement), quota_left_mib) ==
		    FITS) {
			double cost = score_cost(node_settings(node)->strategy, node, view.usage,
						 &pod->request, &placement);

			if (winner == count || cost < least ||
			    (cost == least && slots[i] < slots[winner])) {
				winner = i;
				least = cost;
			}
		}
		view_close(&view);
	}
	if (winner < count)
		scores[winner] = SCORE_WINNER;
	return winner;
}
