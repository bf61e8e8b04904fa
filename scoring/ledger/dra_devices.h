/* Offers whose very device slicefit picks, and allocates to a ResourceClaim at bind. */
#ifndef SCORING_LEDGER_DRA_DEVICES_H
#define SCORING_LEDGER_DRA_DEVICES_H

#include "scoring/ledger/node.h"

/* See struct offer_kind_row. It takes the smallest type with room, from the stock's offer up. */
enum reason dra_devices_fit(struct stock stock, struct ask ask, struct placement *out);
/* The smallest of the node's offers that suits the pod, however full it is; or NULL. */
const struct offer *dra_devices_suiting(const struct node *node, struct ask ask);

/* Counts the node's claims. With a device pool, fills in the usage's devices and offers. */
void dra_devices_tally(const struct node *node, pod_filter *counts, const void *context,
		       struct usage *usage);
/* Whether the pod has a device from before the node changed between the device plugin and DRA. */
bool dra_devices_miss_pod(const struct node *node, const struct pod *pod);
/* False if the node no longer publishes the booking's device. */
bool dra_devices_take(const struct node *node, const struct booking *booking, struct take *out);
const char *dra_devices_name(const struct node *node, const struct take *take);

/* Brings a tally up to date with one more placement. */
void dra_devices_add(const struct node *node, const struct placement *placement,
		     struct usage *usage);
/* What the cards have become unable to give the pods likely to follow, in empty cards. */
double dra_devices_loss(const struct node *node, const struct usage *before,
			const struct usage *after);

#endif
