#include "cluster/autoscalers.h"

#include <strings.h>

#include "cluster/decode.h"
#include "common/text.h"
#include "scoring/ledger/suit.h"

/* Beside SAFE_TO_EVICT and DO_NOT_DISRUPT, where it was slicefit that wrote them. */
#define BLOCKS_SCALE_DOWN "autoscaling.slicefit.io/blocks-scale-down"

static const struct label do_not_disrupt[] = {
	{ SAFE_TO_EVICT, "false" },
	{ DO_NOT_DISRUPT, "true" },
	{ "karpenter.sh/do-not-evict", "true" },
};

static bool has_volume_claims(const json_t *object)
{
	const json_t *volume;
	size_t i;

	json_array_foreach(JSON_AT(object, "spec", "volumes"), i, volume) {
		if (JSON_AT(volume, "persistentVolumeClaim") != NULL ||
		    JSON_AT(volume, "ephemeral") != NULL)
			return true;
	}
	return false;
}

static enum scale_up_delay scale_up_delay(const json_t *annotations)
{
	const char *value = json_string_value(JSON_AT(annotations, ANNOTATION_SCALE_UP_DELAY));

	if (value == NULL)
		return SCALE_UP_DELAY_NONE;
	return text_equal(value, SCALE_UP_DELAY_FOR_QUOTA) ? SCALE_UP_DELAY_OURS
							   : SCALE_UP_DELAY_OWNERS;
}

void autoscalers_decode(const json_t *object, struct pod *pod)
{
	const json_t *annotations = JSON_AT(object, "metadata", "annotations");
	struct request nothing = { 0 };

	if (pod->node_name != NULL)
		return;
	pod->is_unschedulable = text_equal(
		JSON_TEXT(decode_condition(object, "PodScheduled"), "reason"), "Unschedulable");
	pod->has_volume_claims = has_volume_claims(object);
	pod->instructs_autoscalers = JSON_AT(annotations, SAFE_TO_EVICT) != NULL ||
				     JSON_AT(annotations, DO_NOT_DISRUPT) != NULL;
	pod->scale_up_delay = scale_up_delay(annotations);
	pod->is_scale_up = JSON_AT(object, "metadata", "labels", LABEL_SCALE_UP) != NULL;
	if (!pod->is_scale_up)
		return;
	TEXT_SET(nothing.namespace, pod->request.namespace);
	request_free(&pod->request);
	pod->request = nothing;
}

/* Whether the node has the resource, as an autoscaler sees, but would never give it to the pod. */
static bool only_seems_to_suit(const struct node *node, const struct pod *pod, struct ask ask,
			       const struct gpu_request *gpu_request)
{
	const struct offer *offer = inventory_serving(&node->inventory, gpu_request);

	return offer != NULL &&
	       (!pool_admits(node->pool, pod->request.namespace) ||
		offer_suits(offer, node->pool, ask, gpu_request) != FITS) &&
	       constraints_select(&pod->constraints, &node->facts) == FITS &&
	       constraints_first_taint(&pod->constraints, &node->facts) == NULL;
}

/* An autoscaler counts units, and sees neither their size nor the memory that is booked on them. */
static bool is_miscounted(const struct fleet *fleet, const struct pod *pod)
{
	struct ask ask = fleet_ask(fleet, &pod->request);

	for (size_t i = 0; i < pod->request.gpu_request_count; i++) {
		const struct gpu_request *gpu_request = &pod->request.gpu_requests[i];
		const struct offer *offer = inventory_serving(&pod->node->inventory, gpu_request);

		if (offer != NULL && offer_kind(offer)->books_memory)
			return true;
		for (size_t slot = 0;
		     gpu_request_names_resource(gpu_request) && slot < fleet->slot_count; slot++) {
			if (fleet->nodes[slot] != NULL &&
			    only_seems_to_suit(fleet->nodes[slot], pod, ask, gpu_request))
				return true;
		}
	}
	return false;
}

void autoscalers_keep_node(const struct fleet *fleet, const struct pod *pod, json_t *annotations)
{
	/* A holder has the annotations itself. */
	if (pod->node->pool->blocks_scale_down && !pod->instructs_autoscalers &&
	    !pod->grant.has_holder && is_miscounted(fleet, pod))
		json_object_update_new(annotations, json_pack("{ss ss ss}", SAFE_TO_EVICT, "false",
							      DO_NOT_DISRUPT, "true",
							      BLOCKS_SCALE_DOWN, "true"));
}

void autoscalers_forget(json_t *annotations)
{
	if (scale_up_delay(annotations) == SCALE_UP_DELAY_OURS)
		json_object_del(annotations, ANNOTATION_SCALE_UP_DELAY);
	if (json_object_del(annotations, BLOCKS_SCALE_DOWN) < 0)
		return;
	json_object_del(annotations, SAFE_TO_EVICT);
	json_object_del(annotations, DO_NOT_DISRUPT);
}

bool autoscalers_are_told_to_spare(const json_t *annotations)
{
	for (size_t i = 0; i < COUNT_OF(do_not_disrupt); i++) {
		if (strcasecmp(JSON_TEXT(annotations, do_not_disrupt[i].key),
			       do_not_disrupt[i].value) == 0)
			return JSON_AT(annotations, BLOCKS_SCALE_DOWN) == NULL;
	}
	return false;
}
