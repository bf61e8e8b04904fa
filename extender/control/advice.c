#include "extender/control/advice.h"

#include <string.h>

#include "commands/document.h"
#include "commands/explain/remedy.h"
#include "common/text.h"
#include "extender/control/jobs.h"

/* Most pods that wait at all wait for less than this. */
#define PATIENCE_MS 2000
/* Each slice starts at the first waiting pod, and a long backlog can use it up on the way. */
#define PODS_A_SLICE_MIN 256
#define NEVER INT64_MAX

struct advice_note {
	int64_t first_seen_ms;
	int64_t due_ms;      /* NEVER while it is being sought, and once it has been given */
	enum reason refusal; /* the nearest miss when filter last refused the pod; or FITS */
};

/* Pods that the same words would help. */
struct group {
	json_t *uids;
	UT_hash_handle hh;
	char key[];
};

struct advice {
	struct group *queue; /* oldest first */
	bool is_seeking;
	uint64_t seen_revision; /* the fleet's, when the waiting pods were last walked */
	int64_t due_ms;         /* none of them is due before this */
};

static void make_due(struct controller *self, struct advice_note *note, int64_t due_ms)
{
	struct advice *advice = self->own;

	note->due_ms = due_ms;
	advice->due_ms = MIN(advice->due_ms, due_ms);
}

/* Which pods another team runs is not this one's to know. */
static void hide_strangers(json_t *change, const char *namespace)
{
	const json_t *pods = JSON_AT(change, "pods");
	const json_t *name;
	size_t i;

	json_array_foreach(pods, i, name) {
		const char *rest = text_after(json_text(name), namespace);

		if (rest == NULL || *rest != '/')
			json_array_set_new(JSON_AT(change, "steps"), 0,
					   json_sprintf("wait for %zu pod%s to leave %s",
							json_array_size(pods),
							plural((int64_t)json_array_size(pods)),
							JSON_TEXT(change, "node")));
	}
}

/* NULL if the pod fits, or that could not be told. */
static json_t *message_for(struct state *state, const json_t *pod)
{
	struct snapshot snapshot = { &state->admitter, .pause = state_step_aside };
	struct buffer text = { 0 };
	struct trial trial;
	json_t *change;
	size_t i;

	trial_open(&trial, &snapshot, pod, ADMISSION_PAST);

	struct remedies remedies = remedies_find(&trial, pod, ADMISSION_PAST);

	json_array_foreach(remedies.changes, i, change)
		hide_strangers(change, trial.pod->request.namespace);
	if (remedies.nearest != FITS) {
		buffer_printf(&text, "It fits no node: on the nearest, %s. ",
			      reasons[remedies.nearest].text);
		remedies_write(remedies.changes, " ", &text);
		buffer_add(&text, i == 0 ? NO_REMEDY : "");
	}

	json_t *message = text.length > 0 ? json_string(text_trim(text.bytes)) : NULL;

	buffer_free(&text);
	json_decref(remedies.changes);
	trial_close(&trial);
	return message;
}

/* The fleet keeps too little of a pod to edit it, so one of the group is read again. */
static struct kube_reply seek(struct kube *kube, const struct job *job)
{
	struct kube_reply reply = kube_get_pod(kube, &job->ref.pod);

	if (text_equal(JSON_TEXT(reply.body, "metadata", "uid"), job->ref.pod.uid) &&
	    *JSON_TEXT(reply.body, "spec", "nodeName") == '\0')
		json_object_set_new(job->data, "message",
				    message_for(job->controller->state, reply.body));
	return reply;
}

static struct pod *still_waiting(const struct controller *self, const json_t *uid)
{
	struct pod *pod = fleet_pod(self->fleet, json_text(uid));

	return pod != NULL && pod_is_pending(pod) ? pod : NULL;
}

static void seek_next(struct controller *self);

static void announce(struct controller *self, struct pod *asked, const struct job *job,
		     const struct kube_reply *reply)
{
	const char *message = JSON_TEXT(job->data, "message");
	const json_t *uid;
	size_t i;

	(void)asked, (void)reply;
	json_array_foreach(JSON_AT(job->data, "uids"), i, uid) {
		struct advice_note *note = controller_find_note(self, json_text(uid));
		const struct pod *pod = still_waiting(self, uid);

		/* One that fits may yet be overtaken, so it is tried again, ever more rarely. */
		if (pod != NULL && *message != '\0')
			jobs_add_event(self, pod, EVENT_ADVICE, message);
		else if (note != NULL)
			make_due(self, note, self->now_ms + (self->now_ms - note->first_seen_ms));
	}
	((struct advice *)self->own)->is_seeking = false;
	seek_next(self);
}

/* Takes the first group out of the queue. The caller owns its UIDs. */
static json_t *dequeue(struct advice *advice)
{
	struct group *group = advice->queue;
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it supposes an item before the first */
	json_t *uids = group->uids;

	HASH_DEL(advice->queue, group);
	free(group);
	return uids;
}

static void seek_next(struct controller *self)
{
	static const struct job_type seeking = { seek, announce, "cannot read a waiting pod" };
	struct advice *advice = self->own;

	while (advice->queue != NULL && !advice->is_seeking) {
		json_t *uids = dequeue(advice);
		const struct pod *pod = NULL;

		for (size_t i = 0; pod == NULL && i < json_array_size(uids); i++)
			pod = still_waiting(self, json_array_get(uids, i));
		advice->is_seeking = pod != NULL;
		if (pod != NULL)
			jobs_add(self, &seeking, pod, json_pack("{sO}", "uids", uids));
		json_decref(uids);
	}
}

static void enqueue(struct advice *advice, const struct pod *pod)
{
	struct buffer key = { 0 };
	struct group *group;

	buffer_append(&key, &pod->priority, sizeof(pod->priority));
	request_key(&pod->request, &key);
	constraints_key(&pod->constraints, &key);
	/* The words name parts of a template. */
	key_add_tagged(&key, 'W', pod->workload != NULL ? pod->workload : "");
	key_add_tagged(&key, 'C', pod->request.gpu_requests->container);
	HASH_FIND(hh, advice->queue, key.bytes, key.length, group);
	if (group == NULL) {
		group = xcalloc(1, sizeof(*group) + key.length);
		group->uids = json_array();
		memcpy(group->key, key.bytes, key.length);
		HASH_ADD(hh, advice->queue, key, (unsigned)key.length, group);
	}
	json_array_append_new(group->uids, json_string(pod->uid));
	buffer_free(&key);
}

static struct advice_note *note_on(struct controller *self, const struct pod *pod)
{
	struct advice_note *note = controller_note(self, pod);

	if (note->due_ms == 0)
		*note = (struct advice_note){ self->now_ms, .due_ms = self->now_ms + PATIENCE_MS };
	return note;
}

/* False if it had to yield. */
static bool enqueue_due_pods(struct controller *self)
{
	int64_t next_due_ms = NEVER;
	struct advice *advice = self->own;
	struct pod *pod;

	self->steps_before_yield = PODS_A_SLICE_MIN;
	DL_FOREACH(self->fleet->waiting, pod) {
		if (pod->request.gpu_request_count == 0 || pod->request.fault != NULL ||
		    !pod_is_pending(pod) || !state_schedules(self->state, pod))
			continue;

		struct advice_note *note = note_on(self, pod);

		if (note->due_ms > self->now_ms) {
			next_due_ms = MIN(next_due_ms, note->due_ms);
			continue;
		}
		note->due_ms = NEVER;
		if (pod->has_quota_gate)
			note->refusal = REASON_QUOTA;
		enqueue(advice, pod);
		if (controller_must_yield(self))
			return false;
	}
	advice->seen_revision = self->fleet->revision;
	advice->due_ms = next_due_ms;
	return true;
}

static void tend(struct controller *self)
{
	const struct advice *advice = self->own;
	bool is_current =
		advice->seen_revision == self->fleet->revision && self->now_ms < advice->due_ms;

	if (is_current || enqueue_due_pods(self))
		seek_next(self);
}

/* Another cause wants other advice. */
static void hear_refusal(struct controller *self, struct pod *pod)
{
	struct advice_note *note = note_on(self, pod);
	enum reason nearest = backlog_find(&self->state->backlog, pod->uid)->nearest;

	if (note->refusal != FITS && note->refusal != nearest)
		make_due(self, note, MIN(note->due_ms, self->now_ms + PATIENCE_MS));
	note->refusal = nearest;
}

static void forget(struct controller *self)
{
	struct advice *advice = self->own;

	while (advice->queue != NULL)
		json_decref(dequeue(advice));
}

const struct controller_type advice_controller = {
	.own_size = sizeof(struct advice),
	.note_size = sizeof(struct advice_note),
	.period_ms = 1000,
	.tend = tend,
	.on = { [POD_EVENT_REFUSED] = hear_refusal },
	.forget = forget,
};
