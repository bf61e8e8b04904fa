/* What a placement costs, by each strategy. Lower is better; strategies do not compare. */
#ifndef SCORING_RANKING_SCORE_H
#define SCORING_RANKING_SCORE_H

#include "scoring/ranking/market.h"

/* A pod, and what fit() would give it of a node. */
struct move {
	const struct node *node;
	const struct usage *usage;
	struct ask ask;
	const struct placement *placement;
};

/* What the node's room is worth to the pods that are likely to come. */
float score_worth(const struct market *market, const struct node *node, const struct usage *usage);
/* The cost by least-stranded is the sum of these two. The worth is the node's before the move. */
float score_stranding(const struct market *market, const struct move *move, float worth);
float score_turn_cost(const struct market *market, const struct node *node);

/* How full the devices that it takes would be. CPU stands in for a pod with none. */
float score_fullness(const struct move *move);

#endif
