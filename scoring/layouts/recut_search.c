#include "scoring/layouts/recut_search.h"

#include <string.h>

#include "common/text.h"
#include "scoring/layouts/draining.h"
#include "scoring/ledger/feasible.h"

/* So that a node spends at most a fifth of its time being cut. */
#define REST_FACTOR 4
#define REST_MIN_MS 10000
/* One in so many of a pool's nodes may be closed at once, and always one. */
#define CLOSED_ONE_IN 4
/* A layout that has failed on so many nodes of a pool is itself at fault. */
#define FAILURES_MAX 2
/* The controller looks at each of them several times a second. */
#define DRAINS_MAX 64

enum stage {
	STAGE_GROUP,
	STAGE_OPEN_NODES,   /* take the pods that fit them */
	STAGE_CLOSED_NODES, /* take those that will */
	STAGE_CHOOSE,
	STAGE_DONE,
};

/* Waiting pods that fit alike. */
struct pod_class {
	struct pod *first; /* the most urgent */
	size_t unplaced_count;
	UT_hash_handle hh;
	char key[];
};

struct gain {
	const struct pod *first; /* the most urgent of the pods that are helped; or NULL */
	size_t pod_count;
	size_t move_count; /* or pods that must end */
	bool needs_drain;
	int64_t booked_mib;
};

/* At one node. */
struct attempt {
	size_t at;
	size_t layout_count; /* tried so far */
	struct gain best;
	char config[LABEL_SIZE];
};

struct pool_tally {
	char *name;
	size_t node_count;
	size_t closed_count;
	char **failed_configs; /* one for each node */
	size_t failed_count;
	UT_hash_handle hh;
};

struct recut_search {
	const struct fleet *fleet;
	struct recut_rules rules;
	enum stage stage;
	size_t at;

	struct pod **pods; /* retained */
	size_t pod_count;
	struct pod_class *classes; /* the most urgent first, once they are all there */
	struct pool_tally *pools;
	size_t draining_count;
	size_t slot_count;
	bool *is_wanted;        /* by slot: as it is, by waiting pods */
	struct what_if what_if; /* between steps it has only what placed pods add to quotas */

	struct attempt attempt;
	struct gain best;
	struct recut_answer answer;
};

int64_t recut_rest_ms(int64_t took_ms)
{
	return MAX(REST_MIN_MS, REST_FACTOR * took_ms);
}

bool recut_is_on(const struct policy *policy)
{
	size_t length = policy->other_nodes.settings.repack.layouts.packed.length;

	for (size_t i = 0; i < policy->pool_count; i++)
		length += policy->pools[i].settings.repack.layouts.packed.length;
	return length > 0;
}

bool recut_has_layouts(const struct node *node)
{
	return node->is_present && node_settings(node)->repack.layouts.packed.length > 0;
}

/* A config that could not be put back, or that no MIG Manager has answered, is not left. */
static bool allows_recut(const struct node *node)
{
	const struct labels *labels = &node->facts.labels;
	struct node_layout now;

	return recut_has_layouts(node) &&
	       (labels_get(labels, LABEL_RECUT) == NULL || node->inventory.is_draining) &&
	       labels_get(labels, LABEL_MIG_CONFIG) != NULL &&
	       text_equal(labels_get(labels, LABEL_MIG_STATE), "success") &&
	       recut_blocker_when_idle(node) == RECUT_FREE && node->device_pool == NULL &&
	       !(node->inventory.findings & FINDING_UNHEALTHY_DEVICES) &&
	       node_layout_read(node, &now);
}

/* Each admission asks this of every node. */
bool recut_is_allowed(struct node *node)
{
	if (!node->is_recut_judged)
		node->allows_recut = allows_recut(node);
	node->is_recut_judged = true;
	return node->allows_recut;
}

struct recut_search *recut_search_new(const struct fleet *fleet, struct recut_rules rules)
{
	struct recut_search *search = xcalloc(1, sizeof(*search));
	struct pod *pod;

	*search = (struct recut_search){ fleet, rules, .what_if.fleet = fleet };
	search->slot_count = fleet->slot_count;
	search->is_wanted = xcalloc(search->slot_count, sizeof(bool));
	DL_FOREACH(fleet->waiting, pod) {
		if (pod->request.gpu_request_count > 0 && pod->request.fault == NULL &&
		    pod_is_waiting(pod) && pod->nominated_node == NULL &&
		    pod->history.arrival <= rules.arrival_max)
			*ARRAY_PUSH(search->pods, search->pod_count) = pod_retain(pod);
	}
	return search;
}

static void group_pod(struct recut_search *search, struct pod *pod)
{
	struct buffer key = { 0 };
	struct pod_class *class;

	buffer_append(&key, &pod->priority, sizeof(pod->priority));
	request_key(&pod->request, &key);
	constraints_key(&pod->constraints, &key);
	HASH_FIND(hh, search->classes, key.bytes, (unsigned)key.length, class);
	if (class == NULL) {
		class = xcalloc(1, sizeof(*class) + key.length);
		memcpy(class->key, key.bytes, key.length);
		HASH_ADD(hh, search->classes, key, (unsigned)key.length, class);
	}
	if (class->unplaced_count++ == 0 || pod_compare_urgency(&pod, &class->first) < 0)
		class->first = pod;
	buffer_free(&key);
}

static int compare_classes(const struct pod_class *a, const struct pod_class *b)
{
	return pod_compare_urgency(&a->first, &b->first);
}

static bool is_short_changed(const struct recut_search *search, const struct pod *pod,
			     const struct node *node, const struct placement *placement)
{
	const struct node *cut = what_if_node(&search->what_if, node->slot);
	const struct offer *offer = &cut->inventory.offers[placement->takes[0].offer];

	return offer->is_slice && text_equal(offer->resource, RESOURCE_GPU) &&
	       recut_expects_whole_card(search->fleet, pod, node);
}

/* Puts unplaced pods on the node as the what-if has it, and then undoes all changes to it. */
static struct gain fill(struct recut_search *search, const struct node *node, bool is_trial)
{
	struct what_if *what_if = &search->what_if;
	const struct inventory *inventory = &what_if_node(what_if, node->slot)->inventory;
	struct placement placement;
	struct gain gain = { 0 };

	for (struct pod_class *class = search->classes; class != NULL; class = class->hh.next) {
		const struct pod *pod = class->first;
		size_t count = 0;

		/* The commonest refusal, at a small part of the cost. */
		if (inventory_serving(inventory, pod->request.gpu_requests) == NULL)
			continue;
		while (count < class->unplaced_count &&
		       place_is_found(feasible(what_if, pod, node, &placement)) &&
		       !(is_trial && is_short_changed(search, pod, node, &placement))) {
			struct pod *placed = what_if_add_pod(what_if, pod, node, &placement);

			gain.booked_mib += placed->charged_mib;
			/* A reset takes back only what the pod says that it is charged. */
			if (!is_trial)
				placed->charged_mib = 0;
			count++;
		}
		if (count > 0 && search->stage == STAGE_CLOSED_NODES &&
		    labels_get(&search->answer.coming, pod->request.gpu_requests->resource) == NULL)
			labels_add(&search->answer.coming, pod->request.gpu_requests->resource, "");
		gain.first = gain.first == NULL && count > 0 ? pod : gain.first;
		gain.pod_count += count;
		class->unplaced_count -= is_trial ? 0 : count;
	}
	what_if_reset_node(what_if, node->slot);
	return gain;
}

static struct gain fill_as(struct recut_search *search, const struct node *node, const char *config,
			   bool is_trial)
{
	struct node_layout layout;

	if (!config_layout(node, config, &layout))
		return (struct gain){ 0 };
	recut_undo(&search->what_if, node);
	recut_apply_layout(&search->what_if, node, &layout, config);
	return fill(search, node, is_trial);
}

static struct pool_tally *tally_of(struct recut_search *search, const struct node *node)
{
	struct pool_tally *tally;

	HASH_FIND_STR(search->pools, node->pool->name, tally);
	if (tally == NULL) {
		tally = xcalloc(1, sizeof(*tally));
		tally->name = xstrdup(node->pool->name);
		HASH_ADD_KEYPTR(hh, search->pools, tally->name, (unsigned)strlen(tally->name),
				tally);
	}
	return tally;
}

static bool has_unplaced_pods(const struct recut_search *search)
{
	const struct pod_class *class = search->classes;

	while (class != NULL && class->unplaced_count == 0)
		class = class->hh.next;
	return class != NULL;
}

/* Its new devices are hours off, so no pod counts on them. While none waits, it costs nothing. */
static void count_draining(struct recut_search *search, const struct node *node, const char *config)
{
	search->draining_count++;
	if (has_unplaced_pods(search) &&
	    drain_is_in_vain(occupancy_of(search->fleet, node),
			     fill_as(search, node, config, true).pod_count))
		labels_add(&search->answer.vain_drains, node->facts.name, "");
}

static void count_on_recut(struct recut_search *search, const struct node *node)
{
	struct recut_state state = recut_state_read(&node->facts.labels);
	struct pool_tally *tally = tally_of(search, node);

	tally->node_count += node->inventory.gpu != NULL && node->inventory.gpu->profile_count > 0;
	tally->closed_count += recut_step_is_closed(state.step);
	if (state.step == RECUT_STEP_UNDOING || state.step == RECUT_STEP_FAILED)
		*ARRAY_PUSH(tally->failed_configs, tally->failed_count) = xstrdup(state.to);
	else if (state.step == RECUT_STEP_DRAINING)
		count_draining(search, node, state.to);
	else if (state.step != RECUT_STEP_NONE &&
		 fill_as(search, node, state.to, false).pod_count == 0 &&
		 state.step != RECUT_STEP_CUTTING)
		TEXT_SET(search->answer.unwanted_node, node->facts.name);
}

static bool keeps_failing(const struct pool_tally *tally, const char *config)
{
	size_t count = 0;

	for (size_t i = 0; i < tally->failed_count; i++)
		count += text_equal(tally->failed_configs[i], config);
	return count >= FAILURES_MAX;
}

static bool is_better(const struct gain *a, const struct gain *b)
{
	if (a->first == NULL || b->first == NULL)
		return a->first != NULL;
	if (a->needs_drain != b->needs_drain)
		return b->needs_drain;
	if (a->first != b->first)
		return pod_compare_urgency(&a->first, &b->first) < 0;
	if (a->move_count != b->move_count)
		return a->move_count < b->move_count;
	return a->pod_count != b->pod_count ? a->pod_count > b->pod_count
					    : a->booked_mib < b->booked_mib;
}

/* RECUT_STEP_NONE if the node is to be left alone. */
static enum recut_step first_step(struct recut_search *search, const struct node *node,
				  struct occupancy occupancy)
{
	const struct repack_settings *settings = &node_settings(node)->repack;
	const struct pool_tally *tally = tally_of(search, node);

	if (occupancy.pod_count == 0 || settings->running) {
		if (tally->closed_count >= MAX(1, tally->node_count / CLOSED_ONE_IN))
			return RECUT_STEP_NONE;
		return occupancy.pod_count == 0 ? RECUT_STEP_CLOSED : RECUT_STEP_EMPTYING;
	}
	/* Under the strategy single, admission cannot keep a small pod off a large slice. */
	if (!settings->waiting || !recut_may_mix(node) || node->inventory.is_draining ||
	    search->draining_count >= MIN(search->pod_count, DRAINS_MAX))
		return RECUT_STEP_NONE;
	return drain_is_worth_beginning(occupancy, search->pod_count) ? RECUT_STEP_DRAINING
								      : RECUT_STEP_NONE;
}

/* NULL after the last. */
static const char *next_layout(struct attempt *attempt, const struct node *node)
{
	struct label layout = { 0 };

	for (size_t i = 0; i <= attempt->layout_count; i++) {
		if (!labels_next(&node_settings(node)->repack.layouts, &layout))
			return NULL;
	}
	attempt->layout_count++;
	return layout.key;
}

static void try_layout(struct recut_search *search, const struct node *node, const char *config,
		       struct occupancy occupancy, enum recut_step step)
{
	if (keeps_failing(tally_of(search, node), config) || config_is_offered(node, config) ||
	    text_equal(labels_get(&node->facts.labels, LABEL_MIG_CONFIG), config))
		return;

	struct gain gain = fill_as(search, node, config, true);

	gain.move_count = occupancy.pod_count;
	gain.needs_drain = step == RECUT_STEP_DRAINING;
	if (is_better(&gain, &search->attempt.best) &&
	    gain.first->priority >= occupancy.priority_max &&
	    (!gain.needs_drain || drain_is_worth_beginning(occupancy, gain.pod_count))) {
		search->attempt.best = gain;
		TEXT_SET(search->attempt.config, config);
	}
}

/* A call tries one layout, or a while to empty the node. Returns whether the node is done with. */
static bool try_node(struct recut_search *search, struct node *node)
{
	const struct recut_rules *rules = &search->rules;
	struct occupancy occupancy = occupancy_of(search->fleet, node);
	enum recut_step step = first_step(search, node, occupancy);
	struct attempt *attempt = &search->attempt;

	if (step == RECUT_STEP_NONE || search->is_wanted[node->slot] || !recut_is_allowed(node) ||
	    rules->is_resting(rules->context, node, step))
		return true;

	const char *config = next_layout(attempt, node);

	if (config != NULL) {
		try_layout(search, node, config, occupancy, step);
		return false;
	}
	if (!is_better(&attempt->best, &search->best))
		return true;
	if (step == RECUT_STEP_EMPTYING) {
		enum emptying emptying = rules->can_empty(rules->context, node);

		if (emptying != EMPTYING_POSSIBLE)
			return emptying == EMPTYING_IMPOSSIBLE;
	}
	search->best = attempt->best;
	search->answer.step = step;
	search->answer.helped_count = attempt->best.pod_count;
	TEXT_SET(search->answer.node, node->facts.name);
	TEXT_SET(search->answer.config, attempt->config);
	return true;
}

static void look_at_node(struct recut_search *search, struct node *node)
{
	if (search->stage == STAGE_CLOSED_NODES && recut_has_layouts(node))
		count_on_recut(search, node);
	else if (search->stage == STAGE_OPEN_NODES && node->inventory.offer_count > 0)
		search->is_wanted[node->slot] = fill(search, node, false).pod_count > 0;
	else if (search->stage == STAGE_CHOOSE && recut_has_layouts(node) &&
		 has_unplaced_pods(search) && !try_node(search, node))
		search->at--;
}

const struct recut_answer *recut_search_step(struct recut_search *search)
{
	size_t at = search->at++;

	if (search->attempt.at != at)
		search->attempt = (struct attempt){ .at = at };
	if (at >= (search->stage == STAGE_GROUP ? search->pod_count : search->slot_count)) {
		if (search->stage == STAGE_GROUP)
			HASH_SORT(search->classes, compare_classes);
		search->stage++;
		search->at = 0;
	} else if (search->stage == STAGE_GROUP) {
		group_pod(search, search->pods[at]);
	} else if (search->fleet->nodes[at] != NULL) {
		look_at_node(search, search->fleet->nodes[at]);
	}
	return search->stage == STAGE_DONE ? &search->answer : NULL;
}

void recut_search_free(struct recut_search *search)
{
	if (search == NULL)
		return;

	struct pod_class *class = search->classes;
	struct pool_tally *tally = search->pools;

	HASH_CLEAR(hh, search->classes);
	for (struct pod_class *next; class != NULL; class = next) {
		const char *namespace = class->first->request.namespace;
		struct account **accounts = &search->what_if.accounts;

		accounts_add(accounts, namespace, -accounts_charged_mib(*accounts, namespace));
		next = class->hh.next;
		free(class);
	}
	HASH_CLEAR(hh, search->pools);
	for (struct pool_tally *next; tally != NULL; tally = next) {
		next = tally->hh.next;
		for (size_t i = 0; i < tally->failed_count; i++)
			free(tally->failed_configs[i]);
		free(tally->failed_configs);
		free(tally->name);
		free(tally);
	}
	for (size_t i = 0; i < search->pod_count; i++)
		pod_free(search->pods[i]);
	free(search->pods);
	free(search->is_wanted);
	labels_free(&search->answer.coming);
	labels_free(&search->answer.vain_drains);
	free(search);
}
