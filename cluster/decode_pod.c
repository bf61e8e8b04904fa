#include "cluster/autoscalers.h"
#include "cluster/decode.h"
#include "cluster/decode_constraints.h"
#include "cluster/decode_dra.h"
#include "cluster/decode_host.h"
#include "cluster/decode_mobility.h"
#include "cluster/holder.h"
#include "cluster/record.h"
#include "common/text.h"
#include "scoring/model/profile.h"
#include "scoring/requests/annotations.h"

#define DEFAULT_GRACE_S 30

static void decode_gpus(const json_t *resources, const char *section, struct container_spec *out)
{
	json_t *amounts = JSON_AT(resources, section);
	const char *name;
	json_t *amount;

	json_object_foreach(amounts, name, amount) {
		if (!resource_is_gpu(name) ||
		    (text_equal(section, "limits") && JSON_AT(resources, "requests", name) != NULL))
			continue;

		struct container_resource gpu = { .units = decode_quantity(amount, QUANTITY_ONES) };

		TEXT_SET(gpu.name, name);
		if (gpu.units > 0)
			*ARRAY_PUSH(out->resources, out->resource_count) = gpu;
	}
}

static void decode_containers(const json_t *list, bool is_init, struct pod_spec *out)
{
	const json_t *item;
	size_t i;

	json_array_foreach(list, i, item) {
		struct container_spec *container =
			ARRAY_PUSH(out->containers, out->container_count);
		const json_t *resources = JSON_AT(item, "resources");

		TEXT_SET(container->name, JSON_TEXT(item, "name"));
		container->role = is_init ? decode_init_role(item) : CONTAINER_APP;
		decode_gpus(resources, "requests", container);
		decode_gpus(resources, "limits", container);
		decode_container_claim(resources, container);
	}
}

/* An unquoted number, or a string with a NUL, is given as its JSON, for the parser to judge. */
static void decode_annotations(json_t *annotations, struct labels *out)
{
	struct buffer text = { 0 };
	const char *key;
	json_t *value;

	json_object_foreach(annotations, key, value) {
		if (!annotation_is_read(key))
			continue;
		buffer_clear(&text);
		if (json_is_real(value))
			buffer_printf(&text, "%.15g", json_real_value(value));
		else if (!json_is_string(value) ||
			 (*json_text(value) == '\0' && json_string_length(value) > 0))
			json_append(&text, value);
		else
			buffer_add(&text, json_text(value));
		labels_add(out, key, buffer_text(&text));
	}
	buffer_free(&text);
}

void decode_pod_spec(const json_t *pod, struct pod_spec *out)
{
	const json_t *spec = JSON_AT(pod, "spec");
	const char *namespace = JSON_TEXT(pod, "metadata", "namespace");

	*out = (struct pod_spec){
		.namespace = *namespace != '\0' ? namespace : "default",
		.runtime_class = JSON_TEXT(spec, "runtimeClassName"),
		.is_bound = *JSON_TEXT(spec, "nodeName") != '\0',
	};
	decode_annotations(JSON_AT(pod, "metadata", "annotations"), &out->annotations);
	decode_containers(JSON_AT(spec, "initContainers"), true, out);
	decode_containers(JSON_AT(spec, "containers"), false, out);
	out->host = decode_pod_host(pod, &out->memory_rounding_bytes);
}

static char *name_or_null(const char *text)
{
	char name[NAME_SIZE];

	TEXT_SET(name, text);
	return *name != '\0' ? xstrdup(name) : NULL;
}

static void decode_grant(const struct pod_spec *spec, struct pod *pod)
{
	const char *record = labels_get(&spec->annotations, ANNOTATION_PLACEMENT);

	if (record == NULL || !record_read(record, pod->uid, &pod->grant))
		grant_from_operator_keys(spec, &pod->grant);
}

/* A manifest that was written by hand may not mark a ReplicaSet as the controller. */
static const json_t *controller_of(const json_t *metadata)
{
	const json_t *owner;
	size_t i;

	json_array_foreach(JSON_AT(metadata, "ownerReferences"), i, owner) {
		if (json_is_true(JSON_AT(owner, "controller")) ||
		    text_equal(JSON_TEXT(owner, "kind"), "ReplicaSet"))
			return owner;
	}
	return NULL;
}

/* A Deployment names each of its ReplicaSets after itself and the hash of their template. */
static char *decode_workload(const json_t *metadata)
{
	const json_t *owner = controller_of(metadata);

	if (owner == NULL)
		return NULL;

	const char *kind = JSON_TEXT(owner, "kind");
	char *hash = xasprintf("-%s", JSON_TEXT(metadata, "labels", "pod-template-hash"));
	char name[NAME_SIZE];

	TEXT_SET(name, JSON_TEXT(owner, "name"));
	if (text_equal(kind, "ReplicaSet") && text_cut_suffix(name, hash))
		kind = "Deployment";
	free(hash);
	return xasprintf("%s/%s", kind, name);
}

static bool is_part_of_node(const json_t *metadata)
{
	const char *kind =
		JSON_TEXT(json_array_get(JSON_AT(metadata, "ownerReferences"), 0), "kind");

	return text_equal(kind, "DaemonSet") || text_equal(kind, "Node");
}

void decode_ownership(const json_t *object, struct pod *pod)
{
	pod->is_part_of_node = is_part_of_node(JSON_AT(object, "metadata"));
	pod->workload = decode_workload(JSON_AT(object, "metadata"));
	decode_mobility(object, &pod->mobility);
}

void decode_labels(const json_t *object, struct labels *out)
{
	json_t *labels = JSON_AT(object, "metadata", "labels");
	const char *key;
	json_t *value;

	json_object_foreach(labels, key, value)
		labels_add(out, key, json_text(value));
	labels_shrink(out);
}

static void decode_unread(const json_t *containers, struct pod *pod)
{
	const json_t *container;
	size_t i;

	json_array_foreach(containers, i, container) {
		json_t *limits = JSON_AT(container, "resources", "limits");
		const char *name;
		json_t *amount;

		json_object_foreach(limits, name, amount) {
			enum other_gpu kind = resource_other_gpu(name);
			struct container_resource resource = { 0 };

			if (kind != OTHER_GPU_NONE)
				resource.units = decode_quantity(amount, QUANTITY_ONES);
			if (resource.units == 0)
				continue;
			TEXT_SET(resource.name, name);
			*ARRAY_PUSH(pod->unread, pod->unread_count) = resource;
			pod->has_other_tools_share |= kind == OTHER_GPU_SHARE;
		}
	}
}

static int64_t decode_grace_s(const json_t *object)
{
	const json_t *grace = JSON_AT(object, "metadata", "deletionGracePeriodSeconds");

	if (grace == NULL)
		grace = JSON_AT(object, "spec", "terminationGracePeriodSeconds");
	return grace != NULL ? MAX(0, json_integer_value(grace)) : DEFAULT_GRACE_S;
}

const char *decode_other_gate(const json_t *pod)
{
	const json_t *gate;
	size_t i;

	json_array_foreach(JSON_AT(pod, "spec", "schedulingGates"), i, gate) {
		if (!text_equal(JSON_TEXT(gate, "name"), GATE_QUOTA))
			return JSON_TEXT(gate, "name");
	}
	return NULL;
}

struct pod *decode_pod(const json_t *object)
{
	const json_t *metadata = JSON_AT(object, "metadata");
	const json_t *spec = JSON_AT(object, "spec");
	const char *uid = JSON_TEXT(metadata, "uid");
	json_int_t priority = json_integer_value(JSON_AT(spec, "priority"));
	struct pod *pod = xcalloc(1, sizeof(*pod));
	struct pod_spec decoded;

	decode_pod_spec(object, &decoded);
	pod->name = xstrdup(JSON_TEXT(metadata, "name"));
	pod->uid = *uid != '\0' ? xstrdup(uid) : xasprintf("%s/%s", decoded.namespace, pod->name);
	pod->resource_version = xstrdup(JSON_TEXT(metadata, "resourceVersion"));
	pod->scheduler_name = xstrdup(JSON_TEXT(spec, "schedulerName"));
	pod->node_name = name_or_null(JSON_TEXT(spec, "nodeName"));
	pod->nominated_node = name_or_null(JSON_TEXT(object, "status", "nominatedNodeName"));
	pod->priority = (int32_t)MAX(INT32_MIN, MIN(INT32_MAX, priority));
	pod->never_preempts = text_equal(JSON_TEXT(spec, "preemptionPolicy"), "Never");
	pod->is_admitted = json_is_string(JSON_AT(object, "status", "startTime"));
	pod->is_terminating = json_is_string(JSON_AT(metadata, "deletionTimestamp"));
	pod->is_gated = decode_other_gate(object) != NULL;
	pod->has_quota_gate =
		json_find(JSON_AT(spec, "schedulingGates"), "name", GATE_QUOTA) != NULL;
	pod->grace_s = decode_grace_s(object);
	decode_ownership(object, pod);
	request_read(&decoded, &pod->request);
	decode_pod_claims(object, pod);
	if (decoded.is_bound) {
		decode_grant(&decoded, pod);
		decode_unread(JSON_AT(spec, "containers"), pod);
		/* An init container hands its devices on, so it adds to those only if they have
		 * none. */
		if (pod->unread_count == 0)
			decode_unread(JSON_AT(spec, "initContainers"), pod);
	}
	autoscalers_decode(object, pod);
	/* A bound pod needs them only if it may be placed again. */
	if (!decoded.is_bound || pod->request.gpu_request_count > 0 ||
	    (pod->workload != NULL && !text_equal(pod->scheduler_name, DEFAULT_SCHEDULER)))
		decode_constraints(object, &pod->constraints);
	else
		decode_anti_affinity(object, &pod->constraints);
	decode_labels(object, &pod->labels);
	if (decoded.is_bound && text_equal(JSON_TEXT(metadata, "labels", LABEL_HOLDER), "true"))
		pod->holder = holder_decode(object);
	pod_spec_free(&decoded);
	return pod;
}

bool decode_is_finished(const json_t *pod)
{
	const char *phase = JSON_TEXT(pod, "status", "phase");

	return text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
}
