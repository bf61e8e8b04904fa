/*
 * Demand set against what the nodes have left: which of the likely pods can use each kind of node,
 * and what room for one of them is worth. A market is a snapshot, good until the fleet's layout
 * changes. Amounts of GPU are in cards: half a card is 0.5.
 */
#ifndef SCORING_RANKING_MARKET_H
#define SCORING_RANKING_MARKET_H

#include "scoring/ledger/fleet.h"
#include "scoring/ranking/demand.h"
#include "scoring/ranking/hosts.h"
#include "scoring/ranking/leftovers.h"
#include "scoring/ranking/room.h"

/* The shapes that want the most GPU, and one stand-in for all pods not yet seen. */
#define BUYERS_MAX 64
#define STAND_IN 0
#define CARD_SIZES_MAX 16

struct buyer {
	double count;
	double cards; /* the least that one such pod takes of any node; 0 if none could hold it */
};

/* One buyer, on one kind of node. */
struct bid {
	float per_cpu_milli; /* 1 / what the pod needs */
	float per_memory_mib;
	float price; /* of room for one such pod */
	uint32_t buyer;
};

/* The bids that want the same of the GPUs. */
struct lot {
	struct portion portion;
	struct bid *bids;
	size_t bid_count;
};

/* Nodes with the same pool and offers. */
struct kind {
	size_t node_count;
	struct lot *lots;
	size_t lot_count;
	double *crowding; /* by offer: what a card of it costs for being wanted more than others */
	const struct node *example;
	struct buffer key;
	UT_hash_handle hh;
};

struct market {
	double cards;        /* in the fleet */
	double card_mib;     /* their mean size */
	double device_cards; /* the mean size of a card or slice */
	struct hosts hosts;
	struct buyer buyers[BUYERS_MAX];
	size_t buyer_count;
	struct kind *kinds;
	struct kind **kind_by_slot; /* NULL for a node without GPUs */
	struct leftovers leftovers[CARD_SIZES_MAX];
	size_t leftover_count;
};

/* Nothing has a price until prices_set(). The market keeps no pointer into the demand. */
struct market *market_new(const struct fleet *fleet, const struct demand *demand);
void market_free(struct market *market);

/* The table for the nearest size of card. */
const struct leftovers *market_leftovers(const struct market *market, int64_t card_mib);
/*
 * What one of the offer's devices, which has that much to give, counts as. To a pod that asks in
 * MiB a large card is more than a small one; to any other, a card is a card.
 */
double market_device_cards(const struct market *market, const struct offer *offer, bool is_in_mib,
			   int64_t device_mib);

/* A device's part of its card. */
double offer_card_share(const struct offer *offer);
/* The part of one device that a unit takes when booked at that much. */
double offer_unit_share(const struct offer *offer, int64_t booked_mib);

#endif
