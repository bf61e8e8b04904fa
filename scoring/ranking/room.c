#include "scoring/ranking/room.h"

#include "scoring/ledger/fractions.h"
#include "scoring/ledger/replicas.h"

static int64_t units_added(const struct placement *added, size_t offer)
{
	int64_t units = 0;

	for (size_t i = 0; i < added->count; i++)
		units += added->takes[i].offer == offer ? added->takes[i].units : 0;
	return units;
}

static void add_card(struct room *room, struct card card, int64_t largest_mib)
{
	float free_mib = (float)(card.usable_mib - card.booked_mib);

	if (card.state == CARD_CLOSED || free_mib <= 0)
		return;
	if (card.booked_mib == 0 && card.usable_mib == largest_mib)
		room->empty_cards++;
	else
		room->cards[room->card_count++] = (struct free_card){
			.free_mib = free_mib,
			.scaled_mib = free_mib * (float)largest_mib / (float)card.usable_mib,
			.modes = card.modes,
		};
}

static void measure_cards(struct room *room, int64_t largest_mib)
{
	const struct take *end = room->added->takes + room->added->count;

	for (size_t i = 0; i < room->usage->card_count; i++) {
		struct card card = room->usage->cards[i];

		for (const struct take *take = room->added->takes; take < end; take++) {
			if (take->card == (int16_t)i) {
				card.booked_mib += take->mib;
				card.modes |= take->mode;
			}
		}
		add_card(room, card, largest_mib);
	}
	if (room->node->inventory.is_dedicated)
		return;

	int64_t unopened = fractions_openable_cards(room->node, room->usage);

	for (const struct take *take = room->added->takes; take < end; take++) {
		unopened -= take->card < 0 ? take->units : 0;
		if (take->card == NEW_CARD)
			add_card(room,
				 (struct card){ .usable_mib = largest_mib,
						.booked_mib = take->mib,
						.modes = take->mode },
				 largest_mib);
	}
	room->empty_cards += MAX(0, unopened);
}

void room_measure(struct room *room, const struct node *node, const struct usage *usage,
		  const struct request *request, const struct placement *placement)
{
	static const struct placement nothing;
	const struct inventory *inventory = &node->inventory;
	const struct host *allocatable = &node->facts.allocatable;
	struct host host = request != NULL ? request->host : (struct host){ 0 };

	room->node = node;
	room->usage = usage;
	room->added = placement != NULL ? placement : &nothing;
	room->cpu_milli =
		(float)MAX(0, allocatable->cpu_milli - usage->host.cpu_milli - host.cpu_milli);
	room->memory_mib =
		(float)MAX(0, allocatable->memory_mib - usage->host.memory_mib - host.memory_mib);
	room->pod_slots = (float)(node->facts.pod_slots - usage->pod_count - (request != NULL));
	room->empty_cards = 0;
	room->card_count = 0;
	for (size_t i = 0; i < inventory->offer_count; i++) {
		if (inventory->offers[i].kind == OFFER_FRACTION)
			measure_cards(room, inventory->offers[i].usable_mib);
	}
}

static float count_fractions(const struct room *room, const struct portion *portion,
			     int64_t largest_mib)
{
	/* The half MiB keeps an exact fit from rounding down. */
	float per_mib = 1 / (float)portion->mib;
	int64_t pieces = room->empty_cards * (int64_t)(((float)largest_mib + 0.5F) * per_mib);
	int64_t cards = room->empty_cards;

	for (const struct free_card *card = room->cards; card < room->cards + room->card_count;
	     card++) {
		float free_mib = portion->is_share ? card->scaled_mib : card->free_mib;
		int64_t own = (int64_t)((free_mib + 0.5F) * per_mib);

		if (own > 0 && (card->modes & ~(unsigned)portion->mode) == 0) {
			pieces += own;
			cards++;
		}
	}
	return (float)(cards >= portion->units ? pieces : cards) / (float)portion->units;
}

static int compare_entries(const void *a, const void *b)
{
	const struct entry *first = a;
	const struct entry *second = b;

	return (first->mib < second->mib) - (first->mib > second->mib);
}

static bool replicas_fit(const struct room *room, const struct portion *portion, int64_t units)
{
	const struct offer *offer = &room->node->inventory.offers[portion->offer];
	struct entry newcomers[TAKES_MAX + 1];
	size_t count = 0;

	newcomers[count++] = (struct entry){ .mib = portion->mib, .units = units };
	for (size_t i = 0; i < room->added->count; i++) {
		const struct take *take = &room->added->takes[i];

		if (take->offer == portion->offer)
			newcomers[count++] =
				(struct entry){ .mib = take->mib, .units = take->units };
	}
	qsort(newcomers, count, sizeof(struct entry), compare_entries);
	return replicas_worst_load_mib(offer, &room->usage->offers[portion->offer], newcomers,
				       count) <=
	       replicas_capacity_mib(offer, node_settings(room->node));
}

/* One large neighbour can block replicas that are free. */
static int64_t count_replicas(const struct room *room, const struct portion *portion, int64_t most)
{
	int64_t fitting = 0;

	for (int64_t trial = most; fitting < most; trial = (fitting + most + 1) / 2) {
		if (replicas_fit(room, portion, trial * portion->units))
			fitting = trial;
		else
			most = trial - 1;
	}
	return fitting;
}

float room_portions(const struct room *room, const struct portion *portion)
{
	const struct offer *offer = &room->node->inventory.offers[portion->offer];

	if (offer->kind == OFFER_FRACTION)
		return count_fractions(room, portion, offer->usable_mib);

	int64_t units = offer->units - room->usage->offers[portion->offer].units -
			units_added(room->added, portion->offer);

	/* Only a node of whole GPUs has holders, and each takes one of them. */
	for (size_t i = 0; i < room->added->count; i++)
		units -= room->added->takes[i].card == NEW_CARD;

	units = MAX(0, units);
	if (offer->kind == OFFER_TIME_SLICE && offer->device_mib > 0)
		return (float)count_replicas(room, portion, units / portion->units);
	return (float)units / (float)portion->units;
}
