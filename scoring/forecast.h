/*
 * The fleet as it will be once the pods that wait, and those just admitted, have taken their room.
 * Each is put on the next node that fits it, which need not be where the scheduler will put it.
 */
#ifndef SCORING_FORECAST_H
#define SCORING_FORECAST_H

#include "scoring/admissions.h"
#include "scoring/fleet.h"

/* It holds only until the fleet changes. */
struct forecast {
	const struct fleet *fleet;
	struct usage **usages; /* by slot; NULL where the node's own is right */
	size_t tries_left;
};

/* Recent admissions may be NULL. */
void forecast_open(struct forecast *forecast, const struct fleet *fleet,
		   const struct admissions *recent);
const struct usage *forecast_usage(struct forecast *forecast, struct node *node);
void forecast_close(struct forecast *forecast);

#endif
