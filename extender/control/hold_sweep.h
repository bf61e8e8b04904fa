/*
 * Ends the holds and reminders (device_holds.h) that are needed no more. Each sweep reads them from
 * the cluster, so it does not matter which replica made them.
 */
#ifndef EXTENDER_CONTROL_HOLD_SWEEP_H
#define EXTENDER_CONTROL_HOLD_SWEEP_H

#include "extender/control/controller.h"

extern const struct controller_type hold_sweep_controller;

/* With the lock, after a hold or a reminder may have been made. */
void hold_sweep_follow_up(struct controller *self);

#endif
