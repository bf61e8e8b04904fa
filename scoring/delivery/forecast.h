/*
 * The fleet as it will be once the pods that wait, and those just admitted, have taken their room.
 * Each is put on the first node that fits it, which need not be where the scheduler will put it.
 */
#ifndef SCORING_DELIVERY_FORECAST_H
#define SCORING_DELIVERY_FORECAST_H

#include "scoring/delivery/admissions.h"
#include "scoring/ledger/fleet.h"

struct shape;

/* It holds only until the fleet changes. */
struct forecast {
	const struct fleet *fleet;
	struct usage **usages; /* by slot; NULL where the node's own is right */
	struct shape *shapes;
	struct buffer key; /* scratch */
	size_t effort_left;
};

/* It starts with the pods that are bound or hold room. */
void forecast_open(struct forecast *forecast, const struct fleet *fleet);
/* Recent admissions may be NULL. */
void forecast_add_waiting(struct forecast *forecast, const struct admissions *recent);
const struct usage *forecast_usage(struct forecast *forecast, struct node *node);
void forecast_close(struct forecast *forecast);

#endif
