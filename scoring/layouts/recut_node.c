#include "scoring/layouts/recut_node.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"
#include "scoring/ledger/suit.h"
#include "scoring/offers/clouds.h"
#include "scoring/offers/discovery.h"
#include "scoring/offers/recut_state.h"

const struct recut_blocker_row recut_blockers[RECUT_BLOCKER_COUNT] = {
	[RECUT_FREE] = { "none", "idle, and free to be re-cut" },
	[RECUT_NO_MIG] = { "no-mig", "the card has no MIG" },
	[RECUT_BUSY] = { "busy", "GPU pods run there, or are about to" },
	[RECUT_UNKNOWN_MODEL] = { "unknown-model",
				  "the card is not known; add it under the policy's gpus" },
	[RECUT_GKE] = { "gke", "GKE fixes the partition size of a node pool; add another pool" },
	[RECUT_DRA] = { "dra", "a DRA driver gives out its GPUs" },
	[RECUT_DEDICATED] = { "dedicated", "dedicated to enforced fractions" },
	[RECUT_CORDONED] = { "cordoned", "cordoned" },
	[RECUT_CHANGING] = { "changing", "a MIG change is under way" },
	[RECUT_SHARED] = { "shared", "the device plugin shares its devices; turn that off first" },
	[RECUT_POOL_MODES] = { "pool-modes", "the policy's pool does not allow the mode mig" },
	[RECUT_STRATEGY] = { "strategy", "the MIG strategy is none; set it to mixed first" },
	[RECUT_UNKNOWN_CARDS] = { "unknown-cards", "the labels do not say how many cards of the "
						   "model there are" },
};

/* The labels that a re-cut changes, by how they begin. */
static const char *const stale_labels[] = {
	"nvidia.com/mig-",
	"nvidia.com/mig.config",
	"nvidia.com/gpu.product",
	"nvidia.com/gpu.count",
	"nvidia.com/gpu.memory",
	"nvidia.com/gpu.replicas",
	"nvidia.com/gpu.slices.",
	"nvidia.com/gpu.engines.",
	"nvidia.com/gpu.multiprocessors",
	LABEL_RECUT,
};

/* Where two models share a name, only a slice tells which this is. */
const struct gpu_model *recut_model(const struct node *node)
{
	for (size_t i = 0; i < node->inventory.offer_count; i++) {
		const struct offer *offer = &node->inventory.offers[i];

		if (offer->is_slice && text_equal(offer->model, node->inventory.model))
			return offer->gpu;
	}
	return node->inventory.gpu;
}

bool recut_may_mix(const struct node *node)
{
	return node->inventory.is_mixed;
}

bool pod_may_use_gpu(const struct pod *pod)
{
	return request_wants_gpu(&pod->request) || pod->grant.count > 0 || pod->unread_count > 0 ||
	       pod->has_own_claims || pod->claim_name != NULL;
}

bool recut_is_busy(const struct node *node)
{
	const struct pod *pod;

	/* Each admission asks this of every node, and their pods lie far apart in memory. */
	if (node->gpu_pod_count > 0)
		return true;
	DL_FOREACH(node->pods, pod) {
		if (pod_may_use_gpu(pod))
			return true;
	}
	return false;
}

static bool has_replicas(const struct inventory *inventory)
{
	for (size_t i = 0; i < inventory->offer_count; i++) {
		if (offer_is_replica(&inventory->offers[i]))
			return true;
	}
	return false;
}

enum recut_blocker recut_blocker_when_idle(const struct node *node)
{
	const struct inventory *inventory = &node->inventory;
	const struct labels *labels = &node->facts.labels;
	const struct gpu_model *model = recut_model(node);

	if (text_equal(discovery_label(labels, "mig.capable"), "false") || inventory->is_part ||
	    (model != NULL && model->profile_count == 0))
		return RECUT_NO_MIG;
	if (model == NULL)
		return RECUT_UNKNOWN_MODEL;
	if (labels_get(labels, LABEL_GKE "accelerator") != NULL &&
	    *discovery_label(labels, "mig.config") == '\0')
		return RECUT_GKE;
	if (inventory->device_pool != NULL)
		return RECUT_DRA;
	if (inventory->is_dedicated)
		return RECUT_DEDICATED;
	if (node->facts.is_cordoned)
		return RECUT_CORDONED;
	if (inventory->findings & FINDING_MIG_CHANGING)
		return RECUT_CHANGING;
	if (has_replicas(inventory))
		return RECUT_SHARED;
	if (!(node->pool->modes & MODE_MIG))
		return RECUT_POOL_MODES;
	if (!recut_may_mix(node) && !text_equal(discovery_label(labels, "mig.strategy"), "single"))
		return RECUT_STRATEGY;
	if (inventory->gpu_count < 1 || inventory->gpu_count > CARDS_MAX ||
	    (inventory->findings & FINDING_UNLABELLED_DEVICES))
		return RECUT_UNKNOWN_CARDS;
	return RECUT_FREE;
}

enum recut_blocker recut_blocker(const struct node *node)
{
	enum recut_blocker blocker = recut_blocker_when_idle(node);

	return blocker != RECUT_NO_MIG && recut_is_busy(node) ? RECUT_BUSY : blocker;
}

bool recut_expects_whole_card(const struct fleet *fleet, const struct pod *pod,
			      const struct node *uncut)
{
	const struct request *request = &pod->request;

	return request->gpu_request_count > 0 &&
	       !need_is_declared(ask_need(fleet_ask(fleet, request), request->gpu_requests)) &&
	       request->terms.profiles == NULL && request->terms.compute.parts == 0 &&
	       request->terms.modes != MODE_MIG &&
	       constraints_select(&pod->constraints, &uncut->facts) == FITS;
}

static struct profile_name resource_spelling(const struct mig_profile *profile)
{
	struct profile_name name = { 0 };

	profile_name_parse(profile->name, &name);
	return name;
}

void recut_name_if_stock(struct node_cut *cut)
{
	if (cut->count != 1)
		return;
	if (layout_instances(&cut->cuts->layout) == 0)
		TEXT_SET(cut->stock_config, "all-disabled");
	for (size_t p = 0; p < cut->model->profile_count; p++) {
		struct layout full = { 0 };

		if (cut->cuts->layout.counts[p] == 0)
			continue;
		layout_fill(cut->model, &full, p);
		if (layout_equal(&full, &cut->cuts->layout))
			snprintf(cut->stock_config, sizeof(cut->stock_config), "all-%s",
				 resource_spelling(&cut->model->profiles[p]).text);
	}
}

struct node_cut recut_uniform(const struct node *node, const struct mig_profile *profile)
{
	struct node_cut uniform = { .model = recut_model(node) };
	struct cut *cut = ARRAY_PUSH(uniform.cuts, uniform.count);

	cut->cards = (uint32_t)node->inventory.gpu_count;
	if (profile != NULL)
		layout_fill(uniform.model, &cut->layout,
			    (size_t)(profile - uniform.model->profiles));
	recut_name_if_stock(&uniform);
	return uniform;
}

static void copy_unchanged(const struct node_facts *old, struct node_facts *facts)
{
	*facts = (struct node_facts){ .name = xstrdup(old->name),
				      .allocatable = old->allocatable,
				      .pod_slots = old->pod_slots };
	for (struct label label = { 0 }; labels_next(&old->labels, &label);) {
		bool is_stale = false;

		for (size_t i = 0; i < COUNT_OF(stale_labels); i++)
			is_stale = is_stale || text_after(label.key, stale_labels[i]) != NULL;
		if (!is_stale)
			labels_add(&facts->labels, label.key, label.value);
	}
	for (size_t i = 0; i < old->taint_count; i++) {
		const struct taint *taint = &old->taints[i];

		if (text_equal(taint->key, TAINT_CORDON))
			continue;
		*ARRAY_PUSH(facts->taints, facts->taint_count) =
			(struct taint){ xstrdup(taint->key), xstrdup(taint->value),
					xstrdup(taint->effect) };
	}
}

/* The devices behind one resource. */
struct devices {
	char resource[RESOURCE_SIZE];
	char product[2 * MODEL_SIZE];
	int64_t count;
	int64_t units;
	int64_t memory_mib;
};

static void add_label(struct node_facts *facts, const char *stem, const char *suffix,
		      const char *value)
{
	char *key = xasprintf("%s.%s", stem, suffix);

	labels_add(&facts->labels, key, value);
	free(key);
}

static void add_devices(struct node_facts *facts, const struct devices *devices)
{
	char figure[24];

	add_label(facts, devices->resource, "product", devices->product);
	add_label(facts, devices->resource, "replicas", devices->units > 0 ? "1" : "0");
	snprintf(figure, sizeof(figure), "%" PRId64, devices->count);
	add_label(facts, devices->resource, "count", figure);
	snprintf(figure, sizeof(figure), "%" PRId64, devices->memory_mib);
	add_label(facts, devices->resource, "memory", figure);

	struct node_resource *resource = ARRAY_PUSH(facts->resources, facts->resource_count);

	TEXT_SET(resource->name, devices->resource);
	resource->allocatable = resource->capacity = devices->units;
}

static struct devices describe_slices(const struct node *node, const struct mig_profile *profile,
				      int64_t count)
{
	struct devices slices = { RESOURCE_GPU, "", count, count, profile->usable_mib };
	struct profile_name name = resource_spelling(profile);

	if (recut_may_mix(node))
		snprintf(slices.resource, sizeof(slices.resource), RESOURCE_MIG_PREFIX "%s",
			 name.text);
	snprintf(slices.product, sizeof(slices.product), "%s-MIG-%s", node->inventory.model,
		 name.text);
	for (size_t i = 0; i < node->inventory.offer_count; i++) {
		if (text_equal(node->inventory.offers[i].profile, name.text))
			slices.memory_mib = node->inventory.offers[i].device_mib;
	}
	return slices;
}

struct node *recut_apply_layout(struct what_if *what_if, const struct node *node,
				const struct node_layout *layout, const char *config)
{
	struct devices cards = { RESOURCE_GPU, "", layout->cards, layout->whole_cards,
				 node->inventory.card_mib };
	struct node_facts facts;

	copy_unchanged(&node->facts, &facts);
	add_label(&facts, "nvidia.com/mig", "config", config);
	add_label(&facts, "nvidia.com/mig", "config.state", "success");
	TEXT_SET(cards.product, node->inventory.model);
	if (recut_may_mix(node) || cards.units > 0)
		add_devices(&facts, &cards);
	for (size_t p = 0; p < layout->model->profile_count; p++) {
		if (layout->slices.counts[p] == 0)
			continue;
		struct devices devices = describe_slices(node, &layout->model->profiles[p],
							 layout->slices.counts[p]);

		add_devices(&facts, &devices);
	}
	return what_if_replace_node(what_if, node, &facts);
}

struct node *recut_apply(struct what_if *what_if, const struct node *node,
			 const struct node_cut *cut)
{
	struct node_layout layout = { .model = cut->model };

	for (size_t i = 0; i < cut->count; i++) {
		const struct cut *part = &cut->cuts[i];

		layout.cards += part->cards;
		layout.whole_cards += layout_instances(&part->layout) == 0 ? part->cards : 0;
		layout.slices = layout_plus(layout.slices, &part->layout, part->cards);
	}
	return recut_apply_layout(what_if, node, &layout,
				  cut->stock_config[0] != '\0' ? cut->stock_config : "slicefit");
}

void recut_undo(struct what_if *what_if, const struct node *node)
{
	const struct pod *pod;

	what_if_reset_node(what_if, node->slot);
	DL_FOREACH(node->pods, pod) {
		if (pod_may_use_gpu(pod))
			what_if_remove_pod(what_if, pod);
	}
}
