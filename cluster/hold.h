/*
 * A hold bans the allocation of a DRA device, and of those that overlap it. It is an annotation on
 * the chart's LimitRange, and the chart's admission policy reads it too:
 *
 *   slicefit.io/hold-RANDOM:     "END DEVICE OVERLAPPING... "
 *   slicefit.io/hold-UID-RANDOM: "END DEVICE OVERLAPPING... VERSION "
 *
 * END is in Unix seconds. The second form is for the claim with that UID, whose allocation was
 * about to be written over that resource version. It bans every claim but that one. A version
 * has no slash, so a search for a device never finds it.
 *
 * Below, `holds` is a JSON object of such annotations.
 */
#ifndef CLUSTER_HOLD_H
#define CLUSTER_HOLD_H

#include "cluster/allocations.h"
#include "common/random.h"

/* A hold on each device in use, unless it is shared. The claim may be NULL. */
json_t *holds_new(const struct allocations *allocations, const json_t *claim, int64_t now_s,
		  struct random *random);
json_t *holds_decode(const json_t *limit_range);
bool holds_are_for(json_t *holds, const json_t *claim);
/* Whether one of them bans the claim from the device. */
bool holds_ban(json_t *holds, const json_t *claim, const char *device);
/* Whether they take up most of the room that an object has for annotations. */
bool holds_are_crowded(json_t *holds);

/* What was read after the holds were. Everything is borrowed. */
struct hold_facts {
	const struct allocations *allocations; /* without the reminders' */
	const json_t *versions;                /* of the claims, by UID */
	const json_t *reminded;                /* its keys are the devices that have a reminder */
	bool has_rival_pods; /* another scheduler has pods that it may be allocating for */
	int64_t now_s;
};

enum hold_need {
	HOLD_IS_OVER,
	HOLD_AWAITS_WRITE, /* its device is still free */
	HOLD_GUARDS_CLAIM,
};

enum hold_need hold_need(const char *key, const char *text, const struct hold_facts *facts);

#endif
