/* Enforced fractions, the one offer for which slicefit picks the cards. */
#ifndef SCORING_FRACTIONS_H
#define SCORING_FRACTIONS_H

#include "scoring/node.h"
#include "scoring/suit.h"

/* Takes the tightest cards that fit, or under `spread` the emptiest. */
enum reason fractions_fit(const struct node *node, const struct usage *usage, struct ask ask,
			  struct placement *out);
/* What the pod's containers need together on a card with that much usable memory. */
int64_t fractions_peak_mib(struct ask ask, int64_t card_usable_mib);
/* How many whole GPUs holders could still take. */
int64_t fractions_openable_cards(const struct node *node, const struct usage *usage);

#endif
