/* Verdicts on many nodes at once, and the winner among them. */
#ifndef SCORING_RANK_H
#define SCORING_RANK_H

#include "scoring/fleet.h"

#define SCORE_WINNER 10

struct ranker;

/* The fleet must outlive it. */
struct ranker *ranker_new(struct fleet *fleet);
void ranker_free(struct ranker *ranker);

/*
 * In both, the nodes are given by slot, NO_SLOT for one that is unknown. Holds and quotas count.
 * The pod need not be in the fleet.
 */

/* What place_try() would say of each node, as an enum reason. */
void rank_judge(struct ranker *ranker, const struct pod *pod, const uint32_t *slots, size_t count,
		uint8_t *verdicts);
/* Scores each node from 0 to 9, and one SCORE_WINNER. Returns its index, or count if none fits. */
size_t rank_score(struct ranker *ranker, const struct pod *pod, const uint32_t *slots, size_t count,
		  uint8_t *scores);

#endif
