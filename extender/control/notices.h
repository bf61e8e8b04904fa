/*
 * Events for waiting pods, with what a refusal cannot say: live figures, and what exists. A pod is
 * told of one cause only once.
 */
#ifndef EXTENDER_CONTROL_NOTICES_H
#define EXTENDER_CONTROL_NOTICES_H

#include "extender/control/controller.h"

extern const struct controller_type notices_controller;

/* With the lock, for a pod that the scheduler has not seen. Pods ahead of it need `ahead_mib`. */
void notices_tell_of_quota(struct control *control, const struct pod *pod, int64_t ahead_mib);

#endif
