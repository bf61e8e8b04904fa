/* Seeded pseudo-random numbers (SplitMix64): the same on every machine, and not for secrets. */
#ifndef COMMON_RANDOM_H
#define COMMON_RANDOM_H

#include <stdint.h>

struct random {
	uint64_t state; /* set it to the seed */
};

uint64_t random_next(struct random *random);
/* From 0 to bound - 1. */
uint64_t random_below(struct random *random, uint64_t bound);
/* Strictly between 0 and 1. */
double random_unit(struct random *random);
/* A generator seeded by the system, for jitter and names. */
struct random random_unseeded(void);

#endif
