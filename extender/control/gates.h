/* Lifts the scheduling gate that admission gives a pod with a quota, or says why it stays. */
#ifndef EXTENDER_CONTROL_GATES_H
#define EXTENDER_CONTROL_GATES_H

#include "extender/control/controller.h"

extern const struct controller_type gates_controller;

#endif
