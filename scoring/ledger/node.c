#include "scoring/ledger/node.h"

#include "common/text.h"
#include "scoring/offers/dra_offers.h"

/* Feature discovery need not run beside a DRA driver, but the operator labels the node anyway. */
static bool has_unadvertised_gpus(const struct node *node)
{
	const struct labels *labels = &node->facts.labels;

	for (size_t i = 0; i < node->facts.resource_count; i++) {
		if (node->facts.resources[i].capacity > 0 ||
		    node->facts.resources[i].allocatable > 0)
			return false;
	}
	return node->inventory.model[0] != '\0' ||
	       text_equal(labels_get(labels, "nvidia.com/gpu.present"), "true") ||
	       text_equal(labels_get(labels, "feature.node.kubernetes.io/pci-10de.present"),
			  "true");
}

void node_read(struct node *node, const struct policy *policy)
{
	node->policy = policy;
	node->pool = policy_pool(policy, &node->facts.labels);
	inventory_free(&node->inventory);
	inventory_read(&node->facts, &policy->catalogue, node_settings(node), &node->inventory);
	card_checks_apply(node);
	if (node->device_pool != NULL && node->is_present)
		dra_offers_add(&node->inventory, node->device_pool, &policy->catalogue,
			       node_settings(node),
			       !node->needs_dra_label ||
				       labels_get(&node->facts.labels, LABEL_DRA));
	node->has_unadvertised_gpus = has_unadvertised_gpus(node);
	node->is_usage_current = node->is_recut_judged = false;
}

void node_attach(struct node *node, struct pod *pod)
{
	pod->node = node;
	DL_APPEND(node->pods, pod);
	node->holder_count += pod->holder != NULL;
	node->gpu_pod_count += request_wants_gpu(&pod->request);
	node->reservation_count += pod->state == POD_RESERVED;
	node->repelling_count += pod->constraints.pod_anti_affinity.count > 0;
	node->is_usage_current = false;
}

void node_detach(struct node *node, struct pod *pod)
{
	DL_DELETE(node->pods, pod);
	node->holder_count -= pod->holder != NULL;
	node->gpu_pod_count -= request_wants_gpu(&pod->request);
	node->reservation_count -= pod->state == POD_RESERVED;
	node->repelling_count -= pod->constraints.pod_anti_affinity.count > 0;
	node->is_usage_current = false;
}

void node_forget_pods(struct node *node)
{
	node->is_copy = true;
	node->pods = NULL;
	node->holder_count = node->gpu_pod_count = 0;
	node->reservation_count = node->repelling_count = 0;
	node->usage = node->reserved_usage = (struct usage){ 0 };
	node->is_usage_current = false;
}

void node_free_usages(struct node *node)
{
	usage_free(&node->usage);
	usage_free(&node->reserved_usage);
}

const struct settings *node_settings(const struct node *node)
{
	return &node->pool->settings;
}

static bool is_charged(const struct pod *pod, const void *unused)
{
	(void)unused;
	return pod_is_charged(pod);
}

const struct usage *node_usage(struct node *node)
{
	if (!node->is_usage_current) {
		usage_free(&node->usage);
		usage_tally(node, is_charged, NULL, &node->usage);
		node->is_usage_current = true;
	}
	return &node->usage;
}

struct viewer {
	const struct pod *pod;
	enum heed heed;
};

static bool is_heeded(const struct pod *pod, const void *context)
{
	const struct viewer *viewer = context;

	return pod_is_heeded(pod, viewer->pod, viewer->heed);
}

const struct usage *node_usage_for(struct node *node, const struct pod *viewer, enum heed heed)
{
	if (node->reservation_count == 0 || heed == HEED_NONE)
		return node_usage(node);
	usage_free(&node->reserved_usage);
	usage_tally(node, is_heeded, &(struct viewer){ viewer, heed }, &node->reserved_usage);
	return &node->reserved_usage;
}

bool node_has_leaving_pods(const struct node *node)
{
	const struct pod *pod;

	DL_FOREACH(node->pods, pod) {
		if (pod_is_leaving(pod))
			return true;
	}
	return false;
}

bool node_taint_repels(const struct node *node, const struct taint *taint,
		       const struct node_constraints *constraints)
{
	return taint_is_hard(taint) &&
	       !taint_is_tolerated(taint, constraints->tolerations,
				   constraints->toleration_count) &&
	       !taint_is_tolerated(taint, node->pool->tolerations, node->pool->toleration_count);
}
