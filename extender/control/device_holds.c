#include "extender/control/device_holds.h"

#include <string.h>
#include <time.h>

#include "cluster/claim.h"
#include "cluster/hold.h"
#include "common/clock.h"
#include "common/text.h"
#include "extender/control/claim_calls.h"
#include "kubeclient/request.h"

/* The chart's policy has these too. */
#define HOLDS_NAME "slicefit-devices"
#define HOLD_PROBE "slicefit.io/probe"
#define HOLD_IN_FORCE "the hold is in force"

#define ENFORCE_WAIT_MS 3000

static struct kube_reply call_on_holds(struct kube *kube, const char *method, const char *namespace,
				       json_t *body)
{
	struct kube_place place = { NULL, namespace, "limitranges", HOLDS_NAME, NULL };
	struct kube_reply reply = kube_call(kube, method, place, body);
	json_t *holds = holds_decode(reply.body);

	json_decref(reply.body);
	reply.body = holds;
	return reply;
}

static struct kube_reply annotate(struct kube *kube, const char *namespace, json_t *annotations)
{
	return call_on_holds(kube, "PATCH", namespace,
			     json_pack("{s{sO}}", "metadata", "annotations", annotations));
}

/* The policy reads holds from a cache, and refuses this dry run once that has the hold. */
static int await_enforced(struct kube *kube, const char *namespace, const char *key,
			  struct error *err)
{
	char *path =
		xasprintf("/api/v1/namespaces/%s/limitranges/" HOLDS_NAME "?dryRun=All", namespace);
	json_t *probe = json_pack("{s{s{ss}}}", "metadata", "annotations", HOLD_PROBE, key);
	struct kube_request request = {
		.method = "PATCH",
		.path = path,
		.body = probe,
		.timeout_ms = ENFORCE_WAIT_MS,
		.interrupt_fd = KUBE_NO_INTERRUPT,
		.is_repeatable = true,
	};
	int64_t deadline_ms = clock_now_ms() + ENFORCE_WAIT_MS;
	struct kube_reply reply;

	while ((reply = kube_request(kube, &request)).outcome == KUBE_OK &&
	       clock_now_ms() < deadline_ms) {
		kube_reply_free(&reply);
		nanosleep(&(struct timespec){ .tv_nsec = 10L * 1000 * 1000 }, NULL);
	}
	kube_reply_free(&reply);
	json_decref(probe);
	free(path);
	if (reply.outcome == KUBE_OK)
		return error_set(err,
				 "the ValidatingAdmissionPolicy " HOLDS_NAME " is not in force");
	if (strstr(reply.error.text, HOLD_IN_FORCE) == NULL)
		return error_set(err, "%s", reply.error.text);
	return 0;
}

struct kube_reply device_holds_read(struct kube *kube, const char *namespace)
{
	return call_on_holds(kube, "GET", namespace, NULL);
}

struct kube_reply device_holds_place(struct kube *kube, const char *namespace, json_t *holds)
{
	const char *key = json_object_iter_key(json_object_iter(holds));
	struct kube_reply reply = annotate(kube, namespace, holds);

	if (reply.outcome == KUBE_OK && await_enforced(kube, namespace, key, &reply.error) < 0)
		reply.outcome = KUBE_FAILED;
	return reply;
}

struct kube_reply device_holds_end(struct kube *kube, const char *namespace, json_t *holds)
{
	struct kube_reply reply = { .outcome = KUBE_OK };
	json_t *removals = json_object();
	const char *key;
	json_t *text;

	json_object_foreach(holds, key, text)
		json_object_set_new(removals, key, json_null());
	if (json_object_size(removals) > 0)
		reply = annotate(kube, namespace, removals);
	json_decref(removals);
	return reply;
}

bool device_holds_are_missing(const struct kube_reply *reply)
{
	return reply->status == 404 || reply->status == 403;
}

struct kube_reply reminder_create(struct kube *kube, const char *namespace, const char *device)
{
	return kube_call(kube, "POST", claim_place(namespace, NULL, NULL), claim_reminder(device));
}

struct kube_reply reminder_allocate(struct kube *kube, const json_t *reminder)
{
	return claim_patch(kube, reminder, "status",
			   json_pack("{so}", "status", claim_reminder_status(reminder)));
}
