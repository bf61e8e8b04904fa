/* Whom to evict so that a pod fits: the lowest priorities first, then the fewest pods. */
#ifndef SCORING_WAITING_VICTIMS_H
#define SCORING_WAITING_VICTIMS_H

#include "scoring/ledger/fleet.h"

/* A disruption budget, with the UIDs of the pods that it covers. */
struct budget {
	int64_t allowed;
	char **uids; /* sorted */
	size_t uid_count;
};

struct hunt {
	const struct fleet *fleet;
	const struct pod *preemptor;
	const struct budget *budgets;
	size_t budget_count;
	bool may_evict; /* if not, only pods that are leaving anyway make room */
	/* The scheduler's own victims on the node, who leave whatever slicefit says. */
	const char *const *given_uids;
	size_t given_count;
};

struct victims {
	struct node *node;
	struct pod **pods; /* besides the given ones; none if enough are leaving already */
	size_t count;
	struct grant grant; /* what the preemptor would have */
};

/* False, with nothing to free, if no eviction on the node makes the pod fit. */
bool victims_on_node(const struct hunt *hunt, struct node *node, struct victims *out);
bool victims_on_best_node(const struct hunt *hunt, const uint32_t *slots, size_t count,
			  struct victims *out);
void victims_free(struct victims *victims);

#endif
