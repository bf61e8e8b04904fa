/*
 * Before the Binding of a pod whose claims our scheduler has allocated, each is checked
 * (claim_check.h), since there may be no webhook. One that clashes is released, and the schedulers
 * are reminded of the other claim (device_holds.h).
 */
#ifndef EXTENDER_CONTROL_OWN_CLAIMS_H
#define EXTENDER_CONTROL_OWN_CLAIMS_H

#include "extender/control/control.h"

/* Without the lock. */
int own_claims_secure(struct control *control, struct kube *kube, const struct kube_pod *pod,
		      struct error *err);

#endif
