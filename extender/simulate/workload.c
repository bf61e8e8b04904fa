#include "extender/simulate/workload.h"

#include <math.h>

#include "scoring/market.h"

int workload_add(struct workload *workload, const struct request *request, struct error *err)
{
	struct buffer key = { 0 };
	struct job *job;

	if (workload->pod_count == WORKLOAD_PODS_MAX)
		return error_set(err, "more than %d pods; use a sample of them", WORKLOAD_PODS_MAX);
	request_key(request, &key);
	HASH_FIND(hh, workload->jobs, key.bytes, (unsigned)key.length, job);
	if (job == NULL) {
		job = xcalloc(1, sizeof(*job) + key.length);
		memcpy(job->key, key.bytes, key.length);
		request_copy(request, &job->request);
		HASH_ADD_KEYPTR(hh, workload->jobs, job->key, (unsigned)key.length, job);
	}
	job->pod_count++;
	*ARRAY_PUSH(workload->pods, workload->pod_count) = job;
	buffer_free(&key);
	return 0;
}

int workload_take_pods(struct workload *workload, struct fleet *fleet, struct error *err)
{
	struct pod *pod;
	struct pod *next;

	HASH_ITER(hh, fleet->pods, pod, next) {
		if (!request_wants_gpu(&pod->request) && pod_is_charged(pod))
			continue;
		if (request_wants_gpu(&pod->request) && pod->holder == NULL &&
		    workload_add(workload, &pod->request, err) < 0)
			return -1;
		fleet_remove_pod(fleet, pod);
	}
	return 0;
}

double node_cards(const struct node *node)
{
	const struct inventory *inventory = &node->inventory;
	double cards = 0;

	for (size_t i = 0; !node->facts.is_cordoned && i < inventory->offer_count; i++) {
		const struct offer *offer = &inventory->offers[i];

		if (offer->withheld == FITS &&
		    (offer->kind == OFFER_FRACTION) == inventory->is_dedicated)
			cards += (double)offer->devices * offer_card_share(offer);
	}
	return cards;
}

static double granted_cards(const struct node *node, const struct usage *usage,
			    const struct placement *placement)
{
	double cards = 0;

	for (size_t i = 0; i < placement->count; i++) {
		const struct take *take = &placement->takes[i];
		const struct offer *offer = &node->inventory.offers[take->offer];

		if (take->card >= 0)
			cards += (double)take->mib / (double)usage->cards[take->card].usable_mib;
		else
			cards += (double)take->units * offer_card_share(offer) *
				 offer_unit_share(offer, take->mib);
	}
	return cards;
}

struct allotment job_allotment(const struct job *job, const struct fleet *fleet,
			       const struct node *node, const struct usage *usage,
			       const struct placement *placement)
{
	double granted = granted_cards(node, usage, placement);

	if (placement->count == 0)
		return (struct allotment){ 0 };

	struct need need = ask_need(fleet_ask(fleet, &job->request), job->request.claims);
	int64_t total_mib = placement_total_mib(placement);

	if (need.mib > 0 && total_mib > 0)
		return (struct allotment){ granted,
					   granted * (double)job->least_mib / (double)total_mib };
	return (struct allotment){ granted, need.fraction.parts > 0 ? job->least_cards : granted };
}

static bool fits_empty(const struct job *job, const struct fleet *fleet, struct node *node,
		       struct placement *placement)
{
	enum reason reason =
		fit(node, node_usage(node), fleet_ask(fleet, &job->request), placement);

	return reason == FITS || reason == REASON_CARD_NEEDED;
}

/* Nodes of one kind give a pod the same, so it is enough to ask one of each. */
static void measure_job(struct job *job, struct fleet *fleet, const struct market *market)
{
	struct placement placement;
	double weights = 0;

	for (const struct kind *kind = market->kinds; kind != NULL; kind = kind->hh.next) {
		struct node *node = fleet->nodes[kind->example->slot];

		if (!fits_empty(job, fleet, node, &placement))
			continue;

		double cards = granted_cards(node, node_usage(node), &placement);
		int64_t mib = placement_total_mib(&placement);

		job->least_cards = job->least_cards > 0 ? fmin(job->least_cards, cards) : cards;
		if (mib > 0 && (job->least_mib == 0 || mib < job->least_mib))
			job->least_mib = mib;
	}
	for (const struct kind *kind = market->kinds; kind != NULL; kind = kind->hh.next) {
		struct node *node = fleet->nodes[kind->example->slot];
		double weight =
			(double)kind->node_count * (double)MAX(1, node->inventory.gpu_count);

		if (!fits_empty(job, fleet, node, &placement))
			continue;
		job->cards +=
			weight *
			job_allotment(job, fleet, node, node_usage(node), &placement).needed_cards;
		weights += weight;
	}
	job->cards = weights > 0 ? job->cards / weights : 0;
}

/* A pod that no node could hold is demand all the same, as far as its request tells. */
static double asked_cards(const struct request *request)
{
	if (request->claim_count == 0)
		return 0;

	struct share share = request->claims->memory.fraction;

	return (double)request->claims->units *
	       (share.parts > 0 ? (double)share.parts / share.whole : 1);
}

int workload_measure(struct workload *workload, struct fleet *fleet, struct error *err)
{
	struct market *market = market_new(fleet, &(struct demand){ 0 });
	double cpu_milli = 0;
	double memory_mib = 0;

	for (size_t slot = 0; slot < fleet->slot_count; slot++)
		workload->fleet_cards += fleet->nodes[slot] ? node_cards(fleet->nodes[slot]) : 0;
	for (struct job *job = workload->jobs; job != NULL; job = job->hh.next) {
		if (!request_wants_gpu(&job->request))
			continue;
		measure_job(job, fleet, market);
		if (job->least_cards == 0) {
			job->cards = asked_cards(&job->request);
			workload->unfit_count += job->pod_count;
		}
		workload->wanted_cards += (double)job->pod_count * job->cards;
		cpu_milli += (double)job->pod_count * (double)job->request.host.cpu_milli;
		memory_mib += (double)job->pod_count * (double)job->request.host.memory_mib;
	}
	market_free(market);
	if (workload->fleet_cards == 0)
		return error_set(err, "no node offers a GPU, so there is nothing to fill");
	if (workload->wanted_cards == 0)
		return error_set(err, "no pod asks for a GPU, so there is nothing to replay");
	workload->host_per_card = (struct host){ (int64_t)(cpu_milli / workload->wanted_cards),
						 (int64_t)(memory_mib / workload->wanted_cards) };
	return 0;
}

void workload_free(struct workload *workload)
{
	struct job *job = workload->jobs;

	HASH_CLEAR(hh, workload->jobs);
	for (struct job *next; job != NULL; job = next) {
		next = job->hh.next;
		request_free(&job->request);
		free(job);
	}
	free(workload->pods);
}
