#include "extender/control/gates.h"

#include "cluster/decode.h"
#include "extender/control/jobs.h"
#include "extender/control/notices.h"
#include "scoring/waiting/quota_gate.h"

/* For a pod whose turn runs out while nothing changes. */
#define REVIEW_PERIOD_MS 5000
/* A review reads the whole queue, so a long one is reviewed less often. */
#define PODS_A_MS_OF_REST 20
/* So that evictions and holders do not wait behind a whole backlog. */
#define LIFTS_UNDER_WAY_MAX 64
/* The review may have used up the slice. */
#define EVENTS_A_SLICE_MIN 64

struct gates {
	struct quota_gate gate;
	uint64_t reviewed_revision;
	int64_t rests_until_ms;
	int64_t again_at_ms; /* though the fleet has not changed */
	size_t lifts_under_way;
};

struct gate_note {
	int64_t lift_at_ms; /* INT64_MAX during a call */
	bool has_failed;
};

/* slicefit's is the last gate on the pod, and Kubernetes lets nobody add another. */
static struct kube_reply lift(struct kube *kube, const struct job *job)
{
	const struct kube_pod *pod = &job->ref.pod;

	return kube_call(
		kube, "PATCH",
		(struct kube_place){ .namespace = pod->namespace, "pods", .name = pod->name },
		json_pack("{s{ss} s{sn}}", "metadata", "uid", pod->uid, "spec", "schedulingGates"));
}

static void await_watch(struct controller *self, struct pod *pod, const struct job *job,
			const struct kube_reply *reply)
{
	struct gates *own = self->own;
	struct gate_note *note = pod != NULL ? controller_note(self, pod) : NULL;

	(void)job;
	own->lifts_under_way--;
	own->again_at_ms = 0;
	if (note == NULL)
		return;
	note->lift_at_ms = self->now_ms + JOB_RETRY_MS;
	if (reply->outcome == KUBE_OK || reply->status == 404 || note->has_failed)
		return;

	char *message =
		xasprintf("cannot lift the scheduling gate " GATE_QUOTA ": %s", reply->error.text);

	note->has_failed = true;
	jobs_add_event(self, pod, "GPUGateStuck", message);
	free(message);
}

static const struct job_type lift_job = { lift, await_watch,
					  "cannot lift a pod's scheduling gate" };

static void lift_gates(struct controller *self)
{
	struct gates *own = self->own;

	for (const struct queued_pod *each = own->gate.queue;
	     each != NULL && own->lifts_under_way < LIFTS_UNDER_WAY_MAX; each = each->hh.next) {
		if (each->is_held || !each->pod->has_quota_gate)
			continue;

		struct gate_note *note = controller_note(self, each->pod);

		if (note->lift_at_ms <= self->now_ms) {
			note->lift_at_ms = INT64_MAX;
			own->lifts_under_way++;
			jobs_add(self, &lift_job, each->pod, NULL);
		}
		own->again_at_ms = MIN(own->again_at_ms, note->lift_at_ms);
	}
}

/* False if it had to yield. */
static bool explain_gates(struct controller *self)
{
	const struct gates *own = self->own;

	self->steps_before_yield = EVENTS_A_SLICE_MIN;
	for (struct queued_pod *each = own->gate.queue; each != NULL; each = each->hh.next) {
		if (!each->is_held || each->is_explained)
			continue;
		notices_tell_of_quota(self->control, each->pod, each->ahead_mib);
		each->is_explained = true;
		if (controller_must_yield(self))
			return false;
	}
	return true;
}

static void tend(struct controller *self)
{
	struct gates *own = self->own;
	bool is_final;

	if (own->rests_until_ms > self->now_ms ||
	    (own->reviewed_revision == self->fleet->revision && own->again_at_ms > self->now_ms))
		return;
	own->gate.fleet = self->fleet;
	do
		is_final = quota_gate_review(&own->gate, self->now_ms);
	while (!is_final && !controller_must_yield(self));
	own->reviewed_revision = self->fleet->revision;
	own->again_at_ms = 0;
	if (is_final && explain_gates(self)) {
		own->again_at_ms = self->now_ms + REVIEW_PERIOD_MS;
		own->rests_until_ms =
			self->now_ms + HASH_COUNT(own->gate.queue) / PODS_A_MS_OF_REST;
	}
	lift_gates(self);
}

static void forget(struct controller *self)
{
	quota_gate_free(&((struct gates *)self->own)->gate);
}

const struct controller_type gates_controller = {
	.own_size = sizeof(struct gates),
	.note_size = sizeof(struct gate_note),
	.tend = tend,
	.forget = forget,
};
