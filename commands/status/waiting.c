#include "commands/status/waiting.h"

#include "cluster/decode.h"
#include "commands/status/audit.h"
#include "scoring/ledger/feasible.h"

/* For all the pods that fit every node alike. */
struct verdict {
	struct row row;
	bool is_judged;
	bool fits;
	bool is_fragmented; /* enough devices are free for it, but no node has enough */
	bool has_kept;      /* from the stranded, the devices that it could use */
	enum reason nearest;
};

/* One pod, tried on the fleet within one step. Reservations are brief, so it ignores them. */
struct trial {
	struct what_if what_if;
	struct feasibility feasibility;
	struct placement placement;
};

static void trial_open(struct trial *trial, const struct fleet *fleet, const struct pod *pod)
{
	trial->what_if = (struct what_if){ fleet, .heed = HEED_NONE };
	feasibility_open(&trial->feasibility, &trial->what_if, pod);
}

static enum reason trial_on(struct trial *trial, const struct node *node)
{
	if (node == NULL || !node->is_present || node->inventory.offer_count == 0)
		return REASON_UNKNOWN_NODE;
	return feasibility_on(&trial->feasibility, node, &trial->placement);
}

void waiting_add(struct waiting *waiting, const struct pod *pod)
{
	*ARRAY_PUSH(waiting->uids, waiting->count) = xstrdup(pod->uid);
}

static struct verdict *verdict_of(struct waiting *waiting, const struct pod *pod)
{
	bool heeds_labels = waiting->heeds_labels || pod->constraints.pod_affinity.count > 0;
	struct buffer key = { 0 };

	request_key(&pod->request, &key);
	constraints_key(&pod->constraints, &key);
	for (struct label label = { 0 }; heeds_labels && labels_next(&pod->labels, &label);)
		buffer_printf(&key, "\n%s=%s", label.key, label.value);

	struct verdict *verdict =
		rows_get(&waiting->verdicts, sizeof(*verdict), key.bytes, key.length);

	buffer_free(&key);
	return verdict;
}

/* A node is as near as its most lasting obstacle, which need not be the first that is found. */
static void judge(struct verdict *verdict, const struct fleet *fleet, const struct pod *pod)
{
	enum reason obstacles[OBSTACLES_MAX];
	struct trial trial;

	trial_open(&trial, fleet, pod);
	verdict->is_judged = true;
	verdict->nearest = REASON_UNKNOWN_NODE;
	for (size_t slot = 0; !verdict->fits && slot < fleet->slot_count; slot++) {
		enum reason reason = trial_on(&trial, fleet->nodes[slot]);

		verdict->fits = place_is_found(reason);
		if (reason > verdict->nearest &&
		    feasibility_obstacles(&trial.feasibility, fleet->nodes[slot], obstacles) > 0)
			verdict->nearest = MAX(verdict->nearest, obstacles[0]);
	}
	feasibility_close(&trial.feasibility);
}

/* The node's offer, if its devices suit the pod and its quota, but too few are free. */
static const struct offer *scarce_offer(struct trial *trial, const struct node *node)
{
	const struct gpu_request *wanted = trial->feasibility.pod->request.gpu_requests;
	enum reason reason = trial_on(trial, node);

	if (reason != REASON_DEVICES_TAKEN && reason != REASON_TOO_FEW_DEVICES)
		return NULL;

	const struct offer *offer = inventory_serving(&node->inventory, wanted);

	if (offer == NULL || offer_is_replica(offer) || offer_kind(offer)->has_cards ||
	    offer_kind(offer)->is_claimed)
		return NULL;
	return MIN(wanted->units, UNITS_MAX) * offer->usable_mib <=
			       trial->feasibility.quota_left_mib
		       ? offer
		       : NULL;
}

/* For a pod that fits nowhere: marks the free devices, if they would do were they on one node. */
static bool mark_scattered_devices(struct waiting *waiting, const struct fleet *fleet,
				   const struct pod *pod)
{
	uint64_t *marks = xcalloc(waiting->slot_count, sizeof(*marks));
	int64_t wanted_units = pod->request.gpu_requests->units;
	bool has_large_node = false;
	int64_t free_units = 0;
	struct trial trial;

	trial_open(&trial, fleet, pod);
	for (size_t slot = 0; slot < waiting->slot_count; slot++) {
		struct node *node = fleet->nodes[slot];
		const struct offer *offer = scarce_offer(&trial, node);

		if (offer == NULL)
			continue;

		size_t index = (size_t)(offer - node->inventory.offers);

		marks[slot] = offer_bit(index);
		free_units += MAX(0, offer->units - node_usage(node)->offers[index].units);
		has_large_node |= offer->units >= wanted_units;
	}
	feasibility_close(&trial.feasibility);

	bool is_fragmented = has_large_node && free_units >= wanted_units;

	for (size_t slot = 0; is_fragmented && slot < waiting->slot_count; slot++)
		waiting->fragmented_offers[slot] |= marks[slot];
	free(marks);
	return is_fragmented;
}

static void keep_usable_devices(struct waiting *waiting, const struct fleet *fleet,
				const struct pod *pod)
{
	struct trial trial;

	trial_open(&trial, fleet, pod);
	for (size_t slot = 0; slot < waiting->slot_count; slot++) {
		if (waiting->fragmented_offers[slot] != 0 &&
		    place_is_found(trial_on(&trial, fleet->nodes[slot])))
			waiting->fragmented_offers[slot] = 0;
	}
	feasibility_close(&trial.feasibility);
}

/* The next pod, from *index on, that still waits for room. */
static const struct pod *next_pod(const struct waiting *waiting, const struct walk *walk,
				  size_t *index)
{
	while (*index < waiting->count) {
		const struct pod *pod = walk_to_pod(walk, waiting->uids[(*index)++]);

		if (pod != NULL && !pod_is_charged(pod) && !pod->is_gated &&
		    pod->request.gpu_request_count > 0)
			return pod;
	}
	return NULL;
}

void waiting_find_fragmentation(struct waiting *waiting, const struct walk *walk)
{
	const struct fleet *fleet = walk->fleet;
	const struct pod *pod;
	bool has_any = false;

	waiting->slot_count = fleet->slot_count;
	waiting->fragmented_offers = xcalloc(waiting->slot_count, sizeof(uint64_t));
	for (size_t i = 0; (pod = next_pod(waiting, walk, &i)) != NULL;) {
		struct verdict *verdict =
			pod->request.gpu_requests->units > 1 ? verdict_of(waiting, pod) : NULL;

		if (verdict == NULL || verdict->is_judged)
			continue;
		judge(verdict, fleet, pod);
		verdict->is_fragmented =
			!verdict->fits && mark_scattered_devices(waiting, fleet, pod);
		has_any |= verdict->is_fragmented;
	}
	for (size_t i = 0; has_any && (pod = next_pod(waiting, walk, &i)) != NULL;) {
		struct verdict *verdict = verdict_of(waiting, pod);

		if (!verdict->has_kept && (verdict->fits || !verdict->is_judged))
			keep_usable_devices(waiting, fleet, pod);
		verdict->has_kept = true;
	}
}

uint64_t waiting_fragmented_offers(const struct waiting *waiting, const struct node *node)
{
	return node->slot < waiting->slot_count ? waiting->fragmented_offers[node->slot] : 0;
}

struct wait_reason waiting_reason(struct waiting *waiting, const struct fleet *fleet,
				  const struct pod *pod)
{
	if (pod->is_gated)
		return (struct wait_reason){ "gated", "it has a scheduling gate" };
	if (pod->has_quota_gate)
		return (struct wait_reason){
			reasons[REASON_QUOTA].name,
			"it waits for its quota, behind the scheduling gate " GATE_QUOTA
		};

	struct verdict *verdict = verdict_of(waiting, pod);

	if (!verdict->is_judged)
		judge(verdict, fleet, pod);
	if (verdict->fits)
		return (struct wait_reason){ reasons[FITS].name,
					     "it fits, and is yet to be placed" };
	if (verdict->is_fragmented)
		return (struct wait_reason){ causes[CAUSE_FRAGMENTATION].name,
					     "enough GPUs are free, but on different nodes" };

	enum reason reason = pod->request.fault != NULL ? REASON_BAD_REQUEST : verdict->nearest;

	if (reason == REASON_UNKNOWN_NODE)
		return (struct wait_reason){ "no-gpu-nodes", "no node offers a GPU" };
	return (struct wait_reason){ reasons[reason].name, reasons[reason].text };
}

void waiting_free(struct waiting *waiting)
{
	for (size_t i = 0; i < waiting->count; i++)
		free(waiting->uids[i]);
	free(waiting->uids);
	free(waiting->fragmented_offers);
	rows_free(&waiting->verdicts);
}
