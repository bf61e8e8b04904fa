/* The scheduler never preempts for a pod that only an extender refuses, so slicefit does. */
#ifndef EXTENDER_CONTROL_PREEMPTION_H
#define EXTENDER_CONTROL_PREEMPTION_H

#include "extender/cluster/state.h"

/* After a refusal the scheduler may find victims of its own, on nodes that it did not offer. */
#define PREEMPT_DELAY_MS 500
#define PREEMPT_RETRY_MS 10000

/* With the lock. Keeps room for preemptors, and has victims sought for the next one that is due. */
void preemption_tend(struct state *state, int64_t now_ms);

#endif
