#include "extender/control/device_holds.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "cluster/claim.h"
#include "cluster/decode_dra.h"
#include "common/clock.h"
#include "common/random.h"
#include "common/text.h"
#include "extender/control/claim_calls.h"
#include "extender/control/jobs.h"
#include "kubeclient/request.h"

/* The chart's policy reads these. A hold is "END DEVICE EXCLUDED... ", with END in Unix seconds. */
#define HOLDS_NAME "slicefit-devices"
#define HOLD_PREFIX "slicefit.io/hold-"
#define HOLD_PROBE "slicefit.io/probe"
#define HOLD_IN_FORCE "the hold is in force"

/* Twice the time that the API server gives a request. */
#define HOLD_S 120
#define ENFORCE_WAIT_MS 3000
#define IDLE_SWEEP_MS 300000
/* A sweep lists every claim, and a reminder can last for days. */
#define SLOW_SWEEP_MS 60000
/* After a pod has ended, its claim is released in a moment, and others may be waiting for that. */
#define HURRY_MS 5000
#define HURRIED_SWEEP_MS 1000

struct device_holds {
	int64_t sweep_at_ms; /* 0, so at once, when a term begins */
	int64_t swept_ms;
	int64_t holds_end_ms; /* of those that this leader has placed */
	int64_t hurries_until_ms;
	bool may_have_any;
};

static struct kube_place holds_place(const char *namespace)
{
	return (struct kube_place){ NULL, namespace, "limitranges", HOLDS_NAME, NULL };
}

static json_t *annotations_patch(json_t *annotations)
{
	return json_pack("{s{sO}}", "metadata", "annotations", annotations);
}

/* The policy reads holds from a cache, and refuses this dry run once that has the hold. */
static struct kube_reply await_enforced(struct kube *kube, const char *namespace, const char *key)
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

	while ((reply = kube_request(kube, &request)).outcome == KUBE_OK) {
		kube_reply_free(&reply);
		if (clock_now_ms() >= deadline_ms) {
			reply = (struct kube_reply){ .outcome = KUBE_FAILED };
			error_set(&reply.error,
				  "the ValidatingAdmissionPolicy " HOLDS_NAME " is not in force");
			break;
		}
		nanosleep(&(struct timespec){ .tv_nsec = 10L * 1000 * 1000 }, NULL);
	}
	if (strstr(reply.error.text, HOLD_IN_FORCE) != NULL)
		reply.outcome = KUBE_OK;
	json_decref(probe);
	free(path);
	return reply;
}

struct kube_reply device_holds_place(struct kube *kube, const char *namespace,
				     const struct allocations *allocations)
{
	struct random random = random_unseeded();
	json_t *holds = json_object();
	char key[sizeof(HOLD_PREFIX) + 16] = "";
	struct kube_reply reply = { .outcome = KUBE_OK };
	const char *device;
	json_t *uses;

	json_object_foreach(allocations->uses, device, uses) {
		struct buffer excluded = { 0 };

		allocations_write_excluded(allocations, device, &excluded);
		if (excluded.length > 0) {
			snprintf(key, sizeof(key), HOLD_PREFIX "%016" PRIx64, random_next(&random));
			json_object_set_new(holds, key,
					    json_sprintf("%" PRId64 "%s ",
							 (int64_t)time(NULL) + HOLD_S,
							 buffer_text(&excluded)));
		}
		buffer_free(&excluded);
	}
	if (*key != '\0')
		reply = kube_call(kube, "PATCH", holds_place(namespace), annotations_patch(holds));
	json_decref(holds);
	if (*key == '\0' || reply.outcome != KUBE_OK)
		return reply;
	kube_reply_free(&reply);
	return await_enforced(kube, namespace, key);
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

struct sweep {
	struct kube *kube;
	const char *namespace;
	struct allocations allocations; /* without the reminders' */
	json_t *reminders;
	struct kube_reply reply; /* the first that failed */
};

static void keep_failure(struct sweep *sweep, struct kube_reply reply)
{
	kube_reply_free(&reply);
	if (sweep->reply.outcome == KUBE_OK)
		sweep->reply = reply;
}

static void note_reminder(void *context, json_t *claim)
{
	struct sweep *sweep = context;

	if (text_equal(JSON_TEXT(claim, "metadata", "namespace"), sweep->namespace))
		json_array_append(sweep->reminders, claim);
}

static void note_claim(void *context, json_t *claim)
{
	struct sweep *sweep = context;

	if (!decode_is_reminder(claim))
		allocations_add_claim(&sweep->allocations, claim);
}

static void tend_reminder(struct sweep *sweep, const json_t *reminder)
{
	size_t users = allocations_count(&sweep->allocations, claim_reminder_device(reminder));

	if (users == 0)
		keep_failure(sweep, claim_delete(sweep->kube, sweep->namespace,
						 JSON_TEXT(reminder, "metadata", "name"),
						 JSON_TEXT(reminder, "metadata", "uid")));
	/* Its bind was cut short. While there are two users, one has yet to let go. */
	else if (users == 1 && JSON_AT(reminder, "status", "allocation") == NULL)
		keep_failure(sweep, reminder_allocate(sweep->kube, reminder));
}

static bool is_needed(const struct sweep *sweep, const char *hold)
{
	char *copy = xstrdup(hold);
	char *rest = copy;
	const char *end = text_next_item(&rest, " ");
	const char *device = text_next_item(&rest, " ");
	int64_t end_s = 0;
	bool is_needed = false;

	if (device != NULL && allocations_count(&sweep->allocations, device) > 0) {
		is_needed = text_parse_count(end, INT64_MAX / 10, &end_s) && end_s > time(NULL);
		for (size_t i = 0; i < json_array_size(sweep->reminders); i++)
			is_needed |= text_equal(
				device, claim_reminder_device(json_array_get(sweep->reminders, i)));
	}
	free(copy);
	return is_needed;
}

/* Reminders go first: to delete one after its device was given out would hide that claim. */
static void end_unneeded(struct sweep *sweep, json_t *holds)
{
	json_t *ended = json_object();
	const char *key;
	json_t *hold;

	for (size_t i = 0; i < json_array_size(sweep->reminders); i++)
		tend_reminder(sweep, json_array_get(sweep->reminders, i));
	json_object_foreach(holds, key, hold) {
		if (!is_needed(sweep, json_text(hold)))
			json_object_set_new(ended, key, json_null());
	}
	if (sweep->reply.outcome == KUBE_OK && json_object_size(ended) > 0)
		keep_failure(sweep, kube_call(sweep->kube, "PATCH", holds_place(sweep->namespace),
					      annotations_patch(ended)));
	json_decref(ended);
}

/* The reply is a 404 if there was nothing to look after. Each read is newer than the last. */
static struct kube_reply sweep_once(struct kube *kube, const struct job *job)
{
	struct sweep sweep = { kube, json_text(job->data), .reminders = json_array() };
	struct kube_reply read = kube_call(kube, "GET", holds_place(sweep.namespace), NULL);
	json_t *holds = json_object();
	const char *key;
	json_t *value;

	json_object_foreach(JSON_AT(read.body, "metadata", "annotations"), key, value) {
		if (text_after(key, HOLD_PREFIX) != NULL)
			json_object_set(holds, key, value);
	}
	kube_reply_free(&read);

	/* An install by hand may have no right to either, and then nothing was made. */
	bool is_forbidden = read.status == 403;

	if (is_forbidden || read.status == 404 || read.outcome == KUBE_OK)
		read = claim_list(kube, LABEL_CLAIM "=" CLAIM_REMINDER, note_reminder, &sweep);
	if (!is_forbidden)
		keep_failure(&sweep, read);
	if (json_object_size(holds) + json_array_size(sweep.reminders) == 0)
		keep_failure(&sweep, (struct kube_reply){ KUBE_FAILED, .status = 404 });
	if (sweep.reply.outcome == KUBE_OK)
		keep_failure(&sweep, claim_list(kube, NULL, note_claim, &sweep));
	if (sweep.reply.outcome == KUBE_OK)
		end_unneeded(&sweep, holds);
	allocations_free(&sweep.allocations);
	json_decref(sweep.reminders);
	json_decref(holds);
	return sweep.reply;
}

static void plan_sweep(struct controller *self)
{
	struct device_holds *holds = self->own;
	int64_t rest_ms = self->now_ms < holds->hurries_until_ms ? HURRIED_SWEEP_MS
			  : self->now_ms < holds->holds_end_ms   ? JOB_RETRY_MS
								 : SLOW_SWEEP_MS;

	holds->may_have_any = true;
	holds->sweep_at_ms = MIN(holds->sweep_at_ms, self->now_ms + rest_ms);
}

void device_holds_follow_up(struct controller *self)
{
	struct device_holds *holds = self->own;

	holds->holds_end_ms = self->now_ms + INT64_C(1000) * HOLD_S;
	plan_sweep(self);
}

static void note_sweep(struct controller *self, struct pod *pod, const struct job *job,
		       const struct kube_reply *reply)
{
	struct device_holds *holds = self->own;

	(void)pod, (void)job;
	holds->may_have_any = false;
	if (reply->status != 404)
		plan_sweep(self);
}

static void note_end(struct controller *self, struct pod *pod)
{
	struct device_holds *holds = self->own;

	if (!pod->has_own_claims || (!holds->may_have_any && holds->holds_end_ms <= self->now_ms))
		return;
	holds->hurries_until_ms = self->now_ms + HURRY_MS;
	plan_sweep(self);
}

/* An earlier leader may have written a hold late. That harms nobody until pods come. */
static void note_arrival(struct controller *self, struct pod *pod)
{
	struct device_holds *holds = self->own;

	(void)pod;
	if (self->now_ms - holds->swept_ms >= IDLE_SWEEP_MS)
		holds->sweep_at_ms = self->now_ms;
}

static void tend(struct controller *self)
{
	static const struct job_type sweep_job = { sweep_once, note_sweep,
						   "cannot end the holds on devices" };
	struct device_holds *holds = self->own;

	if (holds->sweep_at_ms > self->now_ms)
		return;
	holds->sweep_at_ms = INT64_MAX;
	holds->swept_ms = self->now_ms;
	jobs_add_later(self, &sweep_job, NULL, json_string(self->state->config.holder_namespace));
}

const struct controller_type device_holds_controller = {
	.own_size = sizeof(struct device_holds),
	.period_ms = 100,
	.tend = tend,
	.on = { [POD_EVENT_NEW] = note_arrival, [POD_EVENT_GONE] = note_end },
};
