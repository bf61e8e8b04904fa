#include "common/random.h"

#include <stdlib.h>
#include <unistd.h>

uint64_t random_next(struct random *random)
{
	uint64_t bits = random->state += 0x9e3779b97f4a7c15U;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
	return bits ^ (bits >> 31);
}

uint64_t random_below(struct random *random, uint64_t bound)
{
	return random_next(random) % bound;
}

double random_unit(struct random *random)
{
	return ((double)(random_next(random) >> 12) + 0.5) * 0x1p-52;
}

struct random random_unseeded(void)
{
	struct random random;

	if (getentropy(&random.state, sizeof(random.state)) < 0)
		abort();
	return random;
}
