/* Keeps, of the offers that cannot serve a pod, the few that are worth telling its owner about. */
#ifndef SCORING_DELIVERY_MISSES_H
#define SCORING_DELIVERY_MISSES_H

#include "scoring/delivery/delivery.h"

void misses_add(struct delivery *delivery, const struct miss *miss, struct need need);

#endif
