#include "extender/control/hold_sweep.h"

#include <time.h>

#include "cluster/claim.h"
#include "cluster/decode_dra.h"
#include "cluster/hold.h"
#include "common/log.h"
#include "common/text.h"
#include "extender/control/claim_calls.h"
#include "extender/control/device_holds.h"
#include "extender/control/jobs.h"

#define IDLE_SWEEP_MS 300000
/* A sweep lists every claim, and a reminder can last for days. */
#define SLOW_SWEEP_MS 60000
/* After a pod has ended, its claim is released in a moment, and others may be waiting for that. */
#define HURRY_MS 5000
#define HURRIED_SWEEP_MS 1000

struct schedule {
	int64_t sweep_at_ms; /* 0, so at once, when a term begins */
	int64_t swept_ms;
	int64_t hurries_until_ms;
	int64_t claims_busy_ms; /* as the state last had it */
	bool may_have_any;
};

struct sweep {
	struct kube *kube;
	const char *namespace;
	struct allocations allocations; /* without the reminders' */
	json_t *versions;               /* of the claims, by UID */
	json_t *reminders;              /* by device, a list of them */
	int64_t next_in_ms;             /* 0 if there is nothing left to look after */
	struct kube_reply reply;        /* the first that failed */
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
		json_array_append(json_ensure_array(sweep->reminders, claim_reminder_device(claim)),
				  claim);
}

static void note_claim(void *context, json_t *claim)
{
	struct sweep *sweep = context;

	if (!decode_is_reminder(claim))
		allocations_add_claim(&sweep->allocations, claim);
	json_object_set(sweep->versions, JSON_TEXT(claim, "metadata", "uid"),
			JSON_AT(claim, "metadata", "resourceVersion"));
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

/* Reminders go first: to delete one after its device was given out would hide that claim. */
static void end_unneeded(struct sweep *sweep, json_t *holds, bool has_rival_pods)
{
	struct hold_facts facts = { &sweep->allocations, sweep->versions, sweep->reminders,
				    has_rival_pods, time(NULL) };
	json_t *ended = json_object();
	const char *key;
	json_t *value;

	if (has_rival_pods && holds_are_crowded(holds)) {
		log_warn("holds on DRA devices are short of room, so they end after two minutes "
			 "although another scheduler has pods waiting",
			 "namespace", sweep->namespace);
		facts.has_rival_pods = false;
	}
	sweep->next_in_ms = SLOW_SWEEP_MS;
	json_object_foreach(sweep->reminders, key, value) {
		for (size_t i = 0; i < json_array_size(value); i++)
			tend_reminder(sweep, json_array_get(value, i));
	}
	json_object_foreach(holds, key, value) {
		enum hold_need need = hold_need(key, json_text(value), &facts);

		if (need == HOLD_IS_OVER)
			json_object_set(ended, key, value);
		if (need == HOLD_AWAITS_WRITE)
			sweep->next_in_ms = JOB_RETRY_MS;
	}
	if (sweep->reply.outcome == KUBE_OK)
		keep_failure(sweep, device_holds_end(sweep->kube, sweep->namespace, ended));
	json_decref(ended);
}

/* The reply's body is next_in_ms. Each read is newer than the last. */
static struct kube_reply sweep_once(struct kube *kube, const struct job *job)
{
	struct sweep sweep = { kube, JSON_TEXT(job->data, "namespace"), .versions = json_object(),
			       .reminders = json_object() };
	struct kube_reply read = device_holds_read(kube, sweep.namespace);
	json_t *holds = json_incref(read.body);

	kube_reply_free(&read);

	/* An install by hand may have no right to either, and then nothing was made. */
	bool is_forbidden = read.status == 403;

	if (read.outcome == KUBE_OK || device_holds_are_missing(&read))
		read = claim_list(kube, LABEL_CLAIM "=" CLAIM_REMINDER, note_reminder, &sweep);
	if (!is_forbidden)
		keep_failure(&sweep, read);
	if (sweep.reply.outcome == KUBE_OK &&
	    json_object_size(holds) + json_object_size(sweep.reminders) > 0) {
		keep_failure(&sweep, claim_list(kube, NULL, note_claim, &sweep));
		if (sweep.reply.outcome == KUBE_OK)
			end_unneeded(&sweep, holds,
				     json_is_true(JSON_AT(job->data, "hasRivalPods")));
	}
	if (sweep.reply.outcome == KUBE_OK)
		sweep.reply.body = json_integer(sweep.next_in_ms);
	allocations_free(&sweep.allocations);
	json_decref(sweep.versions);
	json_decref(sweep.reminders);
	json_decref(holds);
	return sweep.reply;
}

static void sweep_within(struct controller *self, int64_t duration_ms)
{
	struct schedule *schedule = self->own;

	if (self->now_ms < schedule->hurries_until_ms)
		duration_ms = MIN(duration_ms, HURRIED_SWEEP_MS);
	schedule->sweep_at_ms = MIN(schedule->sweep_at_ms, self->now_ms + duration_ms);
}

void hold_sweep_follow_up(struct controller *self)
{
	struct schedule *schedule = self->own;

	schedule->may_have_any = true;
	sweep_within(self, JOB_RETRY_MS);
}

static void note_sweep(struct controller *self, struct pod *pod, const struct job *job,
		       const struct kube_reply *reply)
{
	struct schedule *schedule = self->own;
	int64_t next_in_ms =
		reply->outcome == KUBE_OK ? json_integer_value(reply->body) : JOB_RETRY_MS;

	(void)pod, (void)job;
	if (next_in_ms == 0)
		return;
	schedule->may_have_any = true;
	sweep_within(self, next_in_ms);
}

static void note_end(struct controller *self, struct pod *pod)
{
	struct schedule *schedule = self->own;

	if (!pod->has_own_claims)
		return;
	schedule->hurries_until_ms = self->now_ms + HURRY_MS;
	if (schedule->may_have_any)
		sweep_within(self, HURRIED_SWEEP_MS);
}

/* Another replica may have left a hold. That harms nobody until pods come. */
static void note_arrival(struct controller *self, struct pod *pod)
{
	struct schedule *schedule = self->own;

	(void)pod;
	if (self->now_ms - schedule->swept_ms >= IDLE_SWEEP_MS)
		sweep_within(self, 0);
}

/* A DeviceClass can stand in for a GPU resource, and the claim is then made at the last moment. */
static bool has_rival_pods(const struct controller *self)
{
	const struct pod *pod;

	DL_FOREACH(self->fleet->waiting, pod) {
		if ((pod->has_own_claims || pod->request.gpu_request_count > 0) &&
		    pod_is_waiting(pod) && !state_schedules(self->state, pod))
			return true;
	}
	return false;
}

static void tend(struct controller *self)
{
	static const struct job_type sweep_job = { sweep_once, note_sweep,
						   "cannot end the holds on devices" };
	struct schedule *schedule = self->own;
	const struct state *state = self->state;
	int64_t busy_ms = MAX(state->claims_contested_at_ms, state->claims_filtered_at_ms);

	/* A pod with claims is being tried, and a stale hold could be what stops it. */
	if (busy_ms > schedule->claims_busy_ms)
		sweep_within(self, JOB_RETRY_MS);
	schedule->claims_busy_ms = busy_ms;
	if (schedule->sweep_at_ms > self->now_ms)
		return;
	schedule->sweep_at_ms = INT64_MAX;
	schedule->swept_ms = self->now_ms;
	schedule->may_have_any = false;
	jobs_add_later(self, &sweep_job, NULL,
		       json_pack("{ss sb}", "namespace", state->config.holder_namespace,
				 "hasRivalPods", has_rival_pods(self)));
}

const struct controller_type hold_sweep_controller = {
	.own_size = sizeof(struct schedule),
	.period_ms = 100,
	.tend = tend,
	.on = { [POD_EVENT_NEW] = note_arrival, [POD_EVENT_GONE] = note_end },
};
