/*
 * The calls that keep every scheduler off a device that it may take to be free. They are made
 * without the lock, and their objects go in that namespace.
 *
 * A hold (cluster/hold.h) lasts until every scheduler should have written what it chose before it
 * heard of the device's claim, or until the device is free.
 *
 * A scheduler keeps a set of the devices in use, and no count. So when one of two claims lets go of
 * a device, it forgets the other. A reminder is a claim of slicefit's, allocated after that, which
 * puts the device back in the set. It lasts, and the hold with it, while another claim has the
 * device.
 */
#ifndef EXTENDER_CONTROL_DEVICE_HOLDS_H
#define EXTENDER_CONTROL_DEVICE_HOLDS_H

#include "kubeclient/objects.h"

/* The bodies of these two replies are all the holds that there are. */
struct kube_reply device_holds_read(struct kube *kube, const char *namespace);
/* Returns once they are enforced. There must be at least one. */
struct kube_reply device_holds_place(struct kube *kube, const char *namespace, json_t *holds);
struct kube_reply device_holds_end(struct kube *kube, const char *namespace, json_t *holds);
/* An install by hand may have neither the LimitRange nor the right to it. */
bool device_holds_are_missing(const struct kube_reply *reply);

/* The reply has the reminder, which is yet to be allocated. */
struct kube_reply reminder_create(struct kube *kube, const char *namespace, const char *device);
struct kube_reply reminder_allocate(struct kube *kube, const json_t *reminder);

#endif
