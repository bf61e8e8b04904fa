/* What a node's room is worth: room for a pod is dear where such pods are common, and it is rare.
 */
#ifndef SCORING_RANKING_PRICES_H
#define SCORING_RANKING_PRICES_H

#include "scoring/ranking/market.h"

/* Sets each bid's price from what the fleet has free, and each offer's crowding. */
void prices_set(struct market *market, const struct fleet *fleet);
/* In cards: an empty card that suits every pod is worth about 1. */
float prices_worth(const struct kind *kind, const struct room *room);

#endif
