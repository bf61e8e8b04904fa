/* The cards of a dedicated node: GPU-<uuid>[=<size>],... */
#ifndef SCORING_OFFERS_CARD_LIST_H
#define SCORING_OFFERS_CARD_LIST_H

#include "scoring/offers/inventory.h"

/* Gives the driver's own spelling, whatever the letter case. False if it is no GPU's UUID. */
bool card_uuid_parse(const char *text, char uuid[static CARD_ID_SIZE]);
/* The caller frees *cards, also on failure. A size that is left out is 0. */
int card_list_parse(const char *text, struct listed_card **cards, size_t *count, struct error *err);

#endif
