#include "extender/control/claim_check.h"

#include "cluster/claim.h"
#include "common/text.h"
#include "extender/control/claim_batch.h"
#include "extender/control/claim_calls.h"

/* A write that waits here has one of the API server's seats, and the check needs some too. */
#define WAITING_WRITES_MAX 100

struct claim_checker {
	struct state *state;
	struct kube *kube;

	/* The state's lock guards these. */
	struct claim_turn *queue;
	size_t waiting_writes;
	bool is_busy;
	pthread_cond_t batch_ended;
};

struct claim_checker *claim_checker_new(struct state *state, struct kube *kube)
{
	struct claim_checker *checker = xcalloc(1, sizeof(*checker));

	checker->state = state;
	checker->kube = kube;
	pthread_cond_init(&checker->batch_ended, NULL);
	return checker;
}

void claim_checker_free(struct claim_checker *checker)
{
	pthread_cond_destroy(&checker->batch_ended);
	free(checker);
}

static bool has_claim(const struct claim_turn *turns, const json_t *claim)
{
	const struct claim_turn *turn;

	DL_FOREACH(turns, turn) {
		if (text_equal(JSON_TEXT(turn->check->claim, "metadata", "uid"),
			       JSON_TEXT(claim, "metadata", "uid")))
			return true;
	}
	return false;
}

/* With the lock, which it lets go of meanwhile. A claim that comes twice waits for the next. */
static void serve_queue(struct claim_checker *checker)
{
	struct claim_turn *batch = NULL;
	struct claim_turn *turn;
	struct claim_turn *next;

	DL_FOREACH_SAFE(checker->queue, turn, next) {
		if (has_claim(batch, turn->check->claim))
			continue;
		DL_DELETE(checker->queue, turn);
		DL_APPEND(batch, turn);
	}
	checker->is_busy = true;
	state_unlock(checker->state);
	claim_batch_run(checker->state, checker->kube, batch);
	state_lock(checker->state);
	checker->is_busy = false;
	DL_FOREACH(batch, turn)
		turn->is_done = true;
	pthread_cond_broadcast(&checker->batch_ended);
}

static int await_turn(struct claim_checker *checker, struct claim_turn *turn)
{
	size_t writes = turn->check->is_written ? 0 : 1;

	if (checker->waiting_writes + writes > WAITING_WRITES_MAX)
		return error_set(&turn->check->err,
				 "%d claims wait for their check, so the pod will be tried again",
				 WAITING_WRITES_MAX);
	checker->waiting_writes += writes;
	DL_APPEND(checker->queue, turn);
	while (!turn->is_done) {
		if (checker->is_busy)
			state_wait(checker->state, &checker->batch_ended, INT64_MAX);
		else
			serve_queue(checker);
	}
	checker->waiting_writes -= writes;
	return turn->rc;
}

int claim_checker_run(struct claim_checker *checker, struct claim_check *check)
{
	struct claim_turn turn = { .check = check };

	allocations_add_claim(&turn.own, check->claim);
	if (turn.own.uses == NULL)
		return 0;
	state_lock(checker->state);

	int rc = await_turn(checker, &turn);

	state_unlock(checker->state);
	allocations_free(&turn.own);
	json_decref(turn.holds);
	return rc;
}

int claim_checker_admit(struct claim_checker *checker, const json_t *claim, struct error *err)
{
	const json_t *metadata = JSON_AT(claim, "metadata");
	struct kube_place place =
		claim_place(JSON_TEXT(metadata, "namespace"), JSON_TEXT(metadata, "name"), NULL);
	struct kube_reply reply = kube_call(checker->kube, "GET", place, NULL);
	const json_t *stored = JSON_AT(reply.body, "metadata");
	struct claim_check check = { .claim = claim };
	/* Anyone can call a webhook. And if the claim has changed, the write conflicts anyway. */
	bool is_current = claim_is_being_allocated(reply.body) &&
			  json_equal(JSON_AT(stored, "uid"), JSON_AT(metadata, "uid")) &&
			  json_equal(JSON_AT(stored, "resourceVersion"),
				     JSON_AT(metadata, "resourceVersion"));

	if (kube_reply_check(reply, "read the claim", err) < 0)
		return reply.status == 404 ? 0 : -1;
	if (is_current && claim_checker_run(checker, &check) < 0)
		return error_set(err, "%s", check.err.text);
	return 0;
}
