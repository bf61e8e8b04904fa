#include "scoring/ledger/fleet.h"

#include <string.h>

#include "common/text.h"
#include "scoring/ledger/workloads.h"

#define SLOTS_SCANNED_PER_STEP 32

struct fleet *fleet_new(const struct policy *policy)
{
	struct fleet *fleet = xcalloc(1, sizeof(*fleet));

	fleet->policy = policy;
	fleet->lowest_priority = INT32_MAX;
	return fleet;
}

struct ask fleet_ask(const struct fleet *fleet, const struct request *request)
{
	return (struct ask){ request, policy_namespace(fleet->policy, request->namespace) };
}

int64_t fleet_charged_mib(const struct fleet *fleet, const char *namespace)
{
	return accounts_charged_mib(fleet->accounts, namespace);
}

static void set_charge(struct fleet *fleet, struct pod *pod, int64_t charged_mib)
{
	accounts_add(&fleet->accounts, pod->request.namespace, charged_mib - pod->charged_mib);
	pod->charged_mib = charged_mib;
}

void fleet_node_changed(struct fleet *fleet, struct node *node)
{
	node->is_usage_current = false;
	fleet->node_revisions[node->slot] = ++fleet->revision;
	DL_DELETE2(fleet->changed, node, prev_changed, next_changed);
	DL_APPEND2(fleet->changed, node, prev_changed, next_changed);
}

static struct node *scan_for_change(const struct fleet *fleet, uint64_t revision)
{
	uint64_t first_revision = UINT64_MAX;
	struct node *first = NULL;

	for (size_t slot = 0; slot < fleet->slot_count; slot++) {
		uint64_t changed = fleet->node_revisions[slot];

		if (changed > revision && changed < first_revision && fleet->nodes[slot] != NULL) {
			first_revision = changed;
			first = fleet->nodes[slot];
		}
	}
	return first;
}

struct node *fleet_changed_since(const struct fleet *fleet, uint64_t revision)
{
	struct node *first = NULL;

	for (size_t steps = 0; first != fleet->changed; steps++) {
		struct node *earlier = (first != NULL ? first : fleet->changed)->prev_changed;

		if (fleet->node_revisions[earlier->slot] <= revision)
			break;
		/* Nodes lie far apart in memory, and their revisions together. */
		if (steps > fleet->slot_count / SLOTS_SCANNED_PER_STEP)
			return scan_for_change(fleet, revision);
		first = earlier;
	}
	return first;
}

struct pod *fleet_waiting_since(const struct fleet *fleet, uint64_t revision)
{
	struct pod *first = NULL;

	while (first != fleet->waiting &&
	       (first != NULL ? first : fleet->waiting)->prev->queued_revision > revision)
		first = (first != NULL ? first : fleet->waiting)->prev;
	return first;
}

void fleet_read_node(struct fleet *fleet, struct node *node)
{
	bool had_offers = node->inventory.offer_count > 0;
	struct pod *pod;

	fleet->unadvertised_count -= node->has_unadvertised_gpus;
	node_read(node, fleet->policy);
	fleet->unadvertised_count += node->has_unadvertised_gpus;
	DL_FOREACH(node->pods, pod) {
		if (pod_is_charged(pod))
			set_charge(fleet, pod, usage_pod_mib(pod));
	}
	fleet_node_changed(fleet, node);
	fleet->layout_revision = fleet->revision;
	if (had_offers || node->inventory.offer_count > 0)
		fleet->offers_revision = fleet->revision;
}

void fleet_set_policy(struct fleet *fleet, const struct policy *policy)
{
	fleet->policy = policy;
	fleet->policy_revision = fleet->offers_revision = fleet->layout_revision =
		++fleet->revision;
	for (size_t slot = 0; slot < fleet->slot_count; slot++) {
		if (fleet->nodes[slot] != NULL)
			fleet_read_node(fleet, fleet->nodes[slot]);
	}
}

struct node *fleet_node(const struct fleet *fleet, const char *name)
{
	uint32_t slot = directory_find(&fleet->directory, name, strlen(name));

	return slot != NO_SLOT ? fleet->nodes[slot] : NULL;
}

static uint32_t take_slot(struct fleet *fleet)
{
	size_t count = fleet->slot_count;

	for (uint32_t slot = 0; fleet->directory.count < count && slot < count; slot++) {
		if (fleet->nodes[slot] == NULL)
			return slot;
	}
	(void)ARRAY_PUSH(fleet->node_revisions, count);
	(void)ARRAY_PUSH(fleet->nodes, fleet->slot_count);
	return (uint32_t)count - 1;
}

struct node *fleet_node_named(struct fleet *fleet, const char *name)
{
	struct node *node = fleet_node(fleet, name);

	if (node != NULL)
		return node;
	node = xcalloc(1, sizeof(*node));
	node->facts.name = xstrdup(name);
	node->needs_dra_label = fleet->needs_dra_labels;
	node->slot = take_slot(fleet);
	fleet->nodes[node->slot] = node;
	DL_APPEND2(fleet->changed, node, prev_changed, next_changed);
	directory_add(&fleet->directory, name, node->slot);
	fleet_read_node(fleet, node);
	return node;
}

void fleet_drop_if_unused(struct fleet *fleet, struct node *node)
{
	if (node == NULL || node->is_present || node->pods != NULL || node->slices != NULL ||
	    node->claims != NULL)
		return;
	fleet->nodes[node->slot] = NULL;
	fleet->unadvertised_count -= node->has_unadvertised_gpus;
	DL_DELETE2(fleet->changed, node, prev_changed, next_changed);
	directory_remove(&fleet->directory, node->facts.name);
	node_facts_free(&node->facts);
	inventory_free(&node->inventory);
	node_free_usages(node);
	free(node);
}

struct node *fleet_put_node(struct fleet *fleet, struct node_facts *facts)
{
	struct node *node = fleet_node_named(fleet, facts->name);

	node->seen_revision = ++fleet->revision;
	if (node->is_present && node_facts_equal(&node->facts, facts)) {
		node_facts_free(facts);
		return node;
	}
	if (!node->is_present)
		node->added_revision = fleet->revision;
	node->is_present = true;
	node_facts_free(&node->facts);
	node->facts = *facts;
	*facts = (struct node_facts){ 0 };
	fleet_read_node(fleet, node);
	return node;
}

void fleet_remove_node(struct fleet *fleet, struct node *node)
{
	char *name = xstrdup(node->facts.name);

	node_facts_free(&node->facts);
	node->facts.name = name;
	node->is_present = false;
	fleet_read_node(fleet, node);
	fleet_drop_if_unused(fleet, node);
}

static void pods_changed(struct fleet *fleet, struct node *node, const struct pod *pod)
{
	if (pod->holder != NULL && card_checks_update(node))
		fleet_read_node(fleet, node);
	else
		fleet_node_changed(fleet, node);
}

static void attach(struct fleet *fleet, struct pod *pod, struct node *node, enum pod_state state)
{
	pod->state = state;
	pod->node = node;
	fleet->gated_count += pod->has_quota_gate;
	if (state != POD_RESERVED)
		pod_leave_reservation(pod);
	if (node == NULL) {
		pod->queued_revision = ++fleet->revision;
		DL_APPEND(fleet->waiting, pod);
		return;
	}
	node_attach(node, pod);
	fleet->far_repelling_count += pod_terms_span_nodes(&pod->constraints.pod_anti_affinity);
	if (state == POD_RESERVED) {
		DL_APPEND2(fleet->reserved, pod, prev_reserved, next_reserved);
	} else {
		set_charge(fleet, pod, usage_pod_mib(pod));
		if (pod->request.gpu_request_count > 0)
			fleet->lowest_priority = MIN(fleet->lowest_priority, pod->priority);
	}
	pods_changed(fleet, node, pod);
}

/* Returns the node that it was on, for fleet_drop_if_unused(). */
static struct node *detach(struct fleet *fleet, struct pod *pod)
{
	struct node *node = pod->node;

	fleet->gated_count -= pod->has_quota_gate;
	if (node == NULL) {
		DL_DELETE(fleet->waiting, pod);
		return NULL;
	}
	node_detach(node, pod);
	fleet->far_repelling_count -= pod_terms_span_nodes(&pod->constraints.pod_anti_affinity);
	if (pod->state == POD_RESERVED)
		DL_DELETE2(fleet->reserved, pod, prev_reserved, next_reserved);
	set_charge(fleet, pod, 0);
	pods_changed(fleet, node, pod);
	return node;
}

void fleet_assign(struct fleet *fleet, struct pod *pod, struct node *node, struct grant *grant,
		  enum pod_state state)
{
	struct node *left = detach(fleet, pod);

	grant_free(&pod->grant);
	pod->grant = *grant;
	*grant = (struct grant){ 0 };
	attach(fleet, pod, node, state);
	fleet_drop_if_unused(fleet, left);
}

void fleet_release(struct fleet *fleet, struct pod *pod)
{
	fleet_assign(fleet, pod, NULL, &(struct grant){ 0 }, POD_WAITING);
}

struct pod *fleet_pod(const struct fleet *fleet, const char *uid)
{
	struct pod *pod;

	HASH_FIND_STR(fleet->pods, uid, pod);
	return pod;
}

void fleet_remove_pod(struct fleet *fleet, struct pod *pod)
{
	struct node *promised = pod->nominated_node ? fleet_node(fleet, pod->nominated_node) : NULL;

	/* A card that was kept for it may be opened now. */
	if (promised != NULL)
		fleet_node_changed(fleet, promised);
	fleet_drop_if_unused(fleet, detach(fleet, pod));
	fleet->revision++;
	HASH_DEL(fleet->pods, pod);
	pod_leave_reservation(pod);
	workloads_remove(&fleet->workloads, pod);
	pod_free(pod);
}

static void inherit_holder(struct node *node, struct holder *holder, const struct holder *old)
{
	if (holder == NULL || old == NULL)
		return;
	/* While its init container runs again after a reboot, the status names no card. */
	if (holder->uuid[0] == '\0')
		TEXT_SET(holder->uuid, old->uuid);
	/* A check that is run again may fail only because tenants have the card's memory. */
	holder->usable_mib = holder->usable_mib > 0 ? holder->usable_mib : old->usable_mib;
	holder->has_failed_check &= holder->usable_mib == 0;
	holder->is_closing = old->is_closing;
	holder->since_ms = holder->is_ready == old->is_ready ? old->since_ms : 0;
	if (holder->is_ready && !old->is_ready)
		node->holder_failures = 0;
}

static void replace_pod(struct fleet *fleet, struct pod *old, struct pod *pod)
{
	bool is_bound = pod->node_name != NULL;
	struct node *node = is_bound ? fleet_node_named(fleet, pod->node_name) : old->node;

	pod->history = old->history;
	old->history.reservation = NULL;
	inherit_holder(node, pod->holder, old->holder);
	/* A grant is fixed at bind, whatever is done to its record later. */
	if (!is_bound || (old->state == POD_BOUND && old->grant.is_ours)) {
		grant_free(&pod->grant);
		pod->grant = old->grant;
		old->grant = (struct grant){ 0 };
	}
	attach(fleet, pod, node, is_bound ? POD_BOUND : old->state);
	fleet_remove_pod(fleet, old);
}

struct pod *fleet_put_pod(struct fleet *fleet, struct pod *pod)
{
	struct pod *old = fleet_pod(fleet, pod->uid);
	bool is_new = old == NULL;

	if (!is_new && old->state == POD_BOUND && pod->node_name == NULL) {
		pod_free(pod);
		return old;
	}
	if (!is_new)
		replace_pod(fleet, old, pod);
	else if (pod->node_name != NULL)
		attach(fleet, pod, fleet_node_named(fleet, pod->node_name), POD_BOUND);
	else
		attach(fleet, pod, NULL, POD_WAITING);
	HASH_ADD_KEYPTR(hh, fleet->pods, pod->uid, (unsigned)strlen(pod->uid), pod);
	workloads_add(&fleet->workloads, pod);
	if (is_new)
		pod->history.arrival = pod->history.seen_revision = ++fleet->revision;
	if (is_new && fleet->on_new_pod != NULL)
		fleet->on_new_pod(fleet->context, pod);
	return pod;
}

void fleet_free(struct fleet *fleet)
{
	struct pod *pod;
	struct pod *next;

	if (fleet == NULL)
		return;
	HASH_ITER(hh, fleet->pods, pod, next)
		fleet_remove_pod(fleet, pod);
	for (enum dra_type type = 0; type < DRA_TYPE_COUNT; type++)
		dra_objects_sweep(fleet, type, UINT64_MAX);
	for (size_t slot = 0; slot < fleet->slot_count; slot++) {
		if (fleet->nodes[slot] == NULL)
			continue;
		fleet->nodes[slot]->is_present = false;
		fleet_drop_if_unused(fleet, fleet->nodes[slot]);
	}
	budgets_sweep(&fleet->budgets, UINT64_MAX);
	directory_free(&fleet->directory);
	free(fleet->nodes);
	free(fleet->node_revisions);
	free(fleet);
}
