/*
 * Pods that fit as things are, or after moves, go first. Idle nodes are then ranked by how many of
 * the rest each could take, and cut in that order, until no cut helps. Nodes that the same pods
 * could use are planned as one heap of cards, so that a greedy first node does not spoil the
 * second.
 */
#include "commands/plan/recut.h"

#include <string.h>

#include "commands/plan/recut_choose.h"
#include "common/text.h"
#include "scoring/ledger/feasible.h"

struct candidate {
	const struct node *node;
	bool is_named;
	size_t pod_count;
	uint64_t contenders;
};

bool recut_place(struct what_if *what_if, const struct pod *pod, const struct node *node)
{
	struct placement placement;
	bool fits = place_is_found(feasible(what_if, pod, node, &placement));

	if (fits)
		what_if_add_pod(what_if, pod, node, &placement);
	return fits;
}

static void add_pod(struct pod_list *list, const struct pod *pod)
{
	*ARRAY_PUSH(list->pods, list->count) = pod;
}

static void sort_by_urgency(struct pod_list *list)
{
	if (list->count > 1)
		qsort(list->pods, list->count, sizeof(*list->pods), pod_compare_urgency);
}

static struct pod_list list_waiting(const struct fleet *fleet)
{
	struct pod_list list = { 0 };
	const struct pod *pod;

	DL_FOREACH(fleet->waiting, pod) {
		if (request_wants_gpu(&pod->request) && pod_is_waiting(pod))
			add_pod(&list, pod);
	}
	sort_by_urgency(&list);
	return list;
}

static void add_named_recuts(struct recut_plan *plan)
{
	for (size_t i = 0; plan->drain->config != NULL && i < plan->drain->node_count; i++) {
		const struct node *node = plan->drain->nodes[i];
		struct recut *recut = ARRAY_PUSH(plan->recuts, plan->recut_count);

		*recut = (struct recut){ node, what_if_node(plan->what_if, node->slot),
					 .cut.model = recut_model(node) };
		TEXT_SET(recut->cut.stock_config, plan->drain->config);
	}
}

struct recut *recut_of(const struct recut_plan *plan, const struct node *node)
{
	for (size_t i = 0; i < plan->recut_count; i++) {
		if (plan->recuts[i].before == node)
			return &plan->recuts[i];
	}
	return NULL;
}

/* The list of a pod that the planner places, or fails to. */
static struct pod_list *place_by_planner(struct recut_plan *plan, const struct pod *pod)
{
	size_t steps_before;
	size_t steps_after;

	repack_steps(plan->repack, &steps_before);

	const struct node *node = repack_help(plan->repack, pod);

	repack_steps(plan->repack, &steps_after);
	if (node == NULL)
		return &plan->waiting;
	if (recut_of(plan, node) != NULL)
		return &recut_of(plan, node)->helped;
	return steps_after > steps_before ? &plan->fit_after_moves : &plan->fit_now;
}

static void place_without_cutting(struct recut_plan *plan)
{
	struct pod_list waiting = list_waiting(plan->what_if->fleet);

	for (size_t i = 0; i < waiting.count; i++)
		add_pod(place_by_planner(plan, waiting.pods[i]), waiting.pods[i]);
	free(waiting.pods);
	for (size_t i = 0; i < plan->eviction_count; i++) {
		if (plan->evictions[i].fate == FATE_WAITS)
			add_pod(&plan->waiting, plan->evictions[i].pod);
	}
	sort_by_urgency(&plan->waiting);
}

/* A node that is drained for the best cut stays cordoned until here. */
static enum recut_blocker blocker_in_plan(const struct recut_plan *plan, const struct node *node)
{
	enum recut_blocker blocker = recut_blocker(what_if_node(plan->what_if, node->slot));

	if (!plan->drain->is_for_recut || !drain_has_node(plan->drain, node))
		return blocker;
	if (plan->drain->config != NULL)
		return RECUT_CHANGING;
	return blocker == RECUT_CORDONED ? RECUT_FREE : blocker;
}

/* Those that the user named, then the most pods first, and for as many the smaller node. */
static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left;
	const struct candidate *b = right;

	if (a->is_named != b->is_named)
		return a->is_named ? -1 : 1;
	if (a->pod_count != b->pod_count)
		return a->pod_count > b->pod_count ? -1 : 1;
	if (a->node->inventory.gpu_count != b->node->inventory.gpu_count)
		return a->node->inventory.gpu_count < b->node->inventory.gpu_count ? -1 : 1;
	return strcmp(a->node->facts.name, b->node->facts.name);
}

static struct candidate *rank_candidates(struct recut_plan *plan, size_t *count)
{
	const struct fleet *fleet = plan->what_if->fleet;
	struct candidate *candidates = NULL;

	for (uint32_t slot = 0; slot < fleet->slot_count; slot++) {
		const struct node *node = fleet->nodes[slot];

		if (node == NULL ||
		    (node->inventory.offer_count == 0 && node->inventory.model[0] == '\0'))
			continue;

		enum recut_blocker blocker = blocker_in_plan(plan, node);

		plan->nodes_by_blocker[blocker]++;
		if (blocker != RECUT_FREE || plan->waiting.count == 0)
			continue;

		struct choice choice = recut_choose(plan->what_if, &plan->waiting, node, 0);

		if (choice.pods.count > 0)
			*ARRAY_PUSH(candidates, *count) =
				(struct candidate){ node, drain_has_node(plan->drain, node),
						    choice.pods.count, choice.contenders };
		choice_free(&choice);
	}
	if (*count > 1)
		qsort(candidates, *count, sizeof(*candidates), compare_candidates);
	return candidates;
}

static uint32_t peer_cards(const struct candidate *first, size_t count)
{
	int64_t cards = 0;

	for (size_t i = 1; i < count && first->contenders != 0; i++) {
		if (first[i].contenders == first->contenders &&
		    recut_model(first[i].node) == recut_model(first->node))
			cards += first[i].node->inventory.gpu_count;
	}
	return (uint32_t)cards;
}

static void drop_from(struct pod_list *list, const struct pod *pod)
{
	size_t i = 0;

	while (list->pods[i] != pod)
		i++;
	memmove(&list->pods[i], &list->pods[i + 1], (--list->count - i) * sizeof(*list->pods));
}

static void note_return(struct recut_plan *plan, const struct pod *pod, const struct node *node)
{
	for (size_t i = 0; i < plan->eviction_count; i++) {
		if (plan->evictions[i].pod == pod)
			plan->evictions[i] =
				(struct eviction){ pod, FATE_RUNS, node,
						   inventory_serving(&node->inventory,
								     pod->request.gpu_requests) };
	}
}

/* Its pods are tried again, since one may select a label that only the trial had. */
static void apply(struct recut_plan *plan, const struct node *node, struct choice *choice)
{
	struct recut recut = { node, recut_apply(plan->what_if, node, &choice->cut),
			       .cut = choice->cut };

	for (size_t i = 0; i < choice->pods.count; i++) {
		const struct pod *pod = choice->pods.pods[i];

		if (!recut_place(plan->what_if, pod, node))
			continue;
		add_pod(&recut.helped, pod);
		note_return(plan, pod, recut.after);
		drop_from(&plan->waiting, pod);
	}
	if (recut.helped.count == 0) {
		recut_undo(plan->what_if, node);
		return;
	}
	choice->cut = (struct node_cut){ 0 };
	*ARRAY_PUSH(plan->recuts, plan->recut_count) = recut;
}

static void reopen_uncut_nodes(struct recut_plan *plan)
{
	for (size_t i = 0; plan->drain->is_for_recut && i < plan->drain->node_count; i++) {
		if (recut_of(plan, plan->drain->nodes[i]) == NULL)
			recut_undo(plan->what_if, plan->drain->nodes[i]);
	}
}

struct recut_plan recut_plan_make(const struct fleet *fleet, const struct drain *drain)
{
	struct recut_plan plan = { drain, .repack = repack_new(fleet, (struct repack_rules){ 0 }) };
	size_t count = 0;

	plan.what_if = repack_what_if(plan.repack);
	plan.evictions = drain_suppose(drain, plan.repack, &plan.eviction_count);
	add_named_recuts(&plan);
	place_without_cutting(&plan);

	struct candidate *candidates = rank_candidates(&plan, &count);

	for (size_t i = 0; i < count && plan.waiting.count > 0; i++) {
		const struct node *node = candidates[i].node;
		struct choice choice = recut_choose(plan.what_if, &plan.waiting, node,
						    peer_cards(&candidates[i], count - i));

		if (choice.pods.count > 0)
			apply(&plan, node, &choice);
		choice_free(&choice);
	}
	reopen_uncut_nodes(&plan);
	free(candidates);
	return plan;
}

bool recut_withdraws(const struct recut *recut, const struct offer *before)
{
	const struct offer *after = inventory_offer(&recut->after->inventory, before->resource);

	return !offer_kind(before)->has_cards &&
	       (after == NULL || !text_equal(after->profile, before->profile));
}

void recut_plan_free(struct recut_plan *plan)
{
	for (size_t i = 0; i < plan->recut_count; i++) {
		free(plan->recuts[i].cut.cuts);
		free(plan->recuts[i].helped.pods);
	}
	free(plan->recuts);
	free(plan->fit_now.pods);
	free(plan->waiting.pods);
	free(plan->fit_after_moves.pods);
	free(plan->evictions);
	repack_free(plan->repack);
}
