/*
 * The schedulers that can be simulated, each choosing a node for one pod after another. The order
 * of the nodes is kept for each type of pod, so a choice looks only at those that have changed.
 */
#ifndef COMMANDS_SIMULATE_PICKER_H
#define COMMANDS_SIMULATE_PICKER_H

#include "commands/simulate/baselines.h"
#include "commands/simulate/fgd.h"
#include "common/random.h"
#include "scoring/ranking/rank.h"

/* slicefit's strategies keep their numbers. */
enum contender {
	CONTENDER_LEAST_ALLOCATED = STRATEGY_COUNT,
	CONTENDER_MOST_ALLOCATED,
	CONTENDER_TIGHTEST_CARD,
	CONTENDER_BEST_FIT,
	CONTENDER_FGD,
	CONTENDER_COUNT,
};

extern const struct word contender_words[];

struct picker {
	struct fleet *fleet;
	enum contender contender;
	bool sees_only_gpu_pods; /* the stock scheduler places the others */
	struct ranker *ranker;
	struct fgd *fgd; /* or NULL */
	struct random random;

	/* By slot. */
	struct amounts *totals;
	struct amounts *spare; /* the caller keeps the cards up to date */
	bool *is_open;         /* to one more pod */
	uint32_t *tie_places;  /* in the order that breaks ties */

	uint32_t *tie_order; /* slots */

	/* The last slot_count changes to nodes, in a ring. */
	uint32_t *changed_slots;
	uint64_t *changed_at; /* by slot: the count after its last change */
	uint64_t *freed_at;   /* the same, of those that gave it room */
	uint64_t change_count;

	struct node_order *orders;
	struct buffer key;
};

/* The strategy to put in the policy. Within a node, every baseline takes the tightest card. */
enum strategy contender_strategy(enum contender contender);

void picker_start(struct picker *picker, struct fleet *fleet, const struct workload *workload,
		  enum contender contender, uint64_t seed);
void picker_stop(struct picker *picker);
/* To be called when pods come to a node, or leave it. */
void picker_node_changed(struct picker *picker, struct node *node, bool is_freed);
/* The best node with room, else the best where a card could be opened, else NULL. */
struct node *picker_choose(struct picker *picker, const struct pod_type *type,
			   const struct pod *pod);

#endif
