#include "extender/control/own_claims.h"

#include "cluster/claim.h"
#include "cluster/decode_dra.h"
#include "common/log.h"
#include "common/text.h"
#include "extender/control/claim_calls.h"
#include "extender/control/device_holds.h"

struct check {
	struct kube *kube;
	const char *namespace;
	const struct kube_pod *pod;
	struct error *err;
	json_t *ours;      /* the pod's claims, by name */
	json_t *in_flight; /* others that a scheduler has begun to allocate */
	struct allocations allocations;
};

/* Frees the reply. */
static int succeeds(const struct check *check, struct kube_reply reply, const char *what)
{
	kube_reply_free(&reply);
	return reply.outcome == KUBE_OK
		       ? 0
		       : error_set(check->err, "cannot %s: %s", what, reply.error.text);
}

static int read_claim(struct check *check, const char *name)
{
	if (*name == '\0' || JSON_AT(check->ours, name) != NULL)
		return 0;

	struct kube_reply reply =
		kube_call(check->kube, "GET", claim_place(check->pod->namespace, name, NULL), NULL);

	/* Kubernetes is older than 1.34, or an earlier attempt made it for an extended resource. */
	if (reply.status == 404)
		return 0;
	json_object_set(check->ours, name, reply.body);
	allocations_add_claim(&check->allocations, reply.body);
	if (reply.outcome == KUBE_OK && json_find(JSON_AT(reply.body, "status", "reservedFor"),
						  "uid", check->pod->uid) == NULL) {
		kube_reply_free(&reply);
		return error_set(check->err, "the claim %s is not reserved for the pod", name);
	}
	return succeeds(check, reply, "read the pod's claim");
}

static int read_ours(struct check *check)
{
	struct kube_reply reply = kube_get_pod(check->kube, check->pod);
	json_t *names = decode_claim_names(reply.body);
	int rc = succeeds(check, reply, "read the pod");

	for (size_t i = 0; rc == 0 && i < json_array_size(names); i++)
		rc = read_claim(check, json_text(json_array_get(names, i)));
	json_decref(names);
	return rc;
}

static void note_slice(void *allocations, json_t *slice)
{
	allocations_add_slice(allocations, slice);
}

/* With no name, those of devices that several nodes can reach. */
static int read_slices(struct check *check, const char *node)
{
	char *selector = xasprintf("spec.nodeName=%s", node);
	struct kube_collection slices = { "/apis/resource.k8s.io/v1/resourceslices",
					  .field_selector = selector };
	int rc = kube_list(check->kube, &slices, note_slice, &check->allocations, check->err);

	free(selector);
	return rc;
}

static void note_other(void *context, json_t *claim)
{
	struct check *check = context;
	const json_t *ours = JSON_AT(check->ours, JSON_TEXT(claim, "metadata", "name"));

	if (decode_is_reminder(claim) ||
	    json_equal(JSON_AT(ours, "metadata", "uid"), JSON_AT(claim, "metadata", "uid")))
		return;
	allocations_add_claim(&check->allocations, claim);
	if (claim_is_being_allocated(claim))
		json_array_append(check->in_flight, claim);
}

static int read_others(struct check *check)
{
	int rc = succeeds(check, claim_list(check->kube, NULL, note_other, check), "list claims");

	for (size_t i = 0; rc == 0 && i < json_array_size(check->in_flight); i++) {
		struct kube_reply reply =
			claim_touch_object(check->kube, json_array_get(check->in_flight, i));

		allocations_add_claim(&check->allocations, reply.body);
		if (reply.status != 404)
			rc = succeeds(check, reply, "touch a claim that is being allocated");
	}
	return rc;
}

/* A reminder is made first, so that it outlasts a crash, and counts only if it is allocated last.
 */
static int give_way(const struct check *check, const json_t *claim, json_t *same_devices)
{
	json_t *reminders = json_array();
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < json_array_size(same_devices); i++) {
		struct kube_reply reply = reminder_create(
			check->kube, check->namespace, json_text(json_array_get(same_devices, i)));

		json_array_append(reminders, reply.body);
		rc = succeeds(check, reply, "create a reminder");
	}
	if (rc == 0)
		rc = succeeds(check, claim_release(check->kube, claim), "release the pod's claim");
	for (size_t i = 0; rc == 0 && i < json_array_size(reminders); i++)
		rc = succeeds(check, reminder_allocate(check->kube, json_array_get(reminders, i)),
			      "allocate a reminder");
	json_decref(reminders);
	return rc;
}

static int judge(const struct check *check, const json_t *claim)
{
	struct allocations own = { 0 };
	json_t *same_devices = json_array();
	const char *lost = NULL;
	const char *device;
	json_t *uses;

	allocations_add_claim(&own, claim);
	json_object_foreach(own.uses, device, uses) {
		enum clash clash = allocations_clash(&check->allocations, device);

		lost = clash != CLASH_NONE ? device : lost;
		if (clash == CLASH_SAME)
			json_array_append_new(same_devices, json_string(device));
	}
	/* Another pod that shares the claim may be running. */
	if (lost != NULL && (json_array_size(JSON_AT(claim, "status", "reservedFor")) > 1 ||
			     give_way(check, claim, same_devices) == 0))
		error_set(check->err, "another claim has taken %s, so the pod will be tried again",
			  lost);
	json_decref(same_devices);
	allocations_free(&own);
	return lost != NULL ? -1 : 0;
}

int own_claims_secure(struct kube *kube, const char *namespace, const struct kube_pod *pod,
		      const char *node, struct error *err)
{
	struct check check = {
		kube, namespace, pod, err, .ours = json_object(), .in_flight = json_array()
	};
	int rc = read_ours(&check);
	const char *name;
	json_t *claim;

	if (rc < 0 || check.allocations.uses == NULL)
		goto done;
	rc = -1;
	if (read_slices(&check, node) < 0 || read_slices(&check, "") < 0)
		goto done;

	struct kube_reply held = device_holds_place(kube, namespace, &check.allocations);

	/* An install by hand may have neither the LimitRange nor the right to it. */
	bool can_hold = held.status != 404 && held.status != 403;

	if (!can_hold)
		log_warn("cannot hold a pod's DRA devices, so a late write could take them", "pod",
			 pod->name, "error", held.error.text);
	if ((can_hold && succeeds(&check, held, "hold the pod's devices") < 0) ||
	    read_others(&check) < 0)
		goto done;
	rc = 0;
	json_object_foreach(check.ours, name, claim)
		rc |= judge(&check, claim);
done:
	allocations_free(&check.allocations);
	json_decref(check.in_flight);
	json_decref(check.ours);
	return rc;
}
