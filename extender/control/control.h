/* The controllers, with the clock, the fence and the queue of jobs that they share. */
#ifndef EXTENDER_CONTROL_CONTROL_H
#define EXTENDER_CONTROL_CONTROL_H

#include "extender/control/jobs.h"

/* The state's lock guards it. */
struct control {
	struct state *state;
	int64_t (*clock_us)(void);
	void (*pause)(void); /* between two controllers' slices; or NULL */
	struct fence *fence; /* it keeps the client, so that no job or bind can go round it */
	struct claim_checker *claim_checker;
	struct jobs jobs;
	int64_t notes_swept_ms;
	struct controller controllers[];
};

/* Becomes the state's control, and borrows the client. It starts no thread. */
struct control *control_new(struct state *state, struct kube *kube, int64_t (*clock_us)(void));
void control_free(struct control *control);

/* Without the lock. Tends the controllers that are due. True if one of them had to yield. */
bool control_tend(struct control *control);

/* The rest need the lock. */

/* The controller of that type, told the time and ready to be called. */
struct controller *control_enter(struct control *control, const struct controller_type *type);
void control_tell(struct control *control, enum pod_event event, struct pod *pod);
/* What this replica had only planned is now the next leader's to decide. */
void control_end_term(struct control *control);

#endif
