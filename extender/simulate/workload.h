/* The pods to replay on a fleet. Amounts of GPU are in cards: half a card is 0.5. */
#ifndef EXTENDER_SIMULATE_WORKLOAD_H
#define EXTENDER_SIMULATE_WORKLOAD_H

#include "common/error.h"
#include "scoring/fleet.h"

#define WORKLOAD_PODS_MAX 1000000

/* Pods with equal requests. */
struct job {
	struct request request;
	size_t pod_count;
	double cards;       /* what it adds to demand: the mean of what it could use of each node */
	double least_cards; /* the least that any node would give it; 0 if none could */
	int64_t least_mib;
	UT_hash_handle hh;
	char key[];
};

/* Start from { 0 }. */
struct workload {
	struct job *jobs;
	struct job **pods;
	size_t pod_count;

	/* Set by workload_measure(). */
	double fleet_cards;
	double wanted_cards;       /* by all the pods */
	struct host host_per_card; /* what the GPU pods want, on average */
	size_t unfit_count;        /* of GPU pods that fit no node, even an empty one */
};

/* What a pod was given, and how much of that it had to have. */
struct allotment {
	double granted_cards;
	double needed_cards;
};

int workload_add(struct workload *workload, const struct request *request, struct error *err);
/* Moves a cluster's GPU pods into the workload, and drops its holders. Other bound pods stay. */
int workload_take_pods(struct workload *workload, struct fleet *fleet, struct error *err);
/* Sizes the pods against a fleet that has no GPU pods. Fails if there is nothing to simulate. */
int workload_measure(struct workload *workload, struct fleet *fleet, struct error *err);
void workload_free(struct workload *workload);

struct allotment job_allotment(const struct job *job, const struct fleet *fleet,
			       const struct node *node, const struct usage *usage,
			       const struct placement *placement);
/* What a node has to give. None if it is cordoned. */
double node_cards(const struct node *node);

#endif
