/*
 * The ledger: every node and pod, and what each namespace is charged. It takes no lock and reads
 * no clock. A pointer to a node or pod holds until that one is next put or removed.
 */
#ifndef SCORING_LEDGER_FLEET_H
#define SCORING_LEDGER_FLEET_H

#include "scoring/ledger/accounts.h"
#include "scoring/ledger/budgets.h"
#include "scoring/ledger/directory.h"
#include "scoring/ledger/dra_objects.h"
#include "scoring/ledger/fit.h"

struct fleet {
	const struct policy *policy; /* borrowed */
	const char *scheduler_name;  /* borrowed; if NULL, slicefit is taken to place every pod */
	uint64_t revision;           /* rises with every change, and every pod or node heard of */
	uint64_t policy_revision;    /* of the last change to the policy */
	uint64_t offers_revision; /* as the next, but not for a node that has and had no offers */
	uint64_t layout_revision; /* of the last change to the policy, or to any node's facts */

	/* By slot. A node keeps its slot for life; one that is NULL is free. */
	struct node **nodes;
	uint64_t *node_revisions; /* of the last change to the node, its pods or reservations */
	struct node *changed;     /* every node, in the order of those revisions */
	size_t slot_count;
	struct directory directory;
	size_t unadvertised_count; /* of nodes that have unadvertised GPUs */

	struct dra_object *dra_objects[DRA_TYPE_COUNT]; /* by key */
	bool needs_dra_labels; /* see struct node; it is set where claims are really allocated */

	struct pod *pods; /* by UID */
	struct pod *waiting;
	struct pod *reserved;
	size_t gated_count; /* pods that have the quota gate */
	struct budgets budgets;
	struct workload_pods *workloads;
	struct account *accounts;   /* only those that are charged something */
	size_t far_repelling_count; /* pods on nodes whose anti-affinity reaches past their own */
	int32_t lowest_priority; /* of any GPU pod ever charged: none at or below it can preempt */

	/* If set, it hears of each pod once, however often that is retried or updated. */
	void (*on_new_pod)(void *context, const struct pod *pod);
	void *context;
};

struct fleet *fleet_new(const struct policy *policy);
void fleet_free(struct fleet *fleet);
/* Reads every node again. The old policy may be freed afterwards. */
void fleet_set_policy(struct fleet *fleet, const struct policy *policy);

/* NULL if it is unknown. */
struct node *fleet_node(const struct fleet *fleet, const char *name);
/* Takes what the facts own, and leaves them empty. */
struct node *fleet_put_node(struct fleet *fleet, struct node_facts *facts);
void fleet_remove_node(struct fleet *fleet, struct node *node);
/* For what can be heard of before its node, or after that is gone. The node may be NULL. */
struct node *fleet_node_named(struct fleet *fleet, const char *name);
void fleet_drop_if_unused(struct fleet *fleet, struct node *node);
/* Finds the node's offers again. */
void fleet_read_node(struct fleet *fleet, struct node *node);
/* To be called after changing a node, or a pod on it, by hand. */
void fleet_node_changed(struct fleet *fleet, struct node *node);
/* The first node to have changed after that revision, or NULL. The rest follow by next_changed. */
struct node *fleet_changed_since(const struct fleet *fleet, uint64_t revision);

/* NULL if it is unknown. */
struct pod *fleet_pod(const struct fleet *fleet, const char *uid);
/* The first WAITING pod to have been put or released after that revision. The rest follow by next.
 */
struct pod *fleet_waiting_since(const struct fleet *fleet, uint64_t revision);
/*
 * Takes the pod, and returns the version that the fleet now has: a copy that is unbound never
 * replaces one that is bound, nor ends its reservation or its bind.
 */
struct pod *fleet_put_pod(struct fleet *fleet, struct pod *pod);
void fleet_remove_pod(struct fleet *fleet, struct pod *pod);
/*
 * Moves an unbound pod onto a node, as BINDING or BOUND, and takes what the grant owns. For
 * RESERVED, see reservation.h.
 */
void fleet_assign(struct fleet *fleet, struct pod *pod, struct node *node, struct grant *grant,
		  enum pod_state state);
/* Takes a RESERVED or BINDING pod back to WAITING. */
void fleet_release(struct fleet *fleet, struct pod *pod);

struct ask fleet_ask(const struct fleet *fleet, const struct request *request);
int64_t fleet_charged_mib(const struct fleet *fleet, const char *namespace);

#endif
