#include "extender/control/claim_batch.h"

#include <time.h>

#include "cluster/claim.h"
#include "cluster/decode_dra.h"
#include "cluster/hold.h"
#include "common/log.h"
#include "common/text.h"
#include "extender/control/claim_calls.h"
#include "extender/control/device_holds.h"

struct batch {
	struct state *state;
	struct kube *kube;
	const char *namespace;
	struct claim_turn *turns;
	json_t *uids;      /* of their claims, each with whether it is written */
	json_t *holds;     /* all that there are, once the batch's are among them */
	json_t *in_flight; /* other claims, which a scheduler has begun to allocate */
	struct allocations allocations;
	struct error err;
};

static void note_slice(void *allocations, json_t *slice)
{
	allocations_add_slice(allocations, slice);
}

static int read_slices(struct batch *batch)
{
	/* The empty name selects the devices that several nodes can reach. */
	json_t *nodes = json_pack("{sn}", "");
	const struct claim_turn *turn;
	const char *node;
	json_t *ignored;
	int rc = 0;

	DL_FOREACH(batch->turns, turn)
		json_object_set_new(nodes, claim_node_name(turn->check->claim), json_null());
	json_object_foreach(nodes, node, ignored) {
		char *selector = xasprintf("spec.nodeName=%s", node);
		struct kube_collection slices = { "/apis/resource.k8s.io/v1/resourceslices",
						  .field_selector = selector };

		if (rc == 0)
			rc = kube_list(batch->kube, &slices, note_slice, &batch->allocations,
				       &batch->err);
		free(selector);
	}
	json_decref(nodes);
	return rc;
}

static json_t *make_holds(struct batch *batch)
{
	struct random random = random_unseeded();
	json_t *made = json_object();
	struct claim_turn *turn;

	DL_FOREACH(batch->turns, turn) {
		const struct claim_check *check = turn->check;
		struct allocations view = { turn->own.uses, batch->allocations.pools };

		/* It has come through the webhook. */
		if (check->is_written && holds_are_for(batch->holds, check->claim))
			continue;
		turn->holds = holds_new(&view, check->is_written ? NULL : check->claim, time(NULL),
					&random);
		json_object_update(made, turn->holds);
	}
	return made;
}

static void fail(struct claim_turn *turn, const struct error *why)
{
	turn->check->err = *why;
	turn->rc = -1;
}

static bool goes_without_holds(const struct kube_reply *reply)
{
	if (!device_holds_are_missing(reply))
		return false;
	log_warn("cannot hold a pod's DRA devices, so a late write could take them", "error",
		 reply->error.text);
	return true;
}

/* When the holds have no more room, the turns that need none go on. */
static void place_holds(struct batch *batch, json_t *made)
{
	struct kube_reply reply = device_holds_place(batch->kube, batch->namespace, made);
	struct claim_turn *turn;
	struct error err;

	json_object_update(batch->holds, reply.body);
	if (kube_reply_check(reply, "hold the pod's devices", &err) == 0 ||
	    goes_without_holds(&reply))
		return;
	DL_FOREACH(batch->turns, turn) {
		if (json_object_size(turn->holds) > 0)
			fail(turn, &err);
	}
}

static int hold(struct batch *batch)
{
	struct kube_reply reply = device_holds_read(batch->kube, batch->namespace);

	batch->holds = json_incref(reply.body);
	if (kube_reply_check(reply, "read the holds on devices", &batch->err) < 0)
		return goes_without_holds(&reply) ? 0 : -1;

	json_t *made = make_holds(batch);

	if (json_object_size(made) > 0)
		place_holds(batch, made);
	json_decref(made);
	return 0;
}

static void note_other(void *context, json_t *claim)
{
	struct batch *batch = context;
	const json_t *is_written = JSON_AT(batch->uids, JSON_TEXT(claim, "metadata", "uid"));

	if (decode_is_reminder(claim) || json_is_true(is_written))
		return;
	allocations_add_claim(&batch->allocations, claim);
	if (is_written == NULL && claim_is_being_allocated(claim))
		json_array_append(batch->in_flight, claim);
}

/* Whose unbound pods a claim is for. */
struct users {
	bool has_ours;
	bool has_others;
};

static void note_user(struct users *users, const struct state *state, const json_t *claim,
		      const struct pod *pod)
{
	if (!claim_is_for(claim, pod))
		return;
	users->has_ours |= state_schedules(state, pod);
	users->has_others |= !state_schedules(state, pod);
}

static struct users users_of(struct state *state, const json_t *claim)
{
	struct users users = { 0 };
	const struct pod *pod;

	state_lock(state);
	/* A view that is too old may lack them. */
	users.has_others = state_check_view(state, &(struct error){ 0 }) < 0;
	DL_FOREACH(state->fleet->waiting, pod)
		note_user(&users, state, claim, pod);
	DL_FOREACH2(state->fleet->reserved, pod, next_reserved)
		note_user(&users, state, claim, pod);
	state_unlock(state);
	return users;
}

static int touch(struct batch *batch, const json_t *claim)
{
	struct users users = users_of(batch->state, claim);

	/* It gets a check of its own. A touch would only void its write, again and again. */
	if (!users.has_others && (users.has_ours || holds_are_for(batch->holds, claim)))
		return 0;

	struct kube_reply reply = claim_touch_object(batch->kube, claim);
	/* A claim that nobody may change, and no pod is waiting for, must not stop all others. */
	bool is_idle = !users.has_others &&
		       (reply.status == 403 || reply.status == 422 || reply.status == 400);

	allocations_add_claim(&batch->allocations, reply.body);
	kube_reply_free(&reply);
	if (reply.outcome == KUBE_OK || reply.status == 404 || is_idle)
		return 0;
	return error_set(&batch->err, "cannot touch the claim %s/%s, which is being allocated: %s",
			 JSON_TEXT(claim, "metadata", "namespace"),
			 JSON_TEXT(claim, "metadata", "name"), reply.error.text);
}

static int read_others(struct batch *batch)
{
	int rc = kube_reply_check(claim_list(batch->kube, NULL, note_other, batch), "list claims",
				  &batch->err);

	for (size_t i = 0; rc == 0 && i < json_array_size(batch->in_flight); i++)
		rc = touch(batch, json_array_get(batch->in_flight, i));
	return rc;
}

static void judge(const struct batch *batch, struct claim_turn *turn)
{
	struct claim_check *check = turn->check;
	const char *device;
	json_t *uses;

	json_object_foreach(turn->own.uses, device, uses) {
		enum clash clash = allocations_clash(&batch->allocations, device);
		/* The policy reads holds from a cache, so it may have let this write through. */
		bool is_banned =
			!check->is_written && holds_ban(batch->holds, check->claim, device);

		if (clash == CLASH_NONE && !is_banned)
			continue;
		check->has_clash = true;
		turn->rc = error_set(&check->err,
				     "another claim has taken %s, so the pod will be tried again",
				     device);
		if (clash == CLASH_SAME && check->same_devices != NULL)
			json_array_append_new(check->same_devices, json_string(device));
	}
}

/* Those that are written go first, since none should give way to a write that may be refused. */
static void judge_all(struct batch *batch)
{
	struct claim_turn *turn;

	DL_FOREACH(batch->turns, turn) {
		if (turn->check->is_written)
			allocations_add_claim(&batch->allocations, turn->check->claim);
	}
	DL_FOREACH(batch->turns, turn) {
		if (turn->check->is_written)
			judge(batch, turn);
	}
	DL_FOREACH(batch->turns, turn) {
		if (turn->check->is_written)
			continue;
		allocations_add_claim(&batch->allocations, turn->check->claim);
		judge(batch, turn);
	}
}

static void check_all(struct batch *batch)
{
	bool is_known = read_slices(batch) == 0 && hold(batch) == 0 && read_others(batch) == 0;
	json_t *refused_holds = json_object();
	struct claim_turn *turn;

	if (is_known)
		judge_all(batch);
	DL_FOREACH(batch->turns, turn) {
		if (!is_known)
			fail(turn, &batch->err);
		if (turn->rc < 0 && !turn->check->is_written && turn->holds != NULL)
			json_object_update(refused_holds, turn->holds);
	}

	/* If this fails, they end in their time. */
	struct kube_reply reply = device_holds_end(batch->kube, batch->namespace, refused_holds);

	kube_reply_free(&reply);
	json_decref(refused_holds);
}

void claim_batch_run(struct state *state, struct kube *kube, struct claim_turn *turns)
{
	struct batch batch = { state,
			       kube,
			       state->config.holder_namespace,
			       turns,
			       .uids = json_object(),
			       .in_flight = json_array() };
	const struct claim_turn *turn;

	DL_FOREACH(turns, turn)
		json_object_set_new(batch.uids, JSON_TEXT(turn->check->claim, "metadata", "uid"),
				    json_boolean(turn->check->is_written));
	check_all(&batch);
	allocations_free(&batch.allocations);
	json_decref(batch.in_flight);
	json_decref(batch.holds);
	json_decref(batch.uids);
}
