#include "extender/control/own_claims.h"

#include "cluster/decode_dra.h"
#include "extender/control/claim_calls.h"
#include "extender/control/claim_check.h"
#include "extender/control/device_holds.h"

/* A reminder is made first, so that it outlasts a crash. It counts only if it is allocated last. */
static void give_way(struct kube *kube, const char *namespace, const struct claim_check *check,
		     struct error *err)
{
	json_t *reminders = json_array();
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < json_array_size(check->same_devices); i++) {
		struct kube_reply reply = reminder_create(
			kube, namespace, json_text(json_array_get(check->same_devices, i)));

		json_array_append(reminders, reply.body);
		rc = kube_reply_check(reply, "create a reminder", err);
	}
	if (rc == 0)
		rc = kube_reply_check(claim_release(kube, check->claim), "release the pod's claim",
				      err);
	for (size_t i = 0; rc == 0 && i < json_array_size(reminders); i++)
		rc = kube_reply_check(reminder_allocate(kube, json_array_get(reminders, i)),
				      "allocate a reminder", err);
	json_decref(reminders);
}

static int keep_or_give_way(struct control *control, struct kube *kube, const struct kube_pod *pod,
			    const json_t *claim, struct error *err)
{
	const json_t *users = JSON_AT(claim, "status", "reservedFor");

	if (json_find(users, "uid", pod->uid) == NULL)
		return error_set(err, "the claim %s is not reserved for the pod",
				 JSON_TEXT(claim, "metadata", "name"));

	struct claim_check check = { claim, .is_written = true, .same_devices = json_array() };
	int rc = claim_checker_run(control->claim_checker, &check);

	if (rc < 0)
		*err = check.err;
	/* Another pod that shares the claim may be running. */
	if (check.has_clash && json_array_size(users) == 1)
		give_way(kube, control->state->config.holder_namespace, &check, err);
	json_decref(check.same_devices);
	return rc;
}

static int secure_claim(struct control *control, struct kube *kube, const struct kube_pod *pod,
			const char *name, struct error *err)
{
	struct kube_reply reply =
		kube_call(kube, "GET", claim_place(pod->namespace, name, NULL), NULL);

	/* Kubernetes is older than 1.34, or an earlier attempt made it for an extended resource. */
	if (reply.status == 404)
		return 0;
	if (reply.outcome != KUBE_OK)
		return kube_reply_check(reply, "read the pod's claim", err);

	int rc = keep_or_give_way(control, kube, pod, reply.body, err);

	kube_reply_free(&reply);
	return rc;
}

int own_claims_secure(struct control *control, struct kube *kube, const struct kube_pod *pod,
		      struct error *err)
{
	struct kube_reply reply = kube_get_pod(kube, pod);
	json_t *names = decode_claim_names(reply.body);
	int rc = kube_reply_check(reply, "read the pod", err);

	/* After one has failed, the others may yet have to give way. */
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_text(json_array_get(names, i));

		if (*name != '\0')
			rc |= secure_claim(control, kube, pod, name, err);
	}
	json_decref(names);
	return rc;
}
