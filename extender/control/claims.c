#include "extender/control/claims.h"

#include "cluster/claim.h"
#include "cluster/decode.h"
#include "common/text.h"
#include "extender/control/claim_calls.h"
#include "extender/control/jobs.h"
#include "extender/control/touch.h"

struct claims {
	uint64_t checked_revision;
	int64_t check_all_at_ms; /* 0 unless a deletion has to be followed up */
};

struct claim_note {
	bool has_claim; /* one was made for it to wait with, or a quota has no room for it */
	bool is_announced;
	int64_t retry_at_ms; /* 0 unless it is over a ResourceQuota */
};

void claims_note_failure(struct controller *self, struct pod *pod, const struct kube_reply *reply)
{
	if (pod == NULL || reply->outcome == KUBE_OK)
		return;

	struct claim_note *note = controller_note(self, pod);

	note->has_claim = claim_is_over_quota(reply);
	if (!note->has_claim)
		return;
	pod->history.is_over_resource_quota = true;
	note->retry_at_ms = self->now_ms + JOB_RETRY_MS;
	if (!note->is_announced)
		jobs_add_event(self, pod, "GPUQuotaExceeded", reply->error.text);
	note->is_announced = true;
}

static struct kube_reply create(struct kube *kube, const struct job *job)
{
	struct kube_reply reply = claim_create(kube, &job->ref.pod, job->data);

	/* A bind, or an earlier leader, was quicker. */
	if (reply.status == 409)
		reply.outcome = KUBE_OK;
	return reply;
}

static void note_creation(struct controller *self, struct pod *pod, const struct job *job,
			  const struct kube_reply *reply)
{
	(void)job;
	if (pod != NULL && !pod_is_charged(pod))
		claims_note_failure(self, pod, reply);
}

static void give_claim(struct controller *self, struct pod *pod)
{
	static const struct job_type create_job = { create, note_creation,
						    "cannot create a waiting pod's claim" };

	if (pod->claim_name == NULL || pod->request.fault != NULL)
		return;

	struct claim_note *note = controller_note(self, pod);

	if (!note->has_claim)
		jobs_add(self, &create_job, pod, claim_wanted(self->fleet, pod));
	note->has_claim = true;
}

static struct kube_reply touch(struct kube *kube, const struct job *job)
{
	return touch_pod(kube, &job->ref.pod);
}

static bool retry_if_due(struct controller *self, struct pod *pod, void *context)
{
	static const struct job_type touch_job = { .call = touch };
	struct claim_note *note = context;

	if (note->retry_at_ms != 0 && note->retry_at_ms <= self->now_ms) {
		note->retry_at_ms = 0;
		pod->history.is_over_resource_quota = false;
		jobs_add(self, &touch_job, pod, NULL);
	}
	return pod->state != POD_BOUND || note->retry_at_ms != 0;
}

/* The ledger can lack a pod that is there, so only the API server's word will do for that. */
static struct kube_reply delete_unless_running(struct kube *kube, const struct job *job)
{
	const struct kube_pod owner = { JSON_TEXT(job->data, "namespace"),
					JSON_TEXT(job->data, "pod"), JSON_TEXT(job->data, "podUID"),
					NULL };
	struct kube_reply reply = kube_get_pod(kube, &owner);

	if (reply.outcome != KUBE_OK && reply.status != 404)
		return reply;
	if (text_equal(JSON_TEXT(reply.body, "metadata", "uid"), owner.uid) &&
	    *JSON_TEXT(reply.body, "spec", "nodeName") != '\0' && !decode_is_finished(reply.body))
		return reply;
	kube_reply_free(&reply);
	return claim_delete(kube, owner.namespace, JSON_TEXT(job->data, "name"),
			    JSON_TEXT(job->data, "uid"));
}

/* The pod may have been refused while that claim still stood in the way of a new one. */
static void note_deletion(struct controller *self, struct pod *pod, const struct job *job,
			  const struct kube_reply *reply)
{
	(void)job;
	if (pod == NULL || pod_is_charged(pod) || reply->outcome != KUBE_OK)
		return;
	((struct claim_note *)controller_note(self, pod))->has_claim = false;
	if (backlog_find(&self->state->backlog, pod->uid) != NULL)
		give_claim(self, pod);
}

static void check_claim(struct controller *self, struct dra_object *object)
{
	static const struct job_type delete_job = { delete_unless_running, note_deletion,
						    "cannot delete a claim" };
	const struct resource_claim *claim = object->claim;
	struct claims *claims = self->own;

	if (claim->owner_uid == NULL)
		return;

	const struct pod *owner = fleet_pod(self->fleet, claim->owner_uid);

	if (owner != NULL && pod_is_charged(owner))
		return;
	if (claims->check_all_at_ms == 0)
		claims->check_all_at_ms = self->now_ms + JOB_RETRY_MS;
	if (object->act_at_ms > self->now_ms)
		return;
	object->act_at_ms = self->now_ms + JOB_RETRY_MS;
	jobs_add(self, &delete_job, owner,
		 json_pack("{ss ss ss ss ss}", "namespace", claim->namespace, "name", claim->name,
			   "uid", claim->uid, "pod", claim->owner_name, "podUID",
			   claim->owner_uid));
}

static void tend(struct controller *self)
{
	const struct fleet *fleet = self->fleet;
	struct claims *claims = self->own;
	struct dra_object *object;

	controller_visit_notes(self, retry_if_due);
	if (claims->check_all_at_ms != 0 && claims->check_all_at_ms <= self->now_ms)
		*claims = (struct claims){ 0 };
	if (fleet->dra_objects[DRA_CLAIM] == NULL || claims->checked_revision == fleet->revision)
		return;
	for (size_t slot = 0; slot < fleet->slot_count; slot++) {
		if (fleet->node_revisions[slot] <= claims->checked_revision ||
		    fleet->nodes[slot] == NULL)
			continue;
		DL_FOREACH(fleet->nodes[slot]->claims, object)
			check_claim(self, object);
	}
	claims->checked_revision = fleet->revision;
}

static bool stop_refusing(struct controller *self, struct pod *pod, void *note)
{
	(void)self, (void)note;
	pod->history.is_over_resource_quota = false;
	return false;
}

static void forget(struct controller *self)
{
	controller_visit_notes(self, stop_refusing);
}

const struct controller_type claims_controller = {
	.own_size = sizeof(struct claims),
	.note_size = sizeof(struct claim_note),
	.tend = tend,
	.on[POD_EVENT_REFUSED] = give_claim,
	.forget = forget,
};
