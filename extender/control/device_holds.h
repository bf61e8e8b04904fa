/*
 * What keeps every scheduler off a device that it may take to be free.
 *
 * A hold is an annotation on the chart's LimitRange. The chart's admission policy reads it, and
 * refuses to allocate the devices in it. It lasts until every scheduler should have heard of the
 * device's claim, or until the device is free.
 *
 * A scheduler keeps a set of the devices in use, and no count. So when one of two claims lets go of
 * a device, it forgets the other. A reminder is a claim of slicefit's, allocated after that, which
 * puts the device back in the set. It lasts, and the hold with it, while another claim has the
 * device.
 *
 * The controller ends both, and needs no state to do so. The calls are made without the lock.
 */
#ifndef EXTENDER_CONTROL_DEVICE_HOLDS_H
#define EXTENDER_CONTROL_DEVICE_HOLDS_H

#include "cluster/allocations.h"
#include "extender/control/controller.h"

extern const struct controller_type device_holds_controller;

/* Holds each device in use, and returns once that is enforced. A 404 says that nothing would. */
struct kube_reply device_holds_place(struct kube *kube, const char *namespace,
				     const struct allocations *allocations);
/* With the lock, after a hold or a reminder may have been made. */
void device_holds_follow_up(struct controller *self);

/* The reply has the reminder, which is yet to be allocated. */
struct kube_reply reminder_create(struct kube *kube, const char *namespace, const char *device);
struct kube_reply reminder_allocate(struct kube *kube, const json_t *reminder);

#endif
