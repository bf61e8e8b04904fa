#include "extender/control/gates.h"

#include "extender/control/jobs.h"
#include "extender/control/notices.h"
#include "scoring/waiting/quota_gate.h"

/* For a pod whose turn runs out while nothing changes. */
#define REVIEW_PERIOD_MS 5000

struct gates {
	struct quota_gate gate;
	uint64_t reviewed_revision;
	int64_t again_at_ms; /* though the fleet has not changed */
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

static const struct job_type lift_job = { lift, NULL, "cannot lift a pod's scheduling gate" };

static void follow(struct controller *self, struct queued_pod *queued, bool is_final)
{
	struct gates *own = self->own;

	if (queued->is_held && is_final && !queued->is_explained) {
		notices_tell_of_quota(self->control, queued->pod, queued->ahead_mib);
		queued->is_explained = true;
	} else if (!queued->is_held && queued->pod->has_quota_gate) {
		int64_t *lift_at_ms = controller_note(self, queued->pod);

		if (*lift_at_ms <= self->now_ms) {
			*lift_at_ms = self->now_ms + JOB_RETRY_MS;
			jobs_add(self, &lift_job, queued->pod, NULL);
		}
		own->again_at_ms = MIN(own->again_at_ms, *lift_at_ms);
	}
}

static void tend(struct controller *self)
{
	struct gates *own = self->own;
	bool is_final;

	if (own->reviewed_revision == self->fleet->revision && own->again_at_ms > self->now_ms)
		return;
	own->gate.fleet = self->fleet;
	do
		is_final = quota_gate_review(&own->gate, self->now_ms);
	while (!is_final && !controller_must_yield(self));
	own->reviewed_revision = self->fleet->revision;
	own->again_at_ms = is_final ? self->now_ms + REVIEW_PERIOD_MS : 0;
	for (struct queued_pod *each = own->gate.queue; each != NULL; each = each->hh.next)
		follow(self, each, is_final);
}

static void forget(struct controller *self)
{
	quota_gate_free(&((struct gates *)self->own)->gate);
}

const struct controller_type gates_controller = {
	.own_size = sizeof(struct gates),
	.note_size = sizeof(int64_t), /* when its gate may be lifted again */
	.tend = tend,
	.forget = forget,
};
