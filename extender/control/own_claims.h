/*
 * The check before a Binding, for a pod whose claims our scheduler has just allocated. Another
 * scheduler may have chosen the same devices, and its pod will be bound, so ours must give way.
 *
 * 1. Hold the devices (device_holds.h), so that no further allocation of them is admitted.
 * 2. Touch each claim that is being allocated. A write that was admitted before the hold has then
 *    either landed, or will conflict.
 * 3. If another claim has one of the devices, release ours, and remind the schedulers of the other.
 */
#ifndef EXTENDER_CONTROL_OWN_CLAIMS_H
#define EXTENDER_CONTROL_OWN_CLAIMS_H

#include "kubeclient/objects.h"

/* Without the lock. Holds and reminders go in that namespace. */
int own_claims_secure(struct kube *kube, const char *namespace, const struct kube_pod *pod,
		      const char *node, struct error *err);

#endif
