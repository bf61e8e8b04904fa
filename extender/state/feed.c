#include "extender/state/feed.h"

#include "common/clock.h"
#include "common/log.h"

static void begin_list(void *context)
{
	struct feed *feed = context;

	state_lock(feed->state);
	feed->lists_begun++;
	feed->list_revision = feed->state->fleet->revision++;
	state_unlock(feed->state);
}

static void end_list(void *context)
{
	struct feed *feed = context;

	state_lock(feed->state);
	feed->type->sweep(&feed->state->intake, feed->list_revision);
	feed->last_list_ended = feed->lists_begun;
	pthread_cond_broadcast(&feed->state->changed);
	state_unlock(feed->state);
}

static void remove_object(void *context, json_t *object)
{
	struct feed *feed = context;

	state_lock(feed->state);
	feed->type->remove(&feed->state->intake, object);
	state_unlock(feed->state);
}

static void put_object(void *context, json_t *object)
{
	struct feed *feed = context;
	void *decoded = feed->type->decode(object);

	if (decoded == NULL) {
		remove_object(context, object);
		return;
	}
	state_lock(feed->state);
	feed->type->put(&feed->state->intake, decoded);
	state_unlock(feed->state);
}

static void log_finding(const struct node *node, const struct finding_row *finding)
{
	log_warn(finding->text, "node", node->facts.name, "finding", finding->name);
}

/* A scheduler may be allocating for a pod that waits, and tries its pods again when one ends. */
static void note_contest(struct state *state, const struct pod *pod)
{
	const struct pod *known = fleet_pod(state->fleet, pod->uid);
	bool has_waited = pod->node_name == NULL || (known != NULL && !pod_is_charged(known));

	if (pod->has_own_claims && (pod == known || (has_waited && !state_schedules(state, pod))))
		state->claims_contested_at_ms = clock_now_ms();
}

static void note_pod(void *context, struct pod *pod)
{
	struct state *state = context;

	note_contest(state, pod);
	kept_places_note(&state->admitter.forecast.kept, pod, clock_now_ms());
}

static void tell_of_end(void *context, const struct pod *pod)
{
	struct state *state = context;

	note_contest(state, pod);
	state->on_pod_gone(state->control, fleet_pod(state->fleet, pod->uid));
}

void feed_start(struct state *state, struct kube *kube)
{
	static const struct kube_watch_handlers handlers = { begin_list, end_list, put_object,
							     remove_object };
	/* So that a silent watch is replaced before its view is too old. */
	int renew_s = (int)MAX(1, state->config.max_cache_age_ms / 3000);

	state_lock(state);
	state->intake = (struct intake){ state->fleet, state->config.holder_namespace,
					 log_finding,  tell_of_end,
					 state,        note_pod };
	for (enum object_type_id i = 0; i < OBJECT_TYPE_COUNT; i++) {
		struct feed *feed = &state->feeds[i];

		*feed = (struct feed){ .state = state, .type = &object_types[i] };
		if (state_watches(state, i))
			feed->watch = kube_watch_start(kube, &feed->type->collection, &handlers,
						       feed, renew_s);
	}
	state_unlock(state);
}

void feed_stop(struct state *state)
{
	for (enum object_type_id i = 0; i < OBJECT_TYPE_COUNT; i++)
		kube_watch_stop(state->feeds[i].watch);
}
