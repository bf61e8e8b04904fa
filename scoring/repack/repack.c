/* One round over the fleet, and every kind of step but the one that makes room. */
#include "scoring/repack/repack.h"

#include "scoring/ranking/cards.h"
#include "scoring/repack/make_room.h"
#include "scoring/repack/places.h"

/* A node is nearly empty with no more than this share of its GPUs booked. */
#define NEARLY_EMPTY 0.5
/* A pool is busy with more than this share. */
#define BUSY_POOL 0.75

struct node_load {
	double used_cards;
	uint32_t slot;
};

static bool is_waiting(const struct repack *repack, const struct pod *pod)
{
	return pod != NULL && pod->state == POD_WAITING && pod->request.gpu_request_count > 0 &&
	       pod->request.fault == NULL && pod_is_pending(pod) && pod->nominated_node == NULL &&
	       pod_is_scheduled_here(repack->fleet, pod);
}

static bool remake(struct repack *repack, const struct pod *pod)
{
	if (!pod->mobility.is_delivered || repack_hindrance(repack, pod) != HINDRANCE_NONE)
		return false;

	struct place *place = places_find(repack, (struct search){ .pod = pod });

	if (place == NULL)
		return false;
	planner_replace(repack, pod, place);
	planner_add_step(repack, STEP_OTHER_DEVICE, NULL, NULL);
	return true;
}

static bool may_move_running_pods(const struct repack *repack)
{
	const struct policy *policy = repack->fleet->policy;
	bool may = !repack->rules.heeds_policy || policy->other_nodes.settings.repack.running;

	for (size_t i = 0; !may && i < policy->pool_count; i++)
		may = policy->pools[i].settings.repack.running;
	return may;
}

/* If something that slicefit cannot see keeps the pod off the node, others leave it in vain. */
static bool is_understood(const struct pod *pod)
{
	return !pod->mobility.has_unchecked_needs && !pod->has_own_claims &&
	       !pod->mobility.has_strict_spread;
}

static bool help_waiting_pod(struct repack *repack, const struct pod *pod)
{
	const struct repack_rules *rules = &repack->rules;

	if (repack->round.room_moves == 0) {
		struct place *place =
			places_find(repack, (struct search){ pod, .is_as_it_is = true });

		/* The scheduler will bind it, so no move may count on that room. */
		if (place != NULL && !pod->has_quota_gate)
			planner_bind(repack, place);
		if (place != NULL || repack->is_paused ||
		    (rules->helps != NULL && !rules->helps(rules->context, pod)))
			return false;
		if (remake(repack, pod))
			return true;
		if (repack->is_paused || !may_move_running_pods(repack) || !is_understood(pod) ||
		    pod->has_quota_gate || *places_failed_round(repack, pod) == repack->round_count)
			return false;
	}
	if (make_room(repack, pod))
		return true;
	if (!repack->is_paused)
		*places_failed_round(repack, pod) = repack->round_count;
	return false;
}

static bool move_pod(struct repack *repack, struct resident *resident, struct search search)
{
	planner_evict(repack, resident);

	struct place *place = places_find(repack, search);

	if (place != NULL)
		planner_replace(repack, resident->pod, place);
	return place != NULL;
}

static bool shrink_one_pod(struct repack *repack, struct node *node)
{
	struct node_state *state = planner_residents(repack, node->slot);
	size_t change_count = repack->change_count;

	for (size_t i = 0; i < state->resident_count && !repack->is_paused; i++) {
		struct resident *resident = &state->residents[i];
		const struct pod *pod = resident->pod;
		double size_max = SMALLER_DEVICE * device_size(repack->fleet, pod);

		if (size_max < 1 || !pod_declares_need(repack->fleet, pod) ||
		    !planner_may_move(repack, resident))
			continue;
		if (move_pod(repack, resident,
			     (struct search){ pod, .size_max = size_max, .may_stay = true })) {
			planner_add_step(repack, STEP_SMALLER_DEVICE, NULL, NULL);
			return true;
		}
		planner_undo(repack, change_count);
	}
	return false;
}

static size_t count_gpu_pods(const struct node *node)
{
	const struct pod *pod;
	size_t count = 0;

	DL_FOREACH(node->pods, pod)
		count += request_wants_gpu(&pod->request) && pod->holder == NULL;
	return count;
}

/* Unless it is drained, its pods only go to fuller nodes, and no more cards come into use. */
static bool empty_node(struct repack *repack, struct node *node, bool is_drain)
{
	struct node_state *state = planner_residents(repack, node->slot);
	double used_cards_min = is_drain ? 0 : state->used_cards - CARDS_SLACK;
	size_t change_count = repack->change_count;
	int64_t cards_in_use = repack->cards_in_use;
	size_t count = 0;

	for (size_t i = 0; i < state->resident_count; i++)
		count += request_wants_gpu(&state->residents[i].pod->request) &&
			 planner_may_move(repack, &state->residents[i]);

	bool is_possible = count <= planner_moves_left(repack, node) &&
			   count == count_gpu_pods(what_if_node(&repack->what_if, node->slot));

	for (size_t i = 0; is_possible && i < state->resident_count; i++) {
		struct resident *resident = &state->residents[i];
		struct search search = { resident->pod, .used_cards_min = used_cards_min };

		if (!request_wants_gpu(&resident->pod->request) || resident->has_moved)
			continue;
		if (!is_drain)
			search.size_max = device_size(repack->fleet, search.pod) / ALIKE_DEVICE;
		is_possible = move_pod(repack, resident, search);
	}
	if (is_possible && (is_drain || (count > 0 && repack->cards_in_use <= cards_in_use))) {
		planner_add_step(repack, STEP_EMPTY_NODE, node, NULL);
		return true;
	}
	planner_undo(repack, change_count);
	return false;
}

static bool is_nearly_empty(const struct repack *repack, const struct node *node)
{
	double used_cards = repack->nodes[node->slot].used_cards;

	return used_cards > CARDS_SLACK && node_settings(node)->strategy != STRATEGY_SPREAD &&
	       used_cards <= NEARLY_EMPTY * cards_offered(node) + CARDS_SLACK;
}

/* If not, a backlog need not be tried on every node. */
static bool may_help_waiting_pods(const struct repack *repack)
{
	const struct pod *pod;

	if (repack->rules.ignores_waiting_pods)
		return false;
	DL_FOREACH(repack->fleet->waiting, pod) {
		if (pod->mobility.is_delivered && hindrance_in_spec(pod, false) == HINDRANCE_NONE)
			return true;
	}
	return may_move_running_pods(repack);
}

static void list_waiting_pods(struct repack *repack)
{
	struct round *round = &repack->round;
	const struct pod **pods = NULL;
	const struct pod *pod;

	round->count = 0;
	if (!may_help_waiting_pods(repack))
		return;
	DL_FOREACH(repack->fleet->waiting, pod) {
		if (is_waiting(repack, pod))
			*ARRAY_PUSH(pods, round->count) = pod;
	}
	if (round->count > 1)
		qsort(pods, round->count, sizeof(struct pod *), pod_compare_urgency);
	round->uids = xcalloc(round->count, sizeof(char *));
	for (size_t i = 0; i < round->count; i++)
		round->uids[i] = xstrdup(pods[i]->uid);
	free(pods);
}

static int compare_loads(const void *a, const void *b)
{
	const struct node_load *first = a;
	const struct node_load *second = b;

	if (first->used_cards != second->used_cards)
		return first->used_cards < second->used_cards ? -1 : 1;
	return first->slot < second->slot ? -1 : 1;
}

static size_t pool_index(const struct node *node)
{
	const struct policy *policy = node->policy;

	return node->pool != &policy->other_nodes ? (size_t)(node->pool - policy->pools)
						  : policy->pool_count;
}

/* By pool_index(): how many more cards could be booked before the pool is busy. */
static double *cards_until_busy(const struct repack *repack)
{
	double *cards = xcalloc(repack->fleet->policy->pool_count + 1, sizeof(double));

	for (size_t slot = 0; slot < repack->slot_count; slot++) {
		const struct node *node = repack->fleet->nodes[slot];

		if (node != NULL && node->is_present && !node->facts.is_cordoned)
			cards[pool_index(node)] +=
				BUSY_POOL * cards_offered(node) - repack->nodes[slot].used_cards;
	}
	return cards;
}

/* Those with GPU pods, the emptiest first. */
static void list_nodes(struct repack *repack)
{
	struct round *round = &repack->round;

	if (!may_move_running_pods(repack))
		return;

	struct node_load *loads = xcalloc(repack->slot_count, sizeof(*loads));
	double *until_busy = round->stage == STEP_EMPTY_NODE && !repack->rules.empties_in_busy_pools
				     ? cards_until_busy(repack)
				     : NULL;

	for (uint32_t slot = 0; slot < repack->slot_count; slot++) {
		if (repack->nodes[slot].cards_in_use > 0 &&
		    (until_busy == NULL ||
		     until_busy[pool_index(repack->fleet->nodes[slot])] >= -CARDS_SLACK))
			loads[round->count++] =
				(struct node_load){ repack->nodes[slot].used_cards, slot };
	}
	free(until_busy);
	qsort(loads, round->count, sizeof(*loads), compare_loads);
	round->slots = xcalloc(round->count, sizeof(uint32_t));
	for (size_t i = 0; i < round->count; i++)
		round->slots[i] = loads[i].slot;
	free(loads);
}

static bool look_at_next(struct repack *repack)
{
	struct round *round = &repack->round;

	repack->effort++;
	if (round->stage == STEP_MAKE_ROOM) {
		const struct pod *pod = fleet_pod(repack->fleet, round->uids[round->at]);

		if (is_waiting(repack, pod))
			return help_waiting_pod(repack, pod);
		round->room_moves = 0;
		return false;
	}

	struct node *node = repack->fleet->nodes[round->slots[round->at]];

	/* Whoever cordoned it has plans of their own. */
	if (node == NULL || node->facts.is_cordoned || planner_moves_left(repack, node) == 0)
		return false;
	if (round->stage == STEP_SMALLER_DEVICE)
		return shrink_one_pod(repack, node);
	return is_nearly_empty(repack, node) && empty_node(repack, node, false);
}

/* False after the last. Both kinds of step for waiting pods share the first stage. */
static bool begin_next_stage(struct repack *repack)
{
	struct round *round = &repack->round;

	round_end_stage(round);
	round->stage = (round->stage + 1) % STEP_KIND_COUNT;
	repack->round_count += round->stage == STEP_MAKE_ROOM;
	if (round->stage == STEP_MAKE_ROOM)
		list_waiting_pods(repack);
	else if (round->stage != STEP_OTHER_DEVICE)
		list_nodes(repack);
	repack->effort += round->count;
	return round->stage != STEP_OTHER_DEVICE;
}

enum repack_progress repack_next(struct repack *repack, size_t effort)
{
	struct round *round = &repack->round;

	planner_begin(repack, effort);
	do {
		if (round->at == round->count) {
			if (!begin_next_stage(repack))
				return REPACK_DONE;
			continue;
		}

		bool has_step = look_at_next(repack);

		round->pauses = repack->is_paused ? round->pauses + 1 : 0;
		/* A node may have more pods on devices that are too large. */
		if (!repack->is_paused && !(has_step && round->stage == STEP_SMALLER_DEVICE))
			round->at++;
		if (has_step)
			return REPACK_STEP;
	} while (!repack->is_paused && repack->effort <= repack->effort_max);
	return REPACK_PAUSED;
}

bool repack_make_room(struct repack *repack, const struct pod *pod)
{
	planner_begin(repack, REPACK_ALL_AT_ONCE);
	repack->round.room_moves = 0;
	return make_room(repack, pod);
}

struct node *repack_help(struct repack *repack, const struct pod *pod)
{
	planner_begin(repack, REPACK_ALL_AT_ONCE);

	size_t change_count = repack->change_count;

	repack->round_count = 1;
	help_waiting_pod(repack, pod);
	if (repack->change_count == change_count)
		return NULL;
	return repack->fleet->nodes[repack->changes[repack->change_count - 1].slot];
}

enum repack_progress repack_empty(struct repack *repack, struct node *node, size_t effort)
{
	/* As with a round's pauses, each allows one more try. */
	planner_begin(repack, MAX(effort, effort + repack->emptying_pauses));

	bool has_step = empty_node(repack, node, true);

	repack->emptying_pauses = repack->is_paused ? repack->emptying_pauses + 1 : 0;
	if (repack->is_paused)
		return REPACK_PAUSED;
	return has_step ? REPACK_STEP : REPACK_DONE;
}
