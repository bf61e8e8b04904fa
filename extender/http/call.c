#include "extender/http/call.h"

#include <stdatomic.h>
#include <string.h>

#include "cluster/decode.h"
#include "common/clock.h"
#include "extender/control/binder.h"
#include "extender/control/control.h"
#include "extender/control/fence.h"

#define KNOWN_POD_BYTES_MAX (64 * KIB)
/* How long another scheduler must have left claims alone before ours allocates one. */
#define CLAIMS_QUIET_MS 2000
#define CLAIMS_PAUSE_MS 250

/* Prioritize brings the very Pod that filter did. A call has this to itself while it runs. */
static struct known_pod *_Atomic last_pod;

static void known_pod_free(struct known_pod *known)
{
	if (known == NULL)
		return;
	buffer_free(&known->text);
	json_decref(known->object);
	free(known);
}

/* Frees the arguments first, so that the next call is the only one to touch the Pod. */
static void pass_on_pod(struct arguments *arguments)
{
	struct known_pod *known = NULL;

	if (arguments->pod_text.length <= KNOWN_POD_BYTES_MAX) {
		known = xcalloc(1, sizeof(*known));
		known->object = json_incref(arguments->pod);
		buffer_append(&known->text, arguments->pod_text.bytes, arguments->pod_text.length);
	}
	arguments_free(arguments);
	known_pod_free(atomic_exchange(&last_pod, known));
}

void call_find_nodes(struct call *call)
{
	const struct directory *directory = &call->state->fleet->directory;
	const struct node_name *names = call->arguments.names;

	for (size_t first = 0; first < call->count; first += DIRECTORY_BATCH) {
		struct directory_query queries[DIRECTORY_BATCH];
		size_t count = MIN(DIRECTORY_BATCH, call->count - first);

		for (size_t i = 0; i < count; i++)
			queries[i] = (struct directory_query){ names[first + i].bytes,
							       names[first + i].length };
		directory_find_batch(directory, queries, count, &call->slots[first]);
	}
}

void call_write_name(const struct call *call, size_t index, const char *after, size_t after_length,
		     struct buffer *out)
{
	const struct node_name *name = &call->arguments.names[index];

	if (!name->is_plain) {
		json_t *text = json_stringn(name->bytes, name->length);

		json_append(out, text);
		json_decref(text);
		buffer_append(out, after, after_length);
		return;
	}
	/* This runs thousands of times a call. */
	buffer_reserve(out, name->length + 2 + after_length);

	char *end = out->bytes + out->length;

	*end++ = '"';
	end = mempcpy(end, name->bytes, name->length);
	*end++ = '"';
	end = mempcpy(end, after, after_length);
	*end = '\0';
	out->length = (size_t)(end - out->bytes);
}

void call_end_list(struct buffer *out, const char *closing)
{
	if (out->bytes[out->length - 1] == ',')
		buffer_cut(out, out->length - 1);
	buffer_add(out, closing);
}

struct pod *call_decode_pod(json_t *object, struct error *err)
{
	if (*JSON_TEXT(object, "metadata", "name") == '\0') {
		error_set(err, "the Pod has no metadata.name");
		return NULL;
	}
	json_object_del(JSON_AT(object, "spec"), "nodeName");
	return decode_pod(object);
}

/*
 * Our scheduler has picked devices for the pod's own claims, and cannot see another that is doing
 * the same. The first pod of a burst pauses, so that the other's pods can show themselves.
 */
static int yield_claims(struct state *state, struct error *err)
{
	int64_t now_ms = clock_now_ms();
	int64_t until_ms =
		now_ms +
		(now_ms - state->claims_filtered_at_ms > CLAIMS_QUIET_MS ? CLAIMS_PAUSE_MS : 0);

	state->claims_filtered_at_ms = now_ms;
	while (clock_now_ms() < until_ms)
		state_wait(state, &state->changed, until_ms);
	if (now_ms - state->claims_contested_at_ms < CLAIMS_QUIET_MS)
		return error_set(err, "another scheduler may be allocating claims, so this pod's "
				      "wait their turn");
	return 0;
}

/* Takes the pod. */
static int decide(const struct call_verb *verb, struct call *call, struct pod *pod,
		  struct error *err)
{
	struct state *state = call->state;

	if ((verb->verb == VERB_FILTER && pod->has_own_claims && yield_claims(state, err) < 0) ||
	    fence_await_active(state->control->fence, err) < 0 ||
	    (request_wants_gpu(&pod->request) && state_check_view(state, err) < 0)) {
		pod_free(pod);
		return -1;
	}
	pod = binder_meet_pod(state->control, pod);
	/* It would be weighed against its own charge. The scheduler retries after an error. */
	if (pod_is_charged(pod))
		return error_set(err, "the pod is bound already, or its last bind is not settled");
	verb->decide(call, pod);
	return 0;
}

void call_answer(const struct call_verb *verb, struct state *state, const struct buffer *body,
		 struct reply *reply)
{
	int64_t started_us = clock_now_us();
	struct call call = { .state = state };
	struct known_pod *known = atomic_exchange(&last_pod, NULL);
	struct error err;
	int rc = arguments_parse(buffer_text(body), body->length, known, &call.arguments, &err);

	known_pod_free(known);
	if (rc < 0) {
		reply_error(reply, 400, err.text);
		return;
	}

	struct pod *pod = call_decode_pod(call.arguments.pod, &err);

	if (pod == NULL) {
		reply_error(reply, 400, err.text);
		goto done;
	}
	call.count = call.arguments.name_count;
	call.slots = xreallocarray(NULL, call.count, sizeof(uint32_t));
	call.results = xcalloc(call.count, sizeof(uint8_t));
	state_lock(state);
	rc = decide(verb, &call, pod, &err);
	state_unlock(state);
	if (rc < 0)
		reply_error(reply, verb->error_status, err.text);
	else
		verb->write(&call, &reply->body);
	state_time_call(state, verb->verb, started_us);
done:
	free(call.fault);
	free(call.results);
	free(call.slots);
	pass_on_pod(&call.arguments);
}
