#include "extender/control/claim_calls.h"

#include <string.h>

#include "cluster/claim.h"
#include "common/clock.h"
#include "scoring/requests/annotations.h"

#define GROUP "resource.k8s.io"

struct kube_place claim_place(const char *namespace, const char *name, const char *subresource)
{
	return (struct kube_place){ GROUP, namespace, "resourceclaims", name, subresource };
}

struct kube_reply claim_create(struct kube *kube, const struct kube_pod *pod, const json_t *claim)
{
	return kube_call(kube, "POST", claim_place(pod->namespace, NULL, NULL),
			 json_deep_copy(claim));
}

/* The finalizer goes first, so that a claim which is half deleted is still seen to be allocated. */
struct kube_reply claim_delete(struct kube *kube, const char *namespace, const char *name,
			       const char *uid)
{
	struct kube_place place = claim_place(namespace, name, NULL);
	struct kube_reply reply =
		kube_call(kube, "PATCH", place,
			  json_pack("{s{ss sn}}", "metadata", "uid", uid, "finalizers"));

	if (reply.outcome == KUBE_OK) {
		kube_reply_free(&reply);
		reply = kube_call(kube, "DELETE", place,
				  json_pack("{s{ss}}", "preconditions", "uid", uid));
	}
	/* The last two are how the API server says that the name has another UID by now. */
	if (reply.status == 404 || reply.status == 409 || reply.status == 422)
		reply.outcome = KUBE_OK;
	return reply;
}

static struct kube_reply get_own(struct kube *kube, const struct kube_pod *pod, const char *name)
{
	struct kube_reply reply =
		kube_call(kube, "GET", claim_place(pod->namespace, name, NULL), NULL);

	if (reply.outcome != KUBE_OK || claim_is_owned_by(reply.body, pod->uid))
		return reply;
	kube_reply_free(&reply);
	reply = (struct kube_reply){ KUBE_FAILED, .status = 404 };
	error_set(&reply.error, "the ResourceClaim %s is not this pod's; create the pod again",
		  name);
	return reply;
}

static struct kube_reply replace(struct kube *kube, const struct kube_pod *pod, const json_t *claim)
{
	const char *name = JSON_TEXT(claim, "metadata", "name");
	struct kube_reply old = get_own(kube, pod, name);

	if (old.outcome != KUBE_OK)
		return old;

	struct kube_reply reply =
		claim_delete(kube, pod->namespace, name, JSON_TEXT(old.body, "metadata", "uid"));

	kube_reply_free(&old);
	if (reply.outcome != KUBE_OK)
		return reply;
	kube_reply_free(&reply);
	return claim_create(kube, pod, claim);
}

struct kube_reply claim_allocate(struct kube *kube, const struct kube_pod *pod, json_t *claim)
{
	struct kube_place class_place = { GROUP, NULL, "deviceclasses", claim_device_class(claim),
					  NULL };
	struct kube_reply reply = kube_call(kube, "GET", class_place, NULL);

	if (reply.outcome != KUBE_OK && reply.status != 404)
		return reply;
	claim_add_class_config(claim, reply.body);
	kube_reply_free(&reply);

	/* A quota is checked before the name is, and the pod's old claim may be what fills it. */
	reply = claim_create(kube, pod, claim);
	if (reply.status == 409 || claim_is_over_quota(&reply)) {
		struct kube_reply again = replace(kube, pod, claim);

		reply = again.status == 404 && reply.status != 409 ? reply : again;
	}
	if (reply.outcome != KUBE_OK)
		return reply;

	json_t *stored = reply.body;

	json_object_set(stored, "status", JSON_AT(claim, "status"));
	return kube_call(
		kube, "PUT",
		claim_place(pod->namespace, JSON_TEXT(claim, "metadata", "name"), "status"),
		stored);
}

struct kube_reply claim_list(struct kube *kube, const char *label_selector, kube_visitor *visit,
			     void *context)
{
	/* The space makes it an API that a cluster may lack. */
	struct kube_collection claims = { "/apis/" GROUP "/v1/resourceclaims ",
					  .label_selector = label_selector };
	struct kube_reply reply = { .outcome = KUBE_OK };

	if (kube_list(kube, &claims, visit, context, &reply.error) < 0)
		reply.outcome = KUBE_FAILED;
	return reply;
}

struct kube_reply claim_patch(struct kube *kube, const json_t *claim, const char *subresource,
			      json_t *patch)
{
	json_t *metadata = JSON_AT(claim, "metadata");

	json_object_set(json_ensure_object(patch, "metadata"), "uid", JSON_AT(metadata, "uid"));
	return kube_call(kube, "PATCH",
			 claim_place(JSON_TEXT(metadata, "namespace"), JSON_TEXT(metadata, "name"),
				     subresource),
			 patch);
}

struct kube_reply claim_release(struct kube *kube, const json_t *claim)
{
	return claim_patch(kube, claim, "status",
			   json_pack("{s{ss} s{sn sn sn}}", "metadata", "resourceVersion",
				     JSON_TEXT(claim, "metadata", "resourceVersion"), "status",
				     "allocation", "reservedFor", "devices"));
}

struct kube_reply claim_touch_object(struct kube *kube, const json_t *claim)
{
	return claim_patch(kube, claim, NULL,
			   json_pack("{s{s{ss}}}", "metadata", "annotations", ANNOTATION_RETRY,
				     clock_timestamp().text));
}

struct kube_reply claim_touch(struct kube *kube, const struct kube_pod *pod, const char *name)
{
	struct kube_reply own = get_own(kube, pod, name);

	if (own.outcome != KUBE_OK)
		return own;

	struct kube_reply reply = claim_touch_object(kube, own.body);

	kube_reply_free(&own);
	return reply;
}

bool claim_is_over_quota(const struct kube_reply *reply)
{
	return reply->status == 403 && strstr(reply->error.text, "quota") != NULL;
}
