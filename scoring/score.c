#include "scoring/score.h"

/* How full the devices that it takes would be, from 0 to 1. CPU stands in for a pod with none. */
static double fullness(const struct node *node, const struct usage *usage,
		       const struct request *request, const struct placement *placement)
{
	double sum = 0;

	if (placement->count == 0)
		return (double)(usage->host.cpu_milli + request->host.cpu_milli) /
		       (double)MAX(1, node->facts.allocatable.cpu_milli);
	for (size_t i = 0; i < placement->count; i++) {
		const struct take *take = &placement->takes[i];
		const struct offer *offer = &node->inventory.offers[take->offer];
		const struct offer_use *use = &usage->offers[take->offer];

		if (take->card >= 0)
			sum += (double)(usage->cards[take->card].booked_mib + take->mib) /
			       (double)usage->cards[take->card].usable_mib;
		else if (offer->kind == OFFER_TIME_SLICE && offer->usable_mib > 0)
			sum += (double)(use->booked_mib + take->units * take->mib) /
			       (double)(offer->devices * offer->usable_mib);
		else
			sum += (double)(use->units + take->units) / (double)offer->units;
	}
	return sum / (double)placement->count;
}

double score_cost(enum strategy strategy, const struct node *node, const struct usage *usage,
		  const struct request *request, const struct placement *placement)
{
	double full = fullness(node, usage, request, placement);

	if (strategy == STRATEGY_SPREAD)
		return full;
	if (strategy == STRATEGY_PACK)
		return -full;
	/* The smallest device that fits, then the tightest. */
	return (double)placement_total_mib(placement) - full;
}
