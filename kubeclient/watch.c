/*
 * A watch is a series of rounds, each of which the server is asked to end after a set time.
 *
 * An open connection proves nothing, so the view counts as up to date only on evidence: a whole
 * list; an event on a watch that had caught up; or a round that the server ended on time. A watch
 * from a version that the store has not reached, as after a restore, also ends on time. So a
 * round without events counts only once the store's own version has been checked.
 */
#include "kubeclient/watch.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "kubeclient/pages.h"
#include "kubeclient/request.h"
#include "kubeclient/stream.h"

#define NEVER_MS INT64_MIN
#define STATUS_GONE 410
/* How late a round's end may be: as long as a round, within these limits. */
#define GRACE_MIN_S 2
#define GRACE_MAX_S 10
/* Allows for the server's clock running faster than ours. */
#define EARLY_MS 100
/* After this many rounds in a row without an event or a bookmark, only a list is believed. */
#define MAX_SILENT_ROUNDS 10
#define MAX_OVERDUE_ROUNDS 2

struct kube_watch {
	struct kube *kube;
	struct kube_collection collection;
	struct kube_watch_handlers handlers;
	void *context;
	int renew_s;

	pthread_t thread;
	int interrupt_fd; /* asks for a list, or with is_stopping for the end */
	atomic_bool is_stopping;
	_Atomic int64_t fresh_ms;

	/* The thread's own. */
	struct kube_version version;
	char path[sizeof((struct kube_listing){ 0 }.path)]; /* the one that is served, or "" */
	bool needs_list;
	bool is_behind; /* the last round broke off, so the next starts with old events */
	int failures;
	int silent_rounds;
	int overdue_rounds;
};

struct round {
	struct kube_watch *watch;
	struct kube_stream stream;
	int64_t end_ms; /* when the server should end it */
	bool has_heard;
	bool has_failed;
	struct error *err;
};

static void mark_fresh(struct kube_watch *watch, int64_t as_of_ms)
{
	watch->fresh_ms = MAX(watch->fresh_ms, as_of_ms);
}

static int list(struct kube_watch *watch, struct error *err)
{
	struct kube_listing listing = { &watch->collection, watch->handlers.put, watch->context,
					.interrupt_fd = watch->interrupt_fd };

	watch->needs_list = false;
	watch->handlers.list_begin(watch->context);

	int64_t start_ms = clock_now_ms();

	if (kube_list_pages(watch->kube, &listing, err) < 0) {
		watch->needs_list = true;
		return -1;
	}
	TEXT_SET(watch->path, listing.path);
	watch->version = listing.version;
	watch->is_behind = false;
	watch->silent_rounds = watch->overdue_rounds = 0;
	mark_fresh(watch, start_ms);
	watch->handlers.list_end(watch->context);
	if (watch->failures > 0)
		log_info("listed again", "path", watch->path);
	return 0;
}

static void take_event(void *context, json_t *event)
{
	struct round *round = context;
	struct kube_watch *watch = round->watch;
	const char *type = JSON_TEXT(event, "type");
	json_t *object = JSON_AT(event, "object");
	const char *version = JSON_TEXT(object, "metadata", "resourceVersion");

	if (round->has_failed || round->stream.skipped > 0)
		return;
	if (text_equal(type, "ERROR") || *version == '\0') {
		/* Nearly always a 410. Whatever else it is, a list is the cure. */
		error_set(round->err, "the API server ended the watch: %s",
			  JSON_TEXT(object, "message"));
		round->has_failed = true;
		watch->needs_list = true;
		return;
	}
	if (text_equal(type, "ADDED") || text_equal(type, "MODIFIED"))
		watch->handlers.put(watch->context, object);
	else if (text_equal(type, "DELETED"))
		watch->handlers.remove(watch->context, object);
	TEXT_SET(watch->version.text, version);
	round->has_heard = true;
	if (!watch->is_behind)
		mark_fresh(watch, MIN(clock_now_ms(), round->end_ms));
}

static bool feed(void *context, const char *bytes, size_t length)
{
	struct round *round = context;

	kube_stream_feed_watch(&round->stream, bytes, length);
	if (round->stream.skipped > 0 && !round->has_failed) {
		/* Resuming would meet the same event again. A list steps over it. */
		error_set(round->err, "an event is unreadable: %s", round->stream.problem.text);
		round->has_failed = true;
		round->watch->needs_list = true;
	}
	return !round->has_failed;
}

/* Returns 0 if the server ended the round, on time or not. */
static int run_round(struct kube_watch *watch, struct round *round, int64_t length_s)
{
	int64_t grace_s = MIN(MAX(watch->renew_s, GRACE_MIN_S), GRACE_MAX_S);
	struct buffer path = { 0 };

	kube_add_collection(&path, watch->path, &watch->collection);
	buffer_printf(&path,
		      "watch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=",
		      (int)length_s);
	kube_add_escaped(&path, watch->version.text);
	round->stream = (struct kube_stream){ .visit = take_event, .context = round };
	round->end_ms = clock_now_ms() + length_s * 1000;

	struct kube_request request = {
		.method = "GET",
		.path = buffer_text(&path),
		.timeout_ms = (length_s + grace_s) * 1000,
		.interrupt_fd = watch->interrupt_fd,
		.consume = feed,
		.context = round,
	};
	struct kube_reply reply = kube_request(watch->kube, &request);
	bool is_overdue = clock_now_ms() >= round->end_ms + grace_s * 1000;

	kube_stream_free(&round->stream);
	buffer_free(&path);
	watch->overdue_rounds = is_overdue && !round->has_heard ? watch->overdue_rounds + 1 : 0;
	if (reply.status == STATUS_GONE || watch->overdue_rounds >= MAX_OVERDUE_ROUNDS)
		watch->needs_list = true;
	if (reply.outcome != KUBE_OK && !round->has_failed)
		*round->err = reply.error;
	return reply.outcome == KUBE_OK ? 0 : -1;
}

static int check_version(struct kube_watch *watch, struct error *err)
{
	struct kube_listing probe = { .interrupt_fd = watch->interrupt_fd };
	int64_t ours;
	int64_t theirs;

	TEXT_SET(probe.path, watch->path);
	if (kube_probe_version(watch->kube, &probe, err) < 0) {
		/* An upgrade of the cluster can replace this version of the API with another. */
		watch->needs_list |= probe.status == STATUS_NOT_FOUND;
		return -1;
	}
	if (text_parse_count(watch->version.text, INT64_MAX, &ours) &&
	    text_parse_count(probe.version.text, INT64_MAX, &theirs) && theirs >= ours)
		return 0;
	watch->needs_list = true;
	return error_set(err, "the API server went back from version %s to %s", watch->version.text,
			 probe.version.text);
}

static int follow(struct kube_watch *watch, struct error *err)
{
	struct round round = { .watch = watch, .err = err };
	/* A view in doubt gets a short round, since the proof comes at its end. */
	int64_t length_s =
		watch->is_behind ? 1 : MAX(watch->renew_s - kube_watch_age_ms(watch) / 1000, 1);

	/* There is nothing to watch of an API that the cluster lacks, but it may yet get it. */
	if (watch->path[0] == '\0') {
		kube_pause(watch->kube, watch->interrupt_fd, length_s * 1000);
		watch->needs_list = true;
		watch->failures = 0;
		return 0;
	}
	/* A restored store soon passes our version again, so look as soon as it is back. */
	if (watch->is_behind && check_version(watch, err) < 0)
		return -1;
	if (run_round(watch, &round, length_s) < 0)
		return -1;

	bool is_early = clock_now_ms() < round.end_ms - EARLY_MS;

	if (is_early)
		return error_set(err, "the API server ended the watch early");
	if (!round.has_heard && check_version(watch, err) < 0)
		return -1;
	mark_fresh(watch, MIN(clock_now_ms(), round.end_ms));
	if (watch->is_behind)
		log_info("watching again", "path", watch->path);
	watch->is_behind = false;
	watch->failures = 0;
	watch->silent_rounds = round.has_heard ? 0 : watch->silent_rounds + 1;
	if (watch->silent_rounds >= MAX_SILENT_ROUNDS)
		watch->needs_list = true;
	return 0;
}

static void back_off(struct kube_watch *watch, int64_t attempt_ms, const struct error *err)
{
	/* A watch that ran for long before it broke is no sign of an outage. */
	watch->failures = attempt_ms > GRACE_MIN_S * INT64_C(1000) && !watch->is_behind
				  ? 1
				  : watch->failures + 1;
	watch->is_behind = true;
	if (!kube_pause(watch->kube, watch->interrupt_fd, 0))
		return;

	int64_t pause_ms = kube_backoff_ms(watch->failures);

	log_warn("watch interrupted", "path", watch->collection.path, "error", err->text,
		 "retry_ms", LOG_NUMBER(pause_ms));
	kube_pause(watch->kube, watch->interrupt_fd, pause_ms);
}

static void *run(void *argument)
{
	struct kube_watch *watch = argument;

	while (kube_pause(watch->kube, KUBE_NO_INTERRUPT, 0)) {
		int64_t start_ms = clock_now_ms();
		eventfd_t interruptions;
		struct error err;

		if (eventfd_read(watch->interrupt_fd, &interruptions) == 0)
			watch->needs_list = true;
		if (watch->is_stopping)
			break;
		if ((watch->needs_list ? list(watch, &err) : follow(watch, &err)) < 0)
			back_off(watch, clock_now_ms() - start_ms, &err);
	}
	return NULL;
}

struct kube_watch *kube_watch_start(struct kube *kube, const struct kube_collection *collection,
				    const struct kube_watch_handlers *handlers, void *context,
				    int renew_s)
{
	struct kube_watch *watch = xcalloc(1, sizeof(*watch));

	watch->kube = kube;
	watch->collection = *collection;
	watch->handlers = *handlers;
	watch->context = context;
	watch->renew_s = renew_s;
	watch->needs_list = true;
	watch->fresh_ms = NEVER_MS;
	watch->interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (watch->interrupt_fd < 0 || pthread_create(&watch->thread, NULL, run, watch) != 0)
		out_of_memory();
	return watch;
}

void kube_watch_relist(struct kube_watch *watch)
{
	eventfd_write(watch->interrupt_fd, 1);
}

int64_t kube_watch_age_ms(const struct kube_watch *watch)
{
	int64_t fresh_ms = watch->fresh_ms;

	return fresh_ms == NEVER_MS ? INT64_MAX : MAX(0, clock_now_ms() - fresh_ms);
}

void kube_watch_stop(struct kube_watch *watch)
{
	if (watch == NULL)
		return;
	watch->is_stopping = true;
	eventfd_write(watch->interrupt_fd, 1);
	pthread_join(watch->thread, NULL);
	close(watch->interrupt_fd);
	free(watch);
}
