/*
 * Works out a pod's verdict and cost on a node, and as seldom as it can: what the memo has stays
 * good until the node changes, and idle nodes that are alike are worked out once.
 */
#ifndef SCORING_RANKING_ASSESSOR_H
#define SCORING_RANKING_ASSESSOR_H

#include "scoring/ranking/memo.h"
#include "scoring/ranking/score.h"

#define TWINS_MAX 256

/* All that fit and cost depend on, for a node whose GPUs nobody uses. */
struct idle_state {
	const struct kind *kind; /* NULL if the node is not idle */
	struct host allocatable;
	struct host free;
	int64_t free_pod_slots;
};

/* What is known of a node, whatever the pod. */
struct standing {
	uint64_t revision; /* the node's; 0 if it holds for none */
	float worth;
	float turn_cost;
	struct idle_state idle;
	uint32_t twin; /* where idle nodes like this one leave their findings */
};

struct twin {
	uint64_t inquiry;
	struct idle_state idle;
	struct memo_cell cell; /* without the cost of a turn */
};

/* Start from { fleet }, and give it a market. */
struct assessor {
	struct fleet *fleet;
	struct market *market;
	uint64_t edition;           /* rises with each market */
	struct standing *standings; /* by slot */
	struct memo memo;
	struct twin twins[TWINS_MAX];

	/* The inquiry in hand. */
	uint64_t inquiry;
	const struct pod *pod;
	struct ask ask;
	struct memo_cell *cells; /* by slot; good where the revision is the node's */
};

/* Takes the market, which must be of the fleet's present layout. */
void assessor_set_market(struct assessor *assessor, struct market *market);
void assessor_free(struct assessor *assessor);

/* Starts an inquiry, which lasts while the fleet does not change. */
void assessor_begin(struct assessor *assessor, const struct pod *pod);
/* Fills in a node's cell. Within one inquiry, costs are wanted for all nodes or for none. */
void assessor_update(struct assessor *assessor, uint32_t slot, bool wants_cost);
/* The cost of a node by a strategy that need not be its pool's. */
float assessor_cost_by(struct assessor *assessor, uint32_t slot, enum strategy strategy);

#endif
