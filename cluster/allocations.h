/*
 * Which allocations exclude each other, for the devices of any driver. A device is named
 * DRIVER/POOL/DEVICE. A field of the wrong type counts as absent.
 */
#ifndef CLUSTER_ALLOCATIONS_H
#define CLUSTER_ALLOCATIONS_H

#include <stdbool.h>

#include "common/json.h"

enum clash {
	CLASH_NONE,
	CLASH_OVERLAP, /* with the others in use, it takes more than there is */
	CLASH_SAME,    /* another claim has that very device */
};

/* Start from { 0 }. */
struct allocations {
	json_t *uses;  /* by device, the allocation results that name it */
	json_t *pools; /* by DRIVER/POOL, its newest generation's devices and counters */
};

void allocations_add_claim(struct allocations *allocations, const json_t *claim);
void allocations_add_slice(struct allocations *allocations, const json_t *slice);
void allocations_free(struct allocations *allocations);

size_t allocations_count(const struct allocations *allocations, const char *device);
enum clash allocations_clash(const struct allocations *allocations, const char *device);
/* Appends each device that cannot be given out beside this one, after a space; itself first. */
void allocations_write_excluded(const struct allocations *allocations, const char *device,
				struct buffer *out);

#endif
