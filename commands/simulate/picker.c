#include "commands/simulate/picker.h"

#include "commands/simulate/tournament.h"
#include "scoring/ledger/feasible.h"

/* Past this, rare types of pod take turns with one order. */
#define ORDERS_BYTES_MAX ((size_t)256 << 20)

/* The nodes, by how well they suit one request of one type of pod. */
struct node_order {
	struct tournament tournament; /* by a node's place in the tie order */
	uint64_t change_count;        /* the picker's, when it was last brought up to date */
	uint64_t pricing;
	UT_hash_handle hh;
	char key[];
};

/* One pod's choice. */
struct choice {
	const struct pod_type *type;
	const struct pod *pod;
	enum contender contender;
};

struct tie_draw {
	uint64_t number;
	uint32_t slot;
};

const struct word contender_words[] = {
	{ "least-stranded", STRATEGY_LEAST_STRANDED },
	{ "pack", STRATEGY_PACK },
	{ "spread", STRATEGY_SPREAD },
	{ "least-allocated", CONTENDER_LEAST_ALLOCATED },
	{ "most-allocated", CONTENDER_MOST_ALLOCATED },
	{ "tightest-card", CONTENDER_TIGHTEST_CARD },
	{ "best-fit", CONTENDER_BEST_FIT },
	{ "fgd", CONTENDER_FGD },
	{ "LeastAllocated", CONTENDER_LEAST_ALLOCATED },
	{ "MostAllocated", CONTENDER_MOST_ALLOCATED },
	{ "BestFit", CONTENDER_BEST_FIT },
	{ 0 },
};

static baseline_scorer *const scorers[CONTENDER_COUNT] = {
	[CONTENDER_LEAST_ALLOCATED] = baseline_least_allocated,
	[CONTENDER_MOST_ALLOCATED] = baseline_most_allocated,
	[CONTENDER_BEST_FIT] = baseline_best_fit,
};

enum strategy contender_strategy(enum contender contender)
{
	return (int)contender < STRATEGY_COUNT ? (enum strategy)contender : STRATEGY_PACK;
}

void picker_node_changed(struct picker *picker, struct node *node, bool is_freed)
{
	const struct usage *usage = node_usage(node);
	const struct host *allocatable = &node->facts.allocatable;
	struct amounts *spare = &picker->spare[node->slot];

	spare->cpu_milli = (double)MAX(0, allocatable->cpu_milli - usage->host.cpu_milli);
	spare->memory_mib = (double)MAX(0, allocatable->memory_mib - usage->host.memory_mib);
	picker->is_open[node->slot] = usage->pod_count < node->facts.pod_slots;
	picker->changed_slots[picker->change_count % picker->fleet->slot_count] = node->slot;
	picker->changed_at[node->slot] = ++picker->change_count;
	if (is_freed)
		picker->freed_at[node->slot] = picker->change_count;
}

static int compare_draws(const void *a, const void *b)
{
	const struct tie_draw *first = a;
	const struct tie_draw *second = b;

	return (first->number > second->number) - (first->number < second->number);
}

/* slicefit breaks ties by slot, and FGD's simulator by a fixed random order. */
static void draw_tie_order(struct picker *picker, bool is_random)
{
	size_t count = picker->fleet->slot_count;
	struct tie_draw *draws = xcalloc(count, sizeof(*draws));

	for (uint32_t slot = 0; slot < count; slot++)
		draws[slot] =
			(struct tie_draw){ is_random ? random_next(&picker->random) : slot, slot };
	qsort(draws, count, sizeof(*draws), compare_draws);
	for (uint32_t place = 0; place < count; place++) {
		picker->tie_order[place] = draws[place].slot;
		picker->tie_places[draws[place].slot] = place;
	}
	free(draws);
}

static bool is_slicefit(enum contender contender)
{
	return scorers[contender] == NULL && contender != CONTENDER_FGD;
}

void picker_start(struct picker *picker, struct fleet *fleet, const struct workload *workload,
		  enum contender contender, uint64_t seed)
{
	size_t count = fleet->slot_count;

	*picker = (struct picker){
		.fleet = fleet,
		.contender = contender,
		.ranker = ranker_new(fleet),
		.fgd = contender == CONTENDER_FGD ? fgd_new(fleet, workload) : NULL,
		.random = { ~seed }, /* apart from the timeline's numbers */
		.totals = xcalloc(count, sizeof(struct amounts)),
		.spare = xcalloc(count, sizeof(struct amounts)),
		.is_open = xcalloc(count, sizeof(bool)),
		.tie_places = xcalloc(count, sizeof(uint32_t)),
		.tie_order = xcalloc(count, sizeof(uint32_t)),
		.changed_slots = xcalloc(count, sizeof(uint32_t)),
		.changed_at = xcalloc(count, sizeof(uint64_t)),
		.freed_at = xcalloc(count, sizeof(uint64_t)),
	};
	draw_tie_order(picker, !is_slicefit(contender));
	for (size_t slot = 0; slot < count; slot++) {
		struct node *node = fleet->nodes[slot];

		if (node == NULL)
			continue;
		picker->totals[slot] = picker->spare[slot] = (struct amounts){
			(double)node->facts.allocatable.cpu_milli,
			(double)node->facts.allocatable.memory_mib,
			node_cards(node),
		};
		picker_node_changed(picker, node, true);
	}
}

static void drop_newest_order(struct picker *picker)
{
	struct node_order *order =
		ELMT_FROM_HH(picker->orders->hh.tbl, picker->orders->hh.tbl->tail);

	HASH_DEL(picker->orders, order);
	tournament_free(&order->tournament);
	free(order);
}

void picker_stop(struct picker *picker)
{
	while (picker->orders != NULL)
		drop_newest_order(picker);
	ranker_free(picker->ranker);
	fgd_free(picker->fgd);
	buffer_free(&picker->key);
	free(picker->totals);
	free(picker->spare);
	free(picker->is_open);
	free(picker->tie_places);
	free(picker->tie_order);
	free(picker->changed_slots);
	free(picker->changed_at);
	free(picker->freed_at);
}

static struct node_order *order_for(struct picker *picker, const struct choice *choice)
{
	struct buffer *key = &picker->key;
	struct node_order *order = picker->orders;
	size_t bytes = order != NULL ? order->tournament.size * sizeof(struct tournament_entry) : 0;

	buffer_clear(key);
	buffer_append(key, &choice->type, sizeof(choice->type));
	request_key(&choice->pod->request, key);
	HASH_FIND(hh, picker->orders, key->bytes, (unsigned)key->length, order);
	if (order != NULL)
		return order;
	if (HASH_COUNT(picker->orders) * bytes > ORDERS_BYTES_MAX)
		drop_newest_order(picker);
	order = xcalloc(1, sizeof(*order) + key->length);
	order->tournament = tournament_new(picker->fleet->slot_count);
	memcpy(order->key, key->bytes, key->length);
	HASH_ADD_KEYPTR(hh, picker->orders, order->key, (unsigned)key->length, order);
	return order;
}

static struct tournament_entry score_node(struct picker *picker, const struct choice *choice,
					  uint32_t slot)
{
	const struct request *request = &choice->pod->request;
	struct amounts left = picker->spare[slot];
	float cost = 0;

	left.cpu_milli -= (double)request->host.cpu_milli;
	left.memory_mib -= (double)request->host.memory_mib;
	left.cards -= choice->type->cards;
	/* A quick sieve. The winner still has to pass feasible(). */
	if (!choice->type->node_set->has_slot[slot] || !picker->is_open[slot] ||
	    left.cpu_milli < 0 || left.memory_mib < 0)
		return (struct tournament_entry){ 0 };

	enum reason verdict =
		rank_assess(picker->ranker, slot, is_slicefit(choice->contender) ? &cost : NULL);

	if (verdict != FITS && verdict != REASON_CARD_NEEDED)
		return (struct tournament_entry){ 0 };
	if (choice->contender == CONTENDER_FGD)
		cost = (float)-fgd_score(picker->fgd, request, picker->fleet->nodes[slot]);
	else if (!is_slicefit(choice->contender))
		cost = (float)-scorers[choice->contender](picker->totals[slot], left);
	return (struct tournament_entry){ .ties = 1, .is_late = verdict != FITS, .cost = cost };
}

static void update_order(struct picker *picker, const struct choice *choice,
			 struct node_order *order)
{
	struct tournament_entry *entries = tournament_entries(&order->tournament);
	size_t count = picker->fleet->slot_count;
	uint64_t known = order->change_count;
	uint64_t pricing = rank_begin(picker->ranker, choice->pod);
	bool is_repriced =
		pricing != order->pricing && choice->contender == (int)STRATEGY_LEAST_STRANDED;
	bool looks_at_all = is_repriced || known == 0 || picker->change_count - known > count;

	for (uint64_t i = looks_at_all ? 0 : known;
	     i < (looks_at_all ? count : picker->change_count); i++) {
		uint32_t slot = looks_at_all ? (uint32_t)i : picker->changed_slots[i % count];
		uint32_t place = picker->tie_places[slot];

		/* Where the pod did not fit, it still does not until another has left. */
		if (entries[place].ties == 0 && picker->freed_at[slot] <= known)
			continue;
		if (looks_at_all)
			entries[place] = score_node(picker, choice, slot);
		else if (picker->changed_at[slot] == i + 1)
			tournament_set(&order->tournament, place, score_node(picker, choice, slot));
	}
	if (looks_at_all)
		tournament_replay(&order->tournament);
	order->change_count = picker->change_count;
	order->pricing = pricing;
}

struct node *picker_choose(struct picker *picker, const struct pod_type *type,
			   const struct pod *pod)
{
	struct choice choice = { type, pod, picker->contender };
	const struct what_if as_it_is = { .fleet = picker->fleet };
	int64_t quota_left_mib = feasible_quota_left_mib(&as_it_is, pod);
	size_t place;

	if (picker->sees_only_gpu_pods && !request_wants_gpu(&pod->request))
		choice.contender = CONTENDER_LEAST_ALLOCATED;

	/* kube-scheduler breaks each tie at random. */
	bool draws = choice.contender == CONTENDER_LEAST_ALLOCATED ||
		     choice.contender == CONTENDER_MOST_ALLOCATED;
	struct node_order *order = order_for(picker, &choice);

	update_order(picker, &choice, order);
	while (quota_left_mib >= type->least_mib &&
	       tournament_winner(&order->tournament, draws ? &picker->random : NULL, &place)) {
		struct node *node = picker->fleet->nodes[picker->tie_order[place]];
		enum reason reason = feasible(&as_it_is, pod, node, NULL);

		if (place_is_found(reason))
			return node;
		tournament_set(&order->tournament, place, (struct tournament_entry){ 0 });
		/* A quota can come to allow it while the node stays as it is. */
		if (reason == REASON_QUOTA)
			order->change_count = 0;
	}
	return NULL;
}
