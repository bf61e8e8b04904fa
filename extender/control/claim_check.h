/*
 * Whether a claim may keep the devices that our scheduler has chosen for it. Another scheduler may
 * have chosen the same ones, and its pod will be bound, so ours must give way.
 *
 * Checks run one batch at a time (claim_batch.h), so that a burst of pods shares a few writes and
 * lists. Any replica may run them.
 */
#ifndef EXTENDER_CONTROL_CLAIM_CHECK_H
#define EXTENDER_CONTROL_CLAIM_CHECK_H

#include "extender/state/state.h"

struct claim_checker;

struct claim_check {
	const json_t *claim; /* with its allocation */
	bool is_written;     /* that allocation is stored already, and not just on its way */

	/* The result. */
	bool has_clash;
	json_t *same_devices; /* if given, it gets those that another claim has by the same name */
	struct error err;
};

struct claim_checker *claim_checker_new(struct state *state, struct kube *kube);
void claim_checker_free(struct claim_checker *checker);

/* These two are called without the lock. This one fails on a clash, or if it cannot tell. */
int claim_checker_run(struct claim_checker *checker, struct claim_check *check);
/* For the webhook. A failure refuses the write, so that two claims never have one device. */
int claim_checker_admit(struct claim_checker *checker, const json_t *claim, struct error *err);

#endif
