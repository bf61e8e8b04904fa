/* Keeps, of the offers that cannot serve a pod, the few that are worth telling its owner about. */
#ifndef SCORING_MISSES_H
#define SCORING_MISSES_H

#include "scoring/delivery.h"

void misses_add(struct delivery *delivery, const struct miss *miss, struct need need);

#endif
