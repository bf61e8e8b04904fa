/*
 * Looks after the ResourceClaims of pods that are not running: deletes one that is allocated to a
 * pod that is gone or unbound, and makes one that is not allocated for a pod that waits, since an
 * autoscaler passes over a pod whose claim is missing.
 */
#ifndef EXTENDER_CONTROL_CLAIMS_H
#define EXTENDER_CONTROL_CLAIMS_H

#include "extender/control/controller.h"

extern const struct controller_type claims_controller;

/*
 * After a call that may have left the pod with no claim. If a ResourceQuota is the cause, the pod
 * is refused for a while, and so nobody is evicted for it. Then it is tried again.
 */
void claims_note_failure(struct controller *self, struct pod *pod, const struct kube_reply *reply);

#endif
