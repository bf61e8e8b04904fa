/* A node in the ledger: what it says, what it offers, and the pods on it. */
#ifndef SCORING_LEDGER_NODE_H
#define SCORING_LEDGER_NODE_H

#include "scoring/ledger/card_checks.h"
#include "scoring/ledger/usage.h"

struct node {
	struct node_facts facts;
	bool is_present; /* false while only its pods are known; it then has no facts but a name */
	const struct policy *policy;
	const struct pool *pool;
	struct inventory inventory;
	bool has_unadvertised_gpus; /* it has GPUs, and no GPU resource */
	struct pod *pods;           /* charged and RESERVED */
	size_t reservation_count;
	size_t holder_count;
	size_t gpu_pod_count;   /* of its pods, those whose request wants a GPU */
	size_t repelling_count; /* of its pods, those with required anti-affinity */
	uint32_t slot;
	bool is_copy; /* in a what-if */

	struct dra_object *slices;
	struct dra_object *claims;       /* those that have devices of it */
	struct device_pool *device_pool; /* of the slices; NULL without any */
	bool needs_dra_label; /* its devices are given out only once it is closed to others */

	/* Revisions of the fleet. */
	uint64_t added_revision;
	uint64_t seen_revision;
	uint64_t freed_revision; /* when a GPU pod last ended here */
	struct node *prev_changed, *next_changed;

	struct card_checks checks;
	/* After a holder fails, no card is opened here for a while. */
	unsigned holder_failures;
	int64_t opens_again_at_ms; /* 0 if cards may be opened */

	bool allows_recut; /* read it through recut_is_allowed() */
	bool is_recut_judged;

	struct usage usage; /* read it through node_usage() */
	bool is_usage_current;
	struct usage reserved_usage; /* the last answer of node_usage_for() that was not `usage` */
};

/* Finds its pool and its offers, from its facts. */
void node_read(struct node *node, const struct policy *policy);
void node_attach(struct node *node, struct pod *pod);
void node_detach(struct node *node, struct pod *pod);
/* Of a node that was just copied: its pods and its usages are the original's. */
void node_forget_pods(struct node *node);
void node_free_usages(struct node *node);

const struct settings *node_settings(const struct node *node);
/* What its charged pods use. */
const struct usage *node_usage(struct node *node);
/* The same, with the reservations that the viewer heeds. It holds until the node is asked again. */
const struct usage *node_usage_for(struct node *node, const struct pod *viewer, enum heed heed);
bool node_has_leaving_pods(const struct node *node);
/* Whether its taint keeps off a new pod, to which admission gives the pool's tolerations too. */
bool node_taint_repels(const struct node *node, const struct taint *taint,
		       const struct node_constraints *constraints);

#endif
