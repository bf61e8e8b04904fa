/* What a node's pods use of it. A usage is derived, and holds only until the node changes. */
#ifndef SCORING_LEDGER_USAGE_H
#define SCORING_LEDGER_USAGE_H

#include "scoring/ledger/placement.h"
#include "scoring/ledger/pod.h"

/* The replicas of one container. */
struct entry {
	int64_t mib;
	int64_t units;
	bool is_admitted;
	int64_t extra_mib; /* see struct take */
};

struct offer_use {
	int64_t units; /* where offers overlap, also those that other devices are in the way of */
	int64_t booked_mib;
	bool is_scattered; /* some got their devices under another configuration of the plugin */
	int64_t forgotten_units; /* that the plugin may not count, since it lowered its replicas */
	struct entry *entries;   /* of a time-sliced offer, largest first */
	size_t entry_count;
};

enum card_state {
	CARD_OPEN,
	CARD_OPENING, /* its holder has not reported it yet */
	CARD_CLOSED,  /* its holder is leaving */
};

/* A card for enforced fractions. */
struct card {
	const char *id;           /* its UUID, or until that is known its holder's name */
	const struct pod *holder; /* NULL on a dedicated node */
	enum card_state state;
	int64_t size_mib;
	int64_t usable_mib;
	int64_t booked_mib;
	unsigned modes; /* of its tenants: none if it is empty, and two only by others' doing */
	const char *namespace; /* of its tenants; NULL if they have several, or there are none */
	size_t tenant_count;
	size_t capped_count; /* those of them that the cap holds, not the driver */
};

/* Sets of one card's DRA devices. */
struct device_use {
	uint64_t allocated;
	uint64_t available;
};

struct usage {
	struct host host;
	int64_t memory_rounding_bytes;
	int64_t pod_count;
	struct offer_use *offers; /* beside the inventory's */
	size_t offer_count;
	struct card *cards;
	size_t card_count;
	struct device_use *devices; /* beside the cards of the inventory's device pool */
	/*
	 * A fraction runs on a card that the device plugin thinks is free, or the plugin has handed
	 * out a card of a dedicated node, or another tool shares a card, or a pod still runs from
	 * before the node's move to or from DRA. In each case, nobody knows which cards are safe to
	 * give.
	 */
	bool has_unguarded_card;
	/* One cause of that: the plugin's sharing was changed, which gives every device a new ID.
	 */
	bool was_reconfigured;
	/* Another: a pod has a card that the device plugin did not give, so no holder keeps it off.
	 */
	bool bypasses_plugin;
};

/* Which of a node's pods to count. */
typedef bool pod_filter(const struct pod *pod, const void *context);

void usage_tally(const struct node *node, pod_filter *counts, const void *context,
		 struct usage *out);
const struct offer_use *stock_use(struct stock stock);
/*
 * What the tally would be with one more pod, for scoring, which cannot afford a what-if for each
 * node. A new card has no id or holder.
 */
void usage_with(const struct node *node, const struct usage *usage, const struct request *request,
		const struct placement *placement, struct usage *out);
/* The card with that UUID, or with a holder of that name. NULL if there is none. */
const struct card *usage_card(const struct usage *usage, const char *id);
void usage_free(struct usage *usage);

/* The GPU memory that a pod on its node counts for, across all its devices. */
int64_t usage_pod_mib(const struct pod *pod);
/* What a pod on its node has of the device plugin's resources, with or without a record. */
void usage_pod_takes(const struct pod *pod, struct placement *out);
/* Used can exceed usable when a card shrinks, or other schedulers place pods. */
int64_t card_free_mib(const struct card *card);

#endif
