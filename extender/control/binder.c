#include "extender/control/binder.h"

#include "cluster/autoscalers.h"
#include "cluster/claim.h"
#include "cluster/decode.h"
#include "cluster/record.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "extender/control/claim_calls.h"
#include "extender/control/claims.h"
#include "extender/control/control.h"
#include "extender/control/fence.h"
#include "extender/control/hold_sweep.h"
#include "extender/control/own_claims.h"
#include "extender/control/touch.h"
#include "scoring/ledger/place.h"
#include "scoring/requests/annotations.h"

#define ATTEMPTS_MAX 4
#define SAME_BIND_WAIT_MS 4000
/* A pod that no watch has shown by then may have been deleted before the call that brought it. */
#define DOUBT_AFTER_MS 20000

enum step {
	STEP_POST,
	STEP_READ, /* read the pod again, and start over */
	STEP_BOUND,
	STEP_REFUSED,
	STEP_FAILED,
};

struct bind_note {
	uint64_t charge;   /* the fleet's revision when the pod was last charged */
	bool is_in_flight; /* a BINDING pod without this has an unclear result to settle */
	int64_t read_at_ms;
};

struct attempt {
	struct control *control;
	const struct kube_pod *asked;
	const char *node_name;
	struct error *err;
	struct kube *kube;
	uint64_t charge;
	struct pod_ref ref; /* with the version that was charged */
	json_t *annotations;
	json_t *claim;   /* to allocate first, or NULL */
	bool has_rival;  /* another scheduler may have allocated the devices of the pod's claims */
	bool is_secured; /* against that, by an earlier try */
};

static struct bind_note *note_of(struct control *control, const struct pod *pod)
{
	return controller_note(control_enter(control, &binder_controller), pod);
}

static bool is_unclear(struct control *control, const struct pod *pod)
{
	return pod != NULL && pod->state == POD_BINDING && !note_of(control, pod)->is_in_flight;
}

static bool is_named(const struct pod *pod, const struct kube_pod *asked)
{
	return text_equal(pod->name, asked->name) &&
	       text_equal(pod->request.namespace, asked->namespace);
}

struct pod *binder_meet_pod(struct control *control, struct pod *pod)
{
	bool is_new = fleet_pod(control->state->fleet, pod->uid) == NULL;

	pod = intake_newest_pod(control->state->fleet, pod);
	if (is_new)
		note_of(control, pod)->read_at_ms = control->clock_us() / 1000 + DOUBT_AFTER_MS;
	return pod;
}

/*
 * Returns the charge of the pod's bind, if that is unclear, or 0. The watch may have told of a
 * pod's end since it was read, so a bound pod is never added here.
 */
static uint64_t learn(struct control *control, const struct kube_pod *asked, const json_t *object)
{
	struct fleet *fleet = control->state->fleet;
	struct pod *read = object != NULL ? decode_pod(object) : NULL;
	struct pod *known = fleet_pod(fleet, asked->uid);

	if (read == NULL || !text_equal(read->uid, asked->uid) || decode_is_finished(object)) {
		if (known != NULL && is_named(known, asked))
			fleet_remove_pod(fleet, known);
		pod_free(read);
	} else if (read->node_name == NULL) {
		known = binder_meet_pod(control, read);
		return is_unclear(control, known) ? note_of(control, known)->charge : 0;
	} else if (known != NULL && known->state != POD_BOUND) {
		fleet_put_pod(fleet, read);
	} else {
		pod_free(read);
	}
	return 0;
}

/* Reading a pod as unbound does not stop its Binding from landing later. Touching it does. */
static void void_binding(struct control *control, struct kube *kube, const struct kube_pod *asked,
			 uint64_t charge)
{
	struct state *state = control->state;
	struct kube_reply reply = touch_pod(kube, asked);

	state_lock(state);
	if (reply.outcome == KUBE_OK && learn(control, asked, reply.body) == charge)
		fleet_release(state->fleet, fleet_pod(state->fleet, asked->uid));
	state_unlock(state);
	kube_reply_free(&reply);
}

/* The caller frees the reply. */
static struct kube_reply read_again(struct control *control, struct kube *kube,
				    const struct kube_pod *asked)
{
	struct kube_reply reply = kube_get_pod(kube, asked);

	if (reply.outcome != KUBE_OK && reply.status != 404)
		return reply;
	state_lock(control->state);

	uint64_t unclear_charge = learn(control, asked, reply.body);

	state_unlock(control->state);
	if (unclear_charge != 0)
		void_binding(control, kube, asked, unclear_charge);
	return reply;
}

static enum step judge_bound(const struct attempt *attempt, const char *node_name)
{
	if (text_equal(node_name, attempt->node_name))
		return STEP_BOUND;
	error_set(attempt->err, "the pod is already bound to %s", node_name);
	return STEP_FAILED;
}

static enum step refuse_other_pod(const struct attempt *attempt)
{
	error_set(attempt->err, "pod %s/%s does not have UID %s", attempt->asked->namespace,
		  attempt->asked->name, attempt->asked->uid);
	return STEP_FAILED;
}

/* STEP_POST stands for "still unbound". */
static enum step read_step(const struct attempt *attempt)
{
	struct kube_reply reply = read_again(attempt->control, attempt->kube, attempt->asked);
	const char *node_name = JSON_TEXT(reply.body, "spec", "nodeName");
	enum step step = STEP_POST;

	if (reply.outcome != KUBE_OK) {
		error_set(attempt->err, "cannot read the pod: %s", reply.error.text);
		step = STEP_FAILED;
	} else if (!text_equal(JSON_TEXT(reply.body, "metadata", "uid"), attempt->asked->uid)) {
		step = refuse_other_pod(attempt);
	} else if (*node_name != '\0') {
		step = judge_bound(attempt, node_name);
	}
	kube_reply_free(&reply);
	return step;
}

static enum step refuse(const struct attempt *attempt, const struct pod *pod, enum reason reason)
{
	error_set(attempt->err, "the pod does not fit %s: %s", attempt->node_name,
		  reason == REASON_BAD_REQUEST ? pod->request.fault : reasons[reason].text);
	return STEP_REFUSED;
}

/* The same bind may arrive twice. The second waits to see how the first ends. */
static int await_turn(const struct attempt *attempt)
{
	struct control *control = attempt->control;
	struct state *state = control->state;
	int64_t deadline_ms = clock_now_ms() + SAME_BIND_WAIT_MS;

	/* Waiting lets go of the lock, so the role is checked after each wait. */
	while (fence_await_active(control->fence, attempt->err) == 0) {
		const struct pod *pod = fleet_pod(state->fleet, attempt->asked->uid);

		if (pod == NULL || pod->state != POD_BINDING || is_unclear(control, pod) ||
		    state->is_stopping || clock_now_ms() >= deadline_ms)
			return 0;
		state_wait(state, &state->changed, deadline_ms);
	}
	return -1;
}

static enum step charge(struct attempt *attempt)
{
	struct state *state = attempt->control->state;

	if (await_turn(attempt) < 0)
		return STEP_FAILED;

	struct pod *pod = fleet_pod(state->fleet, attempt->asked->uid);
	struct node *node = fleet_node(state->fleet, attempt->node_name);

	error_set(attempt->err, "an earlier bind of this pod has no clear result yet");
	if (pod == NULL)
		return STEP_READ;
	if (!is_named(pod, attempt->asked))
		return refuse_other_pod(attempt);
	if (pod->state == POD_BOUND)
		return judge_bound(attempt, pod->node->facts.name);
	if (pod->state == POD_BINDING)
		return is_unclear(attempt->control, pod) ? STEP_READ : STEP_FAILED;
	attempt->has_rival =
		pod->has_own_claims && !text_equal(state->config.scheduler_name, DEFAULT_SCHEDULER);
	if (pod->is_scale_up) {
		error_set(attempt->err, SCALE_UP_REFUSAL);
		return STEP_REFUSED;
	}
	if (request_wants_gpu(&pod->request) && state_check_view(state, attempt->err) < 0)
		return STEP_FAILED;

	enum reason reason = request_wants_gpu(&pod->request) ? REASON_UNKNOWN_NODE : FITS;

	if (node != NULL)
		reason = place_commit(state->fleet, pod, node, POD_BINDING);
	if (reason != FITS) {
		place_drop_hint(state->fleet, pod);
		return refuse(attempt, pod, reason);
	}

	struct bind_note *note = note_of(attempt->control, pod);

	note->is_in_flight = true;
	note->charge = attempt->charge = state->fleet->revision;
	pod_ref_set(&attempt->ref, pod);
	attempt->annotations = record_annotations(state->fleet, pod);
	attempt->claim = pod->claim_name != NULL ? claim_allocated(pod) : NULL;
	return STEP_POST;
}

static void conclude(const struct attempt *attempt, enum kube_outcome outcome)
{
	struct state *state = attempt->control->state;

	state_lock(state);

	struct pod *pod = fleet_pod(state->fleet, attempt->asked->uid);
	struct bind_note *note = pod != NULL ? note_of(attempt->control, pod) : NULL;

	if (note != NULL && note->charge == attempt->charge && pod->state == POD_BINDING) {
		note->is_in_flight = false;
		note->read_at_ms = 0;
		if (outcome == KUBE_OK) {
			pod->state = POD_BOUND;
			pod->node_name = xstrdup(attempt->node_name);
			note->read_at_ms = attempt->control->clock_us() / 1000 + DOUBT_AFTER_MS;
		} else if (outcome == KUBE_FAILED) {
			fleet_release(state->fleet, pod);
		}
	}
	pthread_cond_broadcast(&state->changed);
	state_unlock(state);
}

/* However it fails, no Binding follows, and the claims controller deletes what is left. */
static enum step allocate(const struct attempt *attempt)
{
	struct state *state = attempt->control->state;
	struct kube_reply reply = claim_allocate(attempt->kube, &attempt->ref.pod, attempt->claim);

	if (reply.outcome == KUBE_OK) {
		kube_reply_free(&reply);
		return STEP_POST;
	}
	error_set(attempt->err, "cannot allocate the pod's claim: %s", reply.error.text);
	conclude(attempt, KUBE_FAILED);
	state_lock(state);
	if (state->role == ROLE_ACTIVE)
		claims_note_failure(control_enter(attempt->control, &claims_controller),
				    fleet_pod(state->fleet, attempt->asked->uid), &reply);
	state_unlock(state);
	return claim_is_over_quota(&reply) ? STEP_REFUSED : STEP_FAILED;
}

static int secure(struct attempt *attempt, struct error *err)
{
	struct state *state = attempt->control->state;

	if (!attempt->has_rival || attempt->is_secured)
		return 0;

	int rc = own_claims_secure(attempt->control, attempt->kube, attempt->asked, err);

	attempt->is_secured = rc == 0;
	state_lock(state);
	hold_sweep_follow_up(control_enter(attempt->control, &hold_sweep_controller));
	state_unlock(state);
	return rc;
}

static enum step post(struct attempt *attempt)
{
	struct kube_reply reply = kube_bind_pod(attempt->kube, &attempt->ref.exact,
						attempt->node_name, attempt->annotations);
	enum step step = STEP_BOUND;

	if (reply.outcome == KUBE_FAILED && reply.status == 409) {
		/*
		 * Most often the scheduler's own write to the pod's status. But a proxy that sent
		 * the Binding twice gives this answer too, so keep the charge until the pod is
		 * read.
		 */
		step = read_step(attempt);
		conclude(attempt, step == STEP_POST ? KUBE_FAILED : KUBE_UNCLEAR);
	} else {
		conclude(attempt, reply.outcome);
		if (reply.outcome == KUBE_UNCLEAR)
			step = read_step(attempt) == STEP_BOUND ? STEP_BOUND : STEP_FAILED;
		else if (reply.outcome == KUBE_FAILED)
			step = reply.status == 404 ? STEP_READ : STEP_FAILED;
	}
	if (reply.outcome != KUBE_OK)
		error_set(attempt->err, "the Binding failed: %s", reply.error.text);
	if (step == STEP_BOUND && attempt->annotations != NULL)
		log_info("bound", "pod", attempt->ref.label, "node", attempt->node_name,
			 "placement", JSON_TEXT(attempt->annotations, ANNOTATION_PLACEMENT));
	kube_reply_free(&reply);
	return step;
}

static enum step try_once(struct attempt *attempt)
{
	struct state *state = attempt->control->state;

	state_lock(state);

	enum step step = charge(attempt);

	attempt->kube = fence_client(attempt->control->fence, state->term);
	state_unlock(state);
	if (step == STEP_POST) {
		if (attempt->claim != NULL) {
			step = allocate(attempt);
		} else if (secure(attempt, attempt->err) < 0) {
			conclude(attempt, KUBE_FAILED);
			step = STEP_FAILED;
		}
		if (step == STEP_POST)
			step = post(attempt);
		json_decref(attempt->claim);
		pod_ref_free(&attempt->ref);
		json_decref(attempt->annotations);
	} else if (step == STEP_REFUSED) {
		/* Its claims stay allocated, and may be released with no reminder. */
		secure(attempt, &(struct error){ 0 });
	}
	if (step == STEP_READ)
		step = read_step(attempt);
	kube_close(attempt->kube);
	return step;
}

enum bind_result binder_bind(struct control *control, const struct kube_pod *pod, const char *node,
			     struct error *err)
{
	struct attempt attempt = {
		.control = control, .asked = pod, .node_name = node, .err = err
	};
	enum step step = STEP_POST;

	for (int i = 0; step == STEP_POST && i < ATTEMPTS_MAX; i++)
		step = try_once(&attempt);
	if (step == STEP_BOUND)
		return BIND_BOUND;
	return step == STEP_REFUSED ? BIND_REFUSED : BIND_FAILED;
}

static struct kube_reply read_pod(struct kube *kube, const struct job *job)
{
	return read_again(job->controller->control, kube, &job->ref.pod);
}

static bool read_if_in_doubt(struct controller *self, struct pod *pod, void *context)
{
	static const struct job_type read_job = { .call = read_pod };
	struct bind_note *note = context;

	if (pod->state != POD_BINDING && pod_is_listed(pod))
		return false;
	if (!note->is_in_flight && note->read_at_ms <= self->now_ms) {
		note->read_at_ms =
			self->now_ms + (pod->state == POD_BINDING ? JOB_RETRY_MS : DOUBT_AFTER_MS);
		jobs_add(self, &read_job, pod, NULL);
	}
	return true;
}

static void tend(struct controller *self)
{
	controller_visit_notes(self, read_if_in_doubt);
}

/* Before this replica binds again, it will have voided these Bindings and listed the pods. */
static bool release_if_binding(struct controller *self, struct pod *pod, void *note)
{
	(void)note;
	if (pod->state == POD_BINDING)
		fleet_release(self->fleet, pod);
	return false;
}

static void forget(struct controller *self)
{
	controller_visit_notes(self, release_if_binding);
}

const struct controller_type binder_controller = {
	.note_size = sizeof(struct bind_note),
	.period_ms = 500,
	.tend = tend,
	.forget = forget,
};
