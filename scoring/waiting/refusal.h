/* Remembers where a pod was refused, so that it is woken only for room that it can reach. */
#ifndef SCORING_WAITING_REFUSAL_H
#define SCORING_WAITING_REFUSAL_H

#include "scoring/ledger/fleet.h"

/* The verdicts are enum reasons, one for each slot. */
struct refusal *refusal_record(struct fleet *fleet, struct pod *pod, const uint32_t *slots,
			       const uint8_t *verdicts, size_t count, int64_t now_ms);
bool refusal_was_offered(const struct refusal *refusal, const struct fleet *fleet, uint32_t slot);
/* Fills slots, which has room for every node, with those offered. Returns how many. */
size_t refusal_offered(const struct refusal *refusal, const struct fleet *fleet, uint32_t *slots);

#endif
