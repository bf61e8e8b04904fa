/*
 * Pods that were just admitted, and that no watch has shown yet. They have no UID, and often no
 * name, so each is known by what it asks for.
 */
#ifndef SCORING_DELIVERY_ADMISSIONS_H
#define SCORING_DELIVERY_ADMISSIONS_H

#include "scoring/ledger/pod.h"

/* A pod that has not appeared by then was refused by a later step, such as a ResourceQuota. */
#define ADMISSION_LIFE_MS 5000
#define ADMISSIONS_MAX 1024

struct admission {
	struct pod *pod;
	int64_t at_ms;
	struct admission *prev, *next;
};

/* Start from { 0 }. */
struct admissions {
	struct admission *oldest;
	size_t count;
};

/* Takes the pod. Past the limit, the oldest is forgotten. */
void admissions_add(struct admissions *admissions, struct pod *pod, int64_t now_ms);
/* Forgets the oldest that could be the pod with this request, which the fleet now counts. */
void admissions_meet(struct admissions *admissions, const struct request *request);
void admissions_expire(struct admissions *admissions, int64_t now_ms);
void admissions_free(struct admissions *admissions);

#endif
