/* Enforced fractions, the one offer for which slicefit picks the cards. */
#ifndef SCORING_LEDGER_FRACTIONS_H
#define SCORING_LEDGER_FRACTIONS_H

#include "scoring/ledger/node.h"
#include "scoring/ledger/suit.h"

/* Takes the tightest cards that fit, or under `spread` the emptiest. */
enum reason fractions_fit(const struct node *node, const struct usage *usage, struct ask ask,
			  struct placement *out);
/* What the pod's containers need together on a card with that much usable memory. */
int64_t fractions_peak_mib(struct ask ask, int64_t card_usable_mib);
/* How many whole GPUs holders could still take. */
int64_t fractions_openable_cards(const struct node *node, const struct usage *usage);

#endif
