#include "admission/edit.h"

#include <inttypes.h>
#include <string.h>

#include "admission/claim.h"
#include "admission/edit_affinity.h"
#include "admission/edit_cap.h"
#include "cluster/autoscalers.h"
#include "cluster/decode.h"
#include "common/text.h"
#include "scoring/requests/annotations.h"
#include "scoring/requests/cap.h"
#include "scoring/requests/operator_keys.h"

#define VISIBLE_DEVICES "NVIDIA_VISIBLE_DEVICES"

static void set_within(json_t *object, const char *outer, const char *inner, const char *key,
		       json_t *value)
{
	json_object_set_new(json_ensure_object(json_ensure_object(object, outer), inner), key,
			    value);
}

void edit_put(json_t *object, const char *list_key, const char *key, json_t *item)
{
	json_t *list = json_ensure_array(object, list_key);
	json_t *old = json_find(list, key, JSON_TEXT(item, key));

	if (old == NULL) {
		json_array_append_new(list, item);
		return;
	}
	json_object_clear(old);
	json_object_update_new(old, item);
}

json_t *container_at(const json_t *pod, size_t position)
{
	const json_t *first = JSON_AT(pod, "spec", "initContainers");
	size_t first_count = json_array_size(first);

	return position < first_count
		       ? json_array_get(first, position)
		       : json_array_get(JSON_AT(pod, "spec", "containers"), position - first_count);
}

void edit_annotate(json_t *pod, const char *key, json_t *value)
{
	set_within(pod, "metadata", "annotations", key, value);
}

void edit_resource(json_t *container, const char *resource, int64_t units)
{
	set_within(container, "resources", "limits", resource, json_sprintf("%" PRId64, units));
	set_within(container, "resources", "requests", resource, json_sprintf("%" PRId64, units));
}

static void drop_key(json_t *annotations, struct label label)
{
	if (label.key != NULL)
		json_object_del(annotations, label.key);
}

void edit_forget_placement(json_t *pod)
{
	json_t *annotations = JSON_AT(pod, "metadata", "annotations");
	bool was_placed = json_object_get(annotations, ANNOTATION_PLACEMENT) != NULL;
	struct operator_keys found;
	struct pod_spec spec;
	struct wishes wishes;
	struct error ignored;

	decode_pod_spec(pod, &spec);
	annotations_read(&spec.annotations, &wishes, &ignored);
	operator_keys_find(&spec, &found);
	for (size_t i = 0; was_placed && i < found.count; i++) {
		const struct container_keys *entry = &found.containers[i];
		/* Sizes that bind worked out from the pod's own were right for one card only. */
		bool is_derived =
			found.count == 1 || text_equal(wishes.container, entry->container->name);

		drop_key(annotations, entry->keys[OPERATOR_DEVICES]);
		if (is_derived && need_is_declared(wishes.memory))
			drop_key(annotations, entry->keys[OPERATOR_REQUEST]);
		if (is_derived && need_is_declared(wishes.limit))
			drop_key(annotations, entry->keys[OPERATOR_LIMIT]);
	}
	json_object_del(annotations, ANNOTATION_PLACEMENT);
	json_object_del(annotations, ANNOTATION_RETRY);
	json_object_del(annotations, ANNOTATION_CAP_MIB);
	json_object_del(annotations, ANNOTATION_CAP_CARDS);
	autoscalers_forget(annotations);
	free(wishes.terms.profiles);
	free(wishes.terms.models);
	pod_spec_free(&spec);
}

void edit_scheduler(json_t *pod, const char *name)
{
	json_object_set_new(JSON_AT(pod, "spec"), "schedulerName", json_string(name));
}

void edit_gate(json_t *pod, const char *name)
{
	edit_put(JSON_AT(pod, "spec"), "schedulingGates", "name", json_pack("{ss}", "name", name));
}

static json_t *text_or_null(const char *text)
{
	return *text != '\0' ? json_string(text) : NULL;
}

void edit_tolerate(json_t *spec, const struct toleration *toleration)
{
	json_array_append_new(json_ensure_array(spec, "tolerations"),
			      json_pack("{so* ss so* so*}", "key", text_or_null(toleration->key),
					"operator", toleration->any_value ? "Exists" : "Equal",
					"value", text_or_null(toleration->value), "effect",
					text_or_null(toleration->effect)));
}

void edit_hide_cards(json_t *container)
{
	edit_put(container, "env", "name",
		 json_pack("{ss ss}", "name", VISIBLE_DEVICES, "value", "void"));
}

/* The variable is empty until the Binding sets the annotation, and then gives no GPU. */
static void set_from_annotation(json_t *container, const char *variable, const char *annotation)
{
	edit_put(container, "env", "name",
		 json_pack("{ss s{s{ss so}}}", "name", variable, "valueFrom", "fieldRef",
			   "apiVersion", "v1", "fieldPath",
			   json_sprintf("metadata.annotations['%s']", annotation)));
}

static void deliver_fraction(json_t *pod, const struct request *request, const char *runtime_class)
{
	json_t *spec = JSON_AT(pod, "spec");
	size_t next_gpu_request = 0;
	json_t *container;

	if (runtime_class != NULL)
		json_object_set_new(spec, "runtimeClassName", json_string(runtime_class));
	for (size_t position = 0; (container = container_at(pod, position)) != NULL; position++) {
		if (next_gpu_request < request->gpu_request_count &&
		    request->gpu_requests[next_gpu_request].position == position)
			next_gpu_request++;
		else
			edit_hide_cards(container);
	}
	/* A later webhook may put a container first, which would then be the default. */
	if (request->gpu_request_count == 1)
		edit_annotate(pod, ANNOTATION_PREFIX "container",
			      json_string(request->gpu_requests->container));
}

static void deliver_resource(json_t *pod, const struct gpu_request *gpu_request,
			     const struct delivery *delivery)
{
	json_t *container = container_at(pod, gpu_request->position);

	if (delivery->kind != NULL && delivery->kind->is_claimed)
		edit_add_claim(pod, container);
	else
		edit_resource(container, delivery->resource, gpu_request->units);
	if (delivery->isolation != ISOLATION_NONE)
		edit_annotate(pod, ANNOTATION_PREFIX "isolation",
			      json_string(word_name(isolation_words, (int)delivery->isolation)));
}

void edit_deliver(json_t *pod, const struct request *request, const struct delivery *delivery,
		  const char *cap_image)
{
	json_t *container = container_at(pod, request->gpu_requests->position);
	bool has_cards = delivery->kind != NULL && delivery->kind->has_cards;

	for (size_t i = 0; i < delivery->toleration_count; i++)
		edit_tolerate(JSON_AT(pod, "spec"), delivery->tolerations[i]);
	if (request_is_fraction(request) && has_cards) {
		deliver_fraction(pod, request, delivery->runtime_class);
		edit_require_nodes(pod, &delivery->nodes);
		set_within(pod, "metadata", "labels", LABEL_DELIVERY,
			   json_string(delivery->kind->name));
	} else if (request_is_fraction(request) && delivery->resource[0] != '\0') {
		deliver_resource(pod, request->gpu_requests, delivery);
		set_within(pod, "metadata", "labels", LABEL_DELIVERY,
			   json_string(strchr(delivery->resource, '/') + 1));
	}
	/* Last, since it moves the containers. */
	if (delivery->adds_cap || request->is_capped) {
		edit_add_cap(pod, container, cap_image);
		set_from_annotation(container, VARIABLE_CAP_MIB, ANNOTATION_CAP_MIB);
		if (has_cards)
			set_from_annotation(container, VISIBLE_DEVICES, ANNOTATION_CAP_CARDS);
	}
}
