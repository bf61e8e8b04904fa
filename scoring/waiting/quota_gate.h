/*
 * An autoscaler knows nothing of quotas, but passes over a pod that has a scheduling gate. So a pod
 * that could bring a node, and has a quota, is admitted with a gate. This decides when that goes:
 *
 *  - once the quota has room for it on a new node, after the pods ahead that have no gate;
 *  - or once it could run on a node that exists, and none of those pods could.
 */
#ifndef SCORING_WAITING_QUOTA_GATE_H
#define SCORING_WAITING_QUOTA_GATE_H

#include "scoring/ledger/fleet.h"

/* A pod that has had room for this long is refused for a cause that only the scheduler sees. */
#define GATE_TURN_MS 30000
/* Both autoscalers give up on a node after this long. */
#define GATE_NEW_NODE_MS 900000

/* An unbound pod that has the gate, or that may be ahead of one that has. */
struct queued_pod {
	struct pod *pod;     /* retained */
	bool is_held;        /* false once its gate should go, whether or not it has */
	bool is_explained;   /* for the caller */
	int64_t ahead_mib;   /* of its quota, for the pods ahead of it */
	int64_t let_go_ms;   /* when it was found not to be held */
	int64_t has_room_ms; /* since when; or 0 */
	struct queued_class *class;
	uint64_t seen_in_review;
	UT_hash_handle hh;
	char uid[];
};

/* Start from { fleet }. */
struct quota_gate {
	const struct fleet *fleet;
	struct queued_pod *queue; /* by namespace, and then in their order; the rest follow by hh */
	struct queued_class *classes;
	bool is_sorted;
	uint64_t policy_revision;
	uint64_t reviews;
	int64_t now_ms;
	int effort_left;
};

/* For a pod with GPU requests, as admission leaves it. */
bool quota_gate_is_needed(const struct fleet *fleet, const struct pod *pod);
/* Brings the queue up to date. False if it has yet to look at everything, and wants another call.
 */
bool quota_gate_review(struct quota_gate *gate, int64_t now_ms);
void quota_gate_free(struct quota_gate *gate);

#endif
