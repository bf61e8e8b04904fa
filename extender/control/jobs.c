#include "extender/control/jobs.h"

#include <string.h>

#include "common/log.h"

void pod_ref_set(struct pod_ref *ref, const struct pod *pod)
{
	const char *const texts[] = { pod->request.namespace, pod->name, pod->uid,
				      pod->resource_version };
	const char **fields[] = { &ref->exact.namespace, &ref->exact.name, &ref->exact.uid,
				  &ref->exact.resource_version };
	struct buffer storage = { 0 };

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		buffer_append(&storage, texts[i], strlen(texts[i]) + 1);
	ref->storage = buffer_take(&storage);
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*fields[i] = i == 0 ? ref->storage : strchr(*fields[i - 1], '\0') + 1;
	ref->pod = ref->exact;
	ref->pod.resource_version = NULL;
	ref->label = xasprintf("%s/%s", pod->request.namespace, pod->name);
}

void pod_ref_free(struct pod_ref *ref)
{
	free(ref->storage);
	free(ref->label);
	*ref = (struct pod_ref){ 0 };
}

bool jobs_check_reply(struct kube_reply *reply, const char *failure, const struct pod_ref *ref)
{
	bool is_ok = reply->outcome == KUBE_OK;

	if (!is_ok && reply->status != 404)
		log_warn(failure, "pod", ref->label, "error", reply->error.text);
	kube_reply_free(reply);
	return is_ok;
}

void jobs_post_event(struct state *state, const struct pod_ref *ref, const char *reason,
		     const char *message)
{
	struct kube_event event = { .is_warning = true, .reason = reason, .message = message };
	struct kube_reply reply = kube_post_event(state->kube, &ref->pod, &event);

	jobs_check_reply(&reply, "cannot post an Event", ref);
}

static void post_event(struct state *state, const struct job *job)
{
	jobs_post_event(state, &job->ref, job->reason, job->text);
}

struct job *jobs_add(struct state *state, job_runner *run, const struct pod *pod)
{
	struct job *job = xcalloc(1, sizeof(*job));
	struct job **queue = run == post_event ? &state->event_jobs : &state->jobs;

	job->run = run;
	job->revision = state->fleet->revision;
	if (pod != NULL)
		pod_ref_set(&job->ref, pod);
	DL_APPEND(*queue, job);
	state->job_count++;
	pthread_cond_signal(&state->has_jobs);
	return job;
}

void jobs_add_event(struct state *state, const struct pod *pod, const char *reason,
		    const char *message)
{
	if (state->job_count >= JOBS_MAX)
		return;

	struct job *job = jobs_add(state, post_event, pod);

	job->reason = reason;
	job->text = xstrdup(message);
}

static struct job *take_job(struct state *state)
{
	struct job **queue = state->jobs != NULL ? &state->jobs : &state->event_jobs;
	struct job *job = *queue;

	if (job != NULL) {
		DL_DELETE(*queue, job);
		state->job_count--;
	}
	return job;
}

static void free_job(struct job *job)
{
	pod_ref_free(&job->ref);
	free(job->text);
	free(job);
}

void *jobs_work(void *context)
{
	struct state *state = context;

	state_lock(state);
	while (!state->is_stopping) {
		struct job *job = take_job(state);

		if (job == NULL) {
			pthread_cond_wait(&state->has_jobs, &state->lock);
			continue;
		}
		state_unlock(state);
		job->run(state, job);
		free_job(job);
		state_lock(state);
	}
	state_unlock(state);
	return NULL;
}

void jobs_discard(struct state *state)
{
	for (struct job *job; (job = take_job(state)) != NULL;)
		free_job(job);
}
