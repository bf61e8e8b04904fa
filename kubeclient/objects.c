#include "kubeclient/objects.h"

#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "kubeclient/request.h"

/* The scheduler gives a bind five seconds. */
#define CALL_TIMEOUT_MS 3000
#define EVENT_MESSAGE_MAX_BYTES 1024

static struct kube_place place_of_pod(const struct kube_pod *pod, const char *subresource)
{
	return (struct kube_place){ NULL, pod->namespace, "pods", pod->name, subresource };
}

static char *path_of(const struct kube_place *place)
{
	struct buffer path = { 0 };

	if (place->group != NULL)
		buffer_printf(&path, "/apis/%s/v1", place->group);
	else
		buffer_add(&path, "/api/v1");
	if (place->namespace != NULL) {
		buffer_add(&path, "/namespaces/");
		kube_add_escaped(&path, place->namespace);
	}
	buffer_printf(&path, "/%s", place->resource);
	if (place->name != NULL) {
		buffer_add(&path, "/");
		kube_add_escaped(&path, place->name);
	}
	if (place->subresource != NULL)
		buffer_printf(&path, "/%s", place->subresource);
	return buffer_take(&path);
}

/* These would name another place: no name names the collection, and the server decodes %2F. */
static bool is_bad_segment(const char *text)
{
	return text_equal(text, "") || text_equal(text, ".") || text_equal(text, "..") ||
	       (text != NULL && strchr(text, '/') != NULL);
}

struct kube_reply kube_call(struct kube *kube, const char *method, struct kube_place place,
			    json_t *body)
{
	struct kube_reply reply = { .outcome = KUBE_FAILED };
	char *path = path_of(&place);
	struct kube_request request = {
		.method = method,
		.path = path,
		.body = body,
		.timeout_ms = CALL_TIMEOUT_MS,
		.interrupt_fd = KUBE_NO_INTERRUPT,
		.is_repeatable = place.name != NULL,
		.is_eviction = text_equal(place.subresource, "eviction"),
		.is_strategic = text_equal(place.resource, "pods") &&
				text_equal(place.subresource, "status"),
	};

	if (is_bad_segment(place.namespace) || is_bad_segment(place.name))
		error_set(&reply.error, "the name or namespace is not valid");
	else if (body == NULL && !text_equal(method, "GET"))
		error_set(&reply.error, "the request lacks a value, or has text that is not UTF-8");
	else
		reply = kube_request(kube, &request);
	json_decref(body);
	free(path);
	return reply;
}

static json_t *preconditions_of(const struct kube_pod *pod)
{
	return json_pack("{ss ss*}", "uid", pod->uid, "resourceVersion", pod->resource_version);
}

struct kube_reply kube_get_pod(struct kube *kube, const struct kube_pod *pod)
{
	return kube_call(kube, "GET", place_of_pod(pod, NULL), NULL);
}

struct kube_reply kube_create_pod(struct kube *kube, const char *namespace, const json_t *pod)
{
	struct kube_place place = { .namespace = namespace, .resource = "pods" };

	return kube_call(kube, "POST", place, json_deep_copy(pod));
}

struct kube_reply kube_delete_pod(struct kube *kube, const struct kube_pod *pod)
{
	return kube_call(kube, "DELETE", place_of_pod(pod, NULL),
			 json_pack("{ss ss si so}", "apiVersion", "v1", "kind", "DeleteOptions",
				   "gracePeriodSeconds", 1, "preconditions",
				   preconditions_of(pod)));
}

struct kube_reply kube_annotate_pod(struct kube *kube, const struct kube_pod *pod, const char *key,
				    const char *value)
{
	return kube_call(kube, "PATCH", place_of_pod(pod, NULL),
			 json_pack("{s{ss ss* s{ss?}}}", "metadata", "uid", pod->uid,
				   "resourceVersion", pod->resource_version, "annotations", key,
				   value));
}

struct kube_reply kube_set_pod_condition(struct kube *kube, const struct kube_pod *pod,
					 const char *type, bool is_true, const char *message)
{
	return kube_call(kube, "PATCH", place_of_pod(pod, "status"),
			 json_pack("{s{ss} s{s[{ss ss ss}]}}", "metadata", "uid", pod->uid,
				   "status", "conditions", "type", type, "status",
				   is_true ? "True" : "False", "message", message));
}

struct kube_reply kube_bind_pod(struct kube *kube, const struct kube_pod *pod, const char *node,
				json_t *annotations)
{
	json_t *metadata =
		json_pack("{ss ss ss* sO*}", "name", pod->name, "uid", pod->uid, "resourceVersion",
			  pod->resource_version, "annotations", annotations);

	return kube_call(kube, "POST", place_of_pod(pod, "binding"),
			 json_pack("{ss ss so s{ss ss}}", "apiVersion", "v1", "kind", "Binding",
				   "metadata", metadata, "target", "kind", "Node", "name", node));
}

struct kube_reply kube_evict_pod(struct kube *kube, const struct kube_pod *pod, bool dry_run)
{
	json_t *options = json_pack("{so}", "preconditions", preconditions_of(pod));

	if (dry_run)
		json_object_set_new(options, "dryRun", json_pack("[s]", "All"));
	return kube_call(kube, "POST", place_of_pod(pod, "eviction"),
			 json_pack("{ss ss s{ss} so}", "apiVersion", "policy/v1", "kind",
				   "Eviction", "metadata", "name", pod->name, "deleteOptions",
				   options));
}

struct kube_reply kube_post_event(struct kube *kube, const struct kube_pod *pod,
				  const struct kube_event *event)
{
	bool is_node = pod->namespace == NULL;
	struct kube_place place = { NULL, is_node ? "default" : pod->namespace,
				    .resource = "events" };
	struct timestamp now = clock_timestamp();
	char message[EVENT_MESSAGE_MAX_BYTES + 1];
	json_t *subject = json_pack("{ss ss ss* ss ss*}", "apiVersion", "v1", "kind",
				    is_node ? "Node" : "Pod", "namespace", pod->namespace, "name",
				    pod->name, "uid", pod->uid);

	TEXT_SET(message, event->message);
	return kube_call(kube, "POST", place,
			 json_pack("{s{ss} so ss ss ss s{ss} ss ss si}", "metadata", "generateName",
				   "slicefit-", "involvedObject", subject, "type",
				   event->is_warning ? "Warning" : "Normal", "reason",
				   event->reason, "message", message, "source", "component",
				   "slicefit", "firstTimestamp", now.text, "lastTimestamp",
				   now.text, "count", 1));
}

struct kube_reply kube_get_lease(struct kube *kube, const char *namespace, const char *name)
{
	struct kube_place place = { "coordination.k8s.io", namespace, "leases", name, NULL };

	return kube_call(kube, "GET", place, NULL);
}

struct kube_reply kube_get_config_map(struct kube *kube, const char *namespace, const char *name)
{
	return kube_call(kube, "GET",
			 (struct kube_place){ NULL, namespace, "configmaps", name, NULL }, NULL);
}
