/*
 * The check of several claims at once (claim_check.h):
 *
 * 1. Hold their devices (device_holds.h), so that no further allocation of them is admitted.
 * 2. List all claims, and touch those that another scheduler may be allocating. A write that was
 *    admitted before the hold has then either landed, or will conflict.
 * 3. See whether another claim has one of the devices.
 */
#ifndef EXTENDER_CONTROL_CLAIM_BATCH_H
#define EXTENDER_CONTROL_CLAIM_BATCH_H

#include "cluster/allocations.h"
#include "extender/control/claim_check.h"

/* A check's place in the queue, and then in a batch. */
struct claim_turn {
	struct claim_check *check;
	struct allocations own;
	json_t *holds; /* that were made for it */
	bool is_done;
	int rc;
	struct claim_turn *prev, *next;
};

/* Without the lock. No claim may come twice. */
void claim_batch_run(struct state *state, struct kube *kube, struct claim_turn *turns);

#endif
