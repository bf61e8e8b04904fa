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

/* Pods that fit alike. */
struct queued_class {
	size_t pod_count;
	int64_t new_node_mib;
	uint64_t checked_revision; /* no node has room for them, up to this change */
	int64_t quota_needed_mib;  /* unless this much quota is left */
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
	return pod_is_pending(pod) &&
	       (pod->has_quota_gate ||
		(pod->request.gpu_request_count > 0 && pod->state == POD_WAITING &&
		 is_profile_of(pod->scheduler_name, fleet->scheduler_name) &&
		 has_quota(fleet, pod)));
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
	/* A move has kept a place for it, and the quota for that. */
	if (queued->is_held && (!pod->has_quota_gate || pod->state == POD_RESERVED))
		queued->is_held = gate->is_sorted = false;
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

static bool has_any_gate(const struct fleet *fleet)
{
	const struct pod *pod;

	DL_FOREACH(fleet->waiting, pod) {
		if (pod->has_quota_gate)
			return true;
	}
	return false;
}

/* False if the effort ran out. */
static bool take_in_pods(struct quota_gate *gate)
{
	const struct fleet *fleet = gate->fleet;
	struct pod *pod;

	gate->reviews++;
	DL_FOREACH2(fleet->reserved, pod, next_reserved) {
		if (is_in_line(fleet, pod))
			enqueue(gate, pod);
	}
	DL_FOREACH(has_any_gate(fleet) ? fleet->waiting : NULL, pod) {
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

/* NULL after the last of its namespace. */
static struct queued_pod *next_in_line(const struct queued_pod *queued)
{
	struct queued_pod *next = queued->hh.next;

	return next && text_equal(next->pod->request.namespace, queued->pod->request.namespace)
		       ? next
		       : NULL;
}

static int64_t quota_left_mib(const struct quota_gate *gate, const struct pod *pod)
{
	return feasible_quota_left_mib(&(struct what_if){ .fleet = gate->fleet }, pod);
}

/* Returns whether any pod is still held. */
static bool share_quota(struct quota_gate *gate, struct queued_pod *first)
{
	int64_t left_mib = 0;
	int64_t ahead_mib = 0;
	bool holds_any = false;

	for (struct queued_pod *each = first, *last = NULL; each != NULL;
	     last = each, each = next_in_line(each)) {
		int64_t mib = each->pod->state == POD_WAITING ? each->class->new_node_mib : 0;

		if (last == NULL || last->pod->priority != each->pod->priority)
			left_mib = quota_left_mib(gate, each->pod);
		each->ahead_mib = ahead_mib;
		if (mib == 0 || mib <= left_mib - ahead_mib) {
			ahead_mib += mib;
			gate->is_sorted &= !each->is_held;
			each->is_held = false;
		}
		holds_any |= each->is_held;
	}
	return holds_any;
}

static bool can_run_on(struct quota_gate *gate, struct queued_class *class,
		       struct feasibility *feasibility, struct node *node)
{
	const struct pod *pod = feasibility->pod;
	struct victim_search search = { gate->fleet, pod, .choice = VICTIMS_EVICTABLE };
	struct victims victims = { 0 };
	struct placement placement;
	enum reason reason = feasibility_on(feasibility, node, &placement);
	bool can_run = place_is_found(reason);
	int64_t needed_mib = reason == REASON_QUOTA ? placement_total_mib(&placement) : 0;

	gate->effort_left--;
	if (!can_run && reason != REASON_QUOTA && reasons[reason].is_about_room &&
	    !pod->never_preempts && pod->priority > gate->fleet->lowest_priority) {
		can_run = victims_on_node(&search, node, &victims);
		needed_mib = search.obstacles.quota_needed_mib;
		victims_free(&victims);
		gate->effort_left -= EFFORT_OF_VICTIMS;
	}
	if (needed_mib > 0)
		class->quota_needed_mib = MIN(class->quota_needed_mib, needed_mib);
	return can_run;
}

/* On a node that exists, at once or by preempting. A false is not final if the effort ran out. */
static bool can_run(struct quota_gate *gate, const struct queued_pod *queued)
{
	const struct fleet *fleet = gate->fleet;
	struct queued_class *class = queued->class;
	const struct what_if as_it_is = { .fleet = fleet };
	struct feasibility feasibility;
	bool is_found = false;

	feasibility_open(&feasibility, &as_it_is, queued->pod);
	if (feasibility.quota_left_mib >= class->quota_needed_mib) {
		class->checked_revision = 0;
		class->quota_needed_mib = QUOTA_UNLIMITED;
	}
	for (struct node *node = fleet_changed_since(fleet, class->checked_revision);
	     node != NULL && !is_found && gate->effort_left > 0; node = node->next_changed) {
		is_found = can_run_on(gate, class, &feasibility, node);
		if (!is_found)
			class->checked_revision = fleet->node_revisions[node->slot];
	}
	feasibility_close(&feasibility);
	return is_found;
}

/* One at a time, since the room that was found may be for one pod only. */
static void let_one_overtake(struct quota_gate *gate, struct queued_pod *first, int64_t now_ms)
{
	bool is_turn_taken = false;

	for (struct queued_pod *each = first; each != NULL && !(is_turn_taken && each->is_held);
	     each = next_in_line(each)) {
		bool has_room = can_run(gate, each);

		if (!has_room && gate->effort_left <= 0)
			return;
		each->has_room_ms = !has_room                ? 0
				    : each->has_room_ms != 0 ? each->has_room_ms
							     : now_ms;
		if (has_room && each->is_held)
			each->is_held = gate->is_sorted = false;
		is_turn_taken |= has_room && now_ms - each->has_room_ms < GATE_PATIENCE_MS;
	}
}

bool quota_gate_review(struct quota_gate *gate, int64_t now_ms)
{
	struct queued_pod *previous = NULL;

	if (gate->policy_revision != gate->fleet->policy_revision)
		quota_gate_free(gate);
	gate->policy_revision = gate->fleet->policy_revision;
	gate->effort_left = EFFORT_A_REVIEW;
	if (!take_in_pods(gate))
		return false;
	if (!gate->is_sorted)
		HASH_SORT(gate->queue, compare_places);
	gate->is_sorted = true;
	for (struct queued_pod *each = gate->queue; each != NULL; each = each->hh.next) {
		if ((previous == NULL || next_in_line(previous) == NULL) && share_quota(gate, each))
			let_one_overtake(gate, each, now_ms);
		previous = each;
	}
	return gate->effort_left > 0;
}

void quota_gate_free(struct quota_gate *gate)
{
	gate->reviews++;
	drop_unseen(gate);
}
