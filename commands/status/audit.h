/*
 * Where one node's GPU memory goes. Memory is stranded only if no pod in the fleet could use it, so
 * the figures are lower bounds. A device of unknown size counts for nothing.
 */
#ifndef COMMANDS_STATUS_AUDIT_H
#define COMMANDS_STATUS_AUDIT_H

#include "commands/status/balance.h"
#include "commands/status/demand_summary.h"

/* The devices behind one offer. A card that a holder has opened is the fractions'. */
struct offer_audit {
	const struct offer *offer; /* NULL for what no offer covers of the node's cards */
	const char *mode;
	const char *model; /* "" if it is unknown */
	int64_t units;     /* allocatable, less those of holders; for fractions, cards */
	int64_t used_units;
	bool is_available; /* to a new pod */
	struct balance balance;
	struct balance *cards; /* for fractions: beside the usage's cards, without costs */
};

/* It points into the node, and holds until that changes. */
struct node_audit {
	struct offer_audit *parts;
	size_t count;
	struct balance balance;
};

/* For a set of a node's offers, by their index. */
static inline uint64_t offer_bit(size_t index)
{
	return (uint64_t)1 << index;
}

/* The last argument is the set of offers whose free devices are of no use where they are. */
struct node_audit audit_node(struct node *node, struct demand_summary *summary,
			     uint64_t fragmented_offers);
void node_audit_free(struct node_audit *audit);

/* Whether Kubernetes has tainted it as not ready, or unreachable. */
bool node_is_down(const struct node *node);
/* Down, or cordoned. */
bool node_is_away(const struct node *node);
/* It is not away, and slicefit knows which of its devices are safe to give. */
bool node_gives_devices(struct node *node);
/* What a pod has of an offer of fixed sizes, beyond its need and the policy's head-room. */
int64_t oversized_mib(const struct pod *pod, const struct offer *offer);

#endif
