#include "scoring/waiting/quota_gate.h"

#include <assert.h>
#include <string.h>

#include "common/text.h"
#include "scoring/ledger/new_node.h"
#include "scoring/waiting/victims.h"

/* In trials of a pod on a node. */
#define EFFORT_A_REVIEW 2000
#define EFFORT_OF_NEW_NODES 100
#define EFFORT_OF_VICTIMS 10

#define LOOK_AGAIN_MS 30000

/* Pods that fit alike. */
struct queued_class {
	size_t pod_count;
	int64_t new_node_mib;
	uint64_t checked_revision; /* no node has room for them, up to this change */
	int64_t quota_needed_mib;  /* unless this much quota is left */
	int64_t again_at_ms;       /* or it is this late, where the obstacle is not on the node */
	struct {
		uint64_t review;
		bool has_looked;
		int64_t room_mib;    /* what one would be charged on a node that exists; or 0 */
		int64_t overdue_mib; /* for those to which no node has come */
		bool is_being_tried; /* one has room, and no gate */
	} now;
	UT_hash_handle hh;
	char key[];
};

static bool has_quota(const struct fleet *fleet, const struct pod *pod)
{
	return fleet_ask(fleet, &pod->request).rule->quota_mib != NO_QUOTA;
}

/* The least that the pod would be charged on a new node; 0 if none would take it. */
static int64_t new_node_mib(const struct fleet *fleet, const struct pod *pod)
{
	const struct policy *policy = fleet->policy;
	struct what_if what_if = { fleet, .heed = HEED_NONE };
	int64_t least_mib = 0;

	for (size_t i = 0; has_quota(fleet, pod) && i < policy->pool_count; i++) {
		if (!pool_grows(&policy->pools[i]))
			continue;

		const struct node *node =
			what_if_add_new_node_for(&what_if, &policy->pools[i], &pod->constraints);
		struct feasibility feasibility;
		struct placement placement;

		feasibility_open(&feasibility, &what_if, pod);
		feasibility.quota_left_mib = QUOTA_UNLIMITED;

		enum reason reason = feasibility_on(&feasibility, node, &placement);
		int64_t mib = placement_total_mib(&placement);

		/* An autoscaler finds a zone that suits its affinity. */
		if ((place_is_found(reason) || reason == REASON_POD_AFFINITY) && mib > 0)
			least_mib = least_mib > 0 ? MIN(least_mib, mib) : mib;
		feasibility_close(&feasibility);
	}
	what_if_free(&what_if);
	return least_mib;
}

bool quota_gate_is_needed(const struct fleet *fleet, const struct pod *pod)
{
	return new_node_mib(fleet, pod) > 0;
}

static struct queued_class *join_class(struct quota_gate *gate, const struct pod *pod)
{
	const int32_t traits[] = { pod->priority, pod->never_preempts };
	struct queued_class *class;
	struct buffer key = { 0 };

	buffer_append(&key, traits, sizeof(traits));
	request_key(&pod->request, &key);
	constraints_key(&pod->constraints, &key);
	HASH_FIND(hh, gate->classes, key.bytes, key.length, class);
	if (class == NULL) {
		class = xcalloc(1, sizeof(*class) + key.length);
		class->new_node_mib = new_node_mib(gate->fleet, pod);
		class->quota_needed_mib = QUOTA_UNLIMITED;
		class->again_at_ms = INT64_MAX;
		memcpy(class->key, key.bytes, key.length);
		HASH_ADD(hh, gate->classes, key, (unsigned)key.length, class);
		gate->effort_left -= EFFORT_OF_NEW_NODES;
	}
	gate->effort_left--;
	buffer_free(&key);
	class->pod_count++;
	return class;
}

/* The pod may be NULL. */
static void set_pod(struct quota_gate *gate, struct queued_pod *queued, struct pod *pod)
{
	struct queued_class *old = queued->class;

	queued->class = pod != NULL ? join_class(gate, pod) : NULL;
	if (old != NULL && --old->pod_count == 0) {
		HASH_DEL(gate->classes, old);
		free(old);
	}
	pod_free(queued->pod);
	queued->pod = pod != NULL ? pod_retain(pod) : NULL;
}

static bool is_in_line(const struct fleet *fleet, const struct pod *pod)
{
	if (pod->has_quota_gate)
		return pod_is_pending(pod);
	return (pod_is_pending(pod) || pod->is_placeholder) && pod->request.gpu_request_count > 0 &&
	       is_profile_of(pod->scheduler_name, fleet->scheduler_name) && has_quota(fleet, pod);
}

static void let_go(struct quota_gate *gate, struct queued_pod *queued)
{
	if (!queued->is_held)
		return;
	queued->is_held = gate->is_sorted = false;
	queued->let_go_ms = gate->now_ms;
}

static void enqueue(struct quota_gate *gate, struct pod *pod)
{
	size_t uid_size = strlen(pod->uid) + 1;
	struct queued_pod *queued;

	HASH_FIND_STR(gate->queue, pod->uid, queued);
	if (queued == NULL) {
		queued = xcalloc(1, sizeof(*queued) + uid_size);
		queued->is_held = true;
		memcpy(queued->uid, pod->uid, uid_size);
		HASH_ADD_STR(gate->queue, uid, queued);
		gate->is_sorted = false;
	}
	if (queued->pod != pod)
		set_pod(gate, queued, pod);
	/* One that is reserved has the place that a move kept for it, and the quota for that. */
	if (!pod->has_quota_gate || pod->state == POD_RESERVED)
		let_go(gate, queued);
	if (queued->class->now.review != gate->reviews)
		memset(&queued->class->now, 0, sizeof(queued->class->now));
	queued->class->now.review = gate->reviews;
	queued->seen_in_review = gate->reviews;
}

static void drop_unseen(struct quota_gate *gate)
{
	struct queued_pod *queued;
	struct queued_pod *next;

	HASH_ITER(hh, gate->queue, queued, next) {
		if (queued->seen_in_review == gate->reviews)
			continue;
		assert((queued == gate->queue) == (queued->hh.prev == NULL));
		HASH_DEL(gate->queue, queued);
		set_pod(gate, queued, NULL);
		free(queued);
	}
}

/* False if the effort ran out. */
static bool take_in_pods(struct quota_gate *gate)
{
	const struct fleet *fleet = gate->fleet;
	bool has_any = fleet->gated_count > 0;
	struct pod *pod;

	gate->reviews++;
	DL_FOREACH2(has_any ? fleet->reserved : NULL, pod, next_reserved) {
		if (is_in_line(fleet, pod))
			enqueue(gate, pod);
	}
	DL_FOREACH(has_any ? fleet->waiting : NULL, pod) {
		if (gate->effort_left <= 0)
			return false;
		if (is_in_line(fleet, pod))
			enqueue(gate, pod);
	}
	drop_unseen(gate);
	return true;
}

/* A node may be on its way for a pod that has no gate, so only a higher priority goes before it. */
static int compare_places(const struct queued_pod *a, const struct queued_pod *b)
{
	int order = strcmp(a->pod->request.namespace, b->pod->request.namespace);

	if (order == 0 && a->pod->priority == b->pod->priority)
		order = a->is_held - b->is_held;
	return order != 0 ? order : pod_compare_urgency(&a->pod, &b->pod);
}

/* What the pod would be charged on the node, at once or by preempting; 0 if it cannot run there. */
static int64_t room_on(struct quota_gate *gate, struct queued_class *class,
		       struct feasibility *feasibility, struct node *node)
{
	const struct pod *pod = feasibility->pod;
	struct victim_search search = { gate->fleet, pod, .choice = VICTIMS_EVICTABLE };
	struct victims victims = { 0 };
	struct placement placement;
	enum reason reason = feasibility_on(feasibility, node, &placement);
	int64_t mib = placement_total_mib(&placement);

	gate->effort_left--;
	if (place_is_found(reason))
		return mib;
	if (reason == REASON_QUOTA) {
		search.obstacles.quota_needed_mib = mib;
	} else if (reasons[reason].is_about_room && !pod->never_preempts &&
		   pod->priority > gate->fleet->lowest_priority) {
		victims_on_node(&search, node, &victims);
		gate->effort_left -= EFFORT_OF_VICTIMS;
	}
	if (search.obstacles.quota_needed_mib > 0)
		class->quota_needed_mib =
			MIN(class->quota_needed_mib, search.obstacles.quota_needed_mib);
	if (search.obstacles.has_budget || reason == REASON_POD_AFFINITY ||
	    reason == REASON_POD_ANTI_AFFINITY)
		class->again_at_ms = MIN(class->again_at_ms, gate->now_ms + LOOK_AGAIN_MS);
	mib = grant_total_mib(&victims.grant);
	victims_free(&victims);
	return mib;
}

/* Finds the class's room_mib, from the nodes that have changed. False if the effort ran out. */
static bool look_for_room(struct quota_gate *gate, const struct queued_pod *queued)
{
	const struct fleet *fleet = gate->fleet;
	struct queued_class *class = queued->class;
	const struct what_if as_it_is = { .fleet = fleet };
	struct feasibility feasibility;
	struct node *node;

	if (class->now.has_looked)
		return true;
	feasibility_open(&feasibility, &as_it_is, queued->pod);
	if (feasibility.quota_left_mib >= class->quota_needed_mib ||
	    gate->now_ms >= class->again_at_ms) {
		class->checked_revision = 0;
		class->quota_needed_mib = QUOTA_UNLIMITED;
		class->again_at_ms = INT64_MAX;
	}
	for (node = fleet_changed_since(fleet, class->checked_revision);
	     node != NULL && gate->effort_left > 0; node = node->next_changed) {
		int effort_left = gate->effort_left;

		class->now.room_mib = room_on(gate, class, &feasibility, node);
		if (class->now.room_mib > 0) {
			/* This trial is made in every review, which must still come to an end. */
			gate->effort_left = effort_left;
			break;
		}
		class->checked_revision = fleet->node_revisions[node->slot];
	}
	feasibility_close(&feasibility);
	class->now.has_looked = node == NULL || class->now.room_mib > 0;
	return class->now.has_looked;
}

static bool is_overdue(const struct quota_gate *gate, const struct queued_pod *queued)
{
	return !queued->is_held && gate->now_ms - queued->let_go_ms >= GATE_NEW_NODE_MS;
}

/* What keeps this pod waiting would keep those like it too, unless it may be a volume of its own.
 */
static bool speaks_for_its_class(const struct quota_gate *gate, const struct queued_pod *queued)
{
	return !is_overdue(gate, queued) || !queued->pod->has_volume_claims;
}

/* These two take the pods of one namespace, and return false if the effort ran out. */

static bool share_quota(struct quota_gate *gate, struct queued_pod *first, struct queued_pod *end)
{
	int64_t left_mib = feasible_quota_left_mib(
		&(struct what_if){ gate->fleet, .heed = HEED_NONE }, first->pod);
	int64_t ahead_mib = 0;

	for (struct queued_pod *each = first; each != end; each = each->hh.next) {
		struct queued_class *class = each->class;

		each->ahead_mib = ahead_mib + class->now.overdue_mib;
		if (each->pod->state == POD_RESERVED) {
			ahead_mib += grant_total_mib(&each->pod->grant);
			continue;
		}
		if (class->new_node_mib == 0)
			let_go(gate, each);
		if (class->new_node_mib > left_mib - each->ahead_mib)
			continue;
		if (!look_for_room(gate, each))
			return false;

		/* The cards that exist may be larger than a new node's. */
		int64_t mib = MAX(class->new_node_mib, class->now.room_mib);

		if (mib > left_mib - each->ahead_mib)
			continue;
		let_go(gate, each);
		if (!is_overdue(gate, each))
			ahead_mib += mib;
		else if (speaks_for_its_class(gate, each))
			class->now.overdue_mib += mib;
	}
	return true;
}

/* One at a time, since the room that was found may be for one pod only. */
static bool let_one_overtake(struct quota_gate *gate, struct queued_pod *first,
			     struct queued_pod *end)
{
	bool is_turn_taken = false;

	for (struct queued_pod *each = first; each != end && !(is_turn_taken && each->is_held);
	     each = each->hh.next) {
		struct queued_class *class = each->class;

		if (each->pod->state == POD_RESERVED ||
		    (each->is_held && class->now.is_being_tried))
			continue;
		if (!look_for_room(gate, each))
			return false;
		if (class->now.room_mib == 0) {
			each->has_room_ms = 0;
			continue;
		}
		let_go(gate, each);
		each->has_room_ms = each->has_room_ms != 0 ? each->has_room_ms : gate->now_ms;
		is_turn_taken |= gate->now_ms - each->has_room_ms < GATE_TURN_MS;
		class->now.is_being_tried |= speaks_for_its_class(gate, each);
	}
	return true;
}

/* Takes the step for each namespace in which a pod is held. */
static bool for_each_line(struct quota_gate *gate,
			  bool (*step)(struct quota_gate *gate, struct queued_pod *first,
				       struct queued_pod *end))
{
	bool is_done = true;

	for (struct queued_pod *first = gate->queue, *end; first != NULL; first = end) {
		const char *namespace = first->pod->request.namespace;
		bool holds_any = false;

		for (end = first; end != NULL && text_equal(end->pod->request.namespace, namespace);
		     end = end->hh.next)
			holds_any |= end->is_held;
		is_done &= !holds_any || step(gate, first, end);
	}
	return is_done;
}

bool quota_gate_review(struct quota_gate *gate, int64_t now_ms)
{
	if (gate->policy_revision != gate->fleet->policy_revision)
		quota_gate_free(gate);
	gate->policy_revision = gate->fleet->policy_revision;
	gate->now_ms = now_ms;
	gate->effort_left = EFFORT_A_REVIEW;
	if (!take_in_pods(gate))
		return false;
	if (!gate->is_sorted)
		HASH_SORT(gate->queue, compare_places);
	gate->is_sorted = true;
	return for_each_line(gate, share_quota) && for_each_line(gate, let_one_overtake);
}

void quota_gate_free(struct quota_gate *gate)
{
	gate->reviews++;
	drop_unseen(gate);
}
