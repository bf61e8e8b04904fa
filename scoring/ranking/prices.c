#include "scoring/ranking/prices.h"

#include <math.h>

/* What GPU room counts for while CPU or memory is short, since their users may leave. */
#define SHORT_HOST_CREDIT 0.4F
/* Free cards count towards a pod that needs more of them, the last few most, so nodes drain. */
#define DRAIN_CREDIT 0.25F
/* A price goes as demand, over the share of the free GPU that is open to it to this power. */
#define SCARCITY_POWER 1.5
#define OPEN_SHARE_MIN 0.003
#define CROWDING_WEIGHT 3.0
#define CROWDING_MAX 4.0

/* How many more such pods the node could take. */
static float count_pods(const struct room *room, const struct bid *bid, float portions)
{
	float by_cpu = (room->cpu_milli + 0.01F) * bid->per_cpu_milli;
	float by_memory = (room->memory_mib + 0.01F) * bid->per_memory_mib;
	float by_host = MIN(by_cpu, by_memory);
	float pods = MIN(by_host, MIN(portions, room->pod_slots));

	return pods >= 1 ? pods + SHORT_HOST_CREDIT * (portions - pods) : 0;
}

float prices_worth(const struct market *market, const struct room *room)
{
	const struct kind *kind = market->kind_by_slot[room->node->slot];
	float drain_credit = DRAIN_CREDIT * market->hosts.faith_in_draining;
	float worth = 0;

	for (size_t i = 0; i < kind->lot_count; i++) {
		const struct lot *lot = &kind->lots[i];
		float portions = room_portions(room, &lot->portion);
		float whole = (float)(int64_t)portions;
		float part = portions - whole;
		float credit = lot->portion.units > 1 ? drain_credit * (whole + part * part) : 0;

		for (size_t j = 0; portions > 0 && j < lot->bid_count; j++)
			worth += lot->bids[j].price *
				 (count_pods(room, &lot->bids[j], whole) + credit);
	}
	return worth;
}

static double offer_cards(const struct offer *offer)
{
	return (double)offer->devices * offer_card_share(offer);
}

static double free_cards(const struct node *node, const struct usage *usage)
{
	double cards = 0;

	for (size_t i = 0; i < usage->card_count; i++)
		cards += (double)card_free_mib(&usage->cards[i]) /
			 (double)MAX(1, usage->cards[i].usable_mib);
	for (size_t i = 0; i < usage->offer_count; i++) {
		const struct offer *offer = &node->inventory.offers[i];

		if (offer->kind != OFFER_FRACTION && offer->withheld == FITS)
			cards += (double)MAX(0, offer->units - usage->offers[i].units) *
				 offer_card_share(offer) / (double)offer->replicas;
	}
	return cards;
}

/* Counts how many more of each buyer the fleet could take, and returns its free cards. */
static double count_supply(const struct market *market, const struct fleet *fleet, double *supply)
{
	double cards = 0;

	for (size_t slot = 0; slot < fleet->slot_count; slot++) {
		const struct kind *kind = market->kind_by_slot[slot];
		struct node *node = fleet->nodes[slot];
		struct room room;

		if (kind == NULL)
			continue;
		room_measure(&room, node, node_usage(node), NULL, NULL);
		cards += free_cards(node, room.usage);
		for (size_t i = 0; i < kind->lot_count; i++) {
			const struct lot *lot = &kind->lots[i];
			float portions = floorf(room_portions(&room, &lot->portion));

			for (size_t j = 0; portions > 0 && j < lot->bid_count; j++)
				supply[lot->bids[j].buyer] +=
					count_pods(&room, &lot->bids[j], portions);
		}
	}
	return cards;
}

static void set_bid_prices(struct market *market, const double *supply, double free)
{
	double weights[BUYERS_MAX];
	double served = 0;
	double all = 0;

	for (size_t i = 0; i < market->buyer_count; i++) {
		const struct buyer *buyer = &market->buyers[i];
		double open_share = (supply[i] + 1) * buyer->cards / free;

		weights[i] = buyer->count * pow(open_share + OPEN_SHARE_MIN, -SCARCITY_POWER);
		served += supply[i] > 0 ? weights[i] : 0;
		all += weights[i];
	}

	/* A buyer with no room keeps its price, for room that appears, but cheapens no other's. */
	double scale = 1 / (served > 0 ? served : all);

	for (struct kind *kind = market->kinds; kind != NULL; kind = kind->hh.next) {
		for (size_t i = 0; i < kind->lot_count; i++) {
			for (size_t j = 0; j < kind->lots[i].bid_count; j++) {
				struct bid *bid = &kind->lots[i].bids[j];

				bid->price = (float)(scale * weights[bid->buyer] *
						     market->buyers[bid->buyer].cards);
			}
		}
	}
}

/* Spreads each buyer over all the cards that suit it: 1 is the mean load, and more costs. */
static void set_crowding(struct market *market)
{
	double suiting_cards[BUYERS_MAX] = { 0 };
	double wanted_cards = 0;

	for (struct kind *kind = market->kinds; kind != NULL; kind = kind->hh.next) {
		for (size_t i = 0; i < kind->lot_count; i++) {
			const struct lot *lot = &kind->lots[i];
			const struct offer *offers = kind->example->inventory.offers;

			for (size_t j = 0; j < lot->bid_count; j++)
				suiting_cards[lot->bids[j].buyer] +=
					(double)kind->node_count *
					offer_cards(&offers[lot->portion.offer]);
		}
	}
	for (size_t i = 0; i < market->buyer_count; i++)
		wanted_cards += market->buyers[i].count * market->buyers[i].cards;
	for (struct kind *kind = market->kinds; kind != NULL; kind = kind->hh.next) {
		for (size_t i = 0; i < kind->lot_count; i++) {
			const struct lot *lot = &kind->lots[i];

			for (size_t j = 0; j < lot->bid_count; j++) {
				uint32_t buyer = lot->bids[j].buyer;

				kind->crowding[lot->portion.offer] +=
					market->buyers[buyer].count * market->buyers[buyer].cards /
					wanted_cards * market->cards / suiting_cards[buyer];
			}
		}
		for (size_t i = 0; i < kind->example->inventory.offer_count; i++)
			kind->crowding[i] =
				fmin(CROWDING_MAX,
				     CROWDING_WEIGHT * pow(fmax(0, kind->crowding[i] - 1), 2));
	}
}

void prices_set(struct market *market, const struct fleet *fleet)
{
	double supply[BUYERS_MAX] = { 0 };
	double free = fmax(count_supply(market, fleet, supply), 0.001);

	set_bid_prices(market, supply, free);
	set_crowding(market);
	market->hosts = hosts_survey(fleet, 1 - free / fmax(1, market->cards));
}
