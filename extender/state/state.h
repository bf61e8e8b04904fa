/*
 * Everything that the server's threads share. One lock guards it all, and nobody calls the API
 * server with that lock held. Pointers into the fleet are good only until it is released.
 */
#ifndef EXTENDER_STATE_STATE_H
#define EXTENDER_STATE_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "admission/admitter.h"
#include "cluster/intake.h"
#include "extender/state/counters.h"
#include "kubeclient/objects.h"
#include "kubeclient/watch.h"
#include "scoring/ranking/rank.h"
#include "scoring/waiting/backlog.h"
#include "scoring/waiting/exposed.h"

struct control;
struct state;

/* From the command line. It never changes, so it needs no lock. */
struct config {
	const char *scheduler_name;
	bool has_dra;
	int64_t max_cache_age_ms;
	const char *lease_namespace;
	const char *lease_name; /* NULL if this is the only replica */
	const char *identity;
	const char *cap_image;
	const char *holder_namespace;
	const char *holder_image;
	const char *holder_priority_class; /* or NULL */
	int64_t holder_user;               /* 0 leaves it to the platform */
	int64_t holder_idle_ms;
	int64_t recut_timeout_ms;
};

enum role {
	ROLE_STANDBY,
	ROLE_TAKING_OVER, /* voiding the last leader's Bindings, then listing again */
	ROLE_ACTIVE,
};

struct feed {
	struct state *state;
	const struct object_type *type;
	struct kube_watch *watch;
	uint64_t lists_begun;
	uint64_t last_list_ended; /* its number among those begun; 0 before the first */
	uint64_t list_revision;   /* of the fleet, when the latest list began */
};

struct state {
	struct config config;
	struct control *control; /* it too never changes */
	void (*on_pod_new)(struct control *control, struct pod *pod);
	void (*on_pod_gone)(struct control *control, struct pod *pod);

	pthread_mutex_t lock;
	pthread_cond_t
		changed; /* a list, Lease check or bind has ended, or the server is stopping */
	int64_t locked_at_us;
	atomic_int queue_length; /* of threads that wait for the lock, and are not patient */
	pthread_cond_t queue_moved;
	bool is_stopping;

	struct policy *policy;
	struct fleet *fleet;
	struct ranker *ranker;
	struct exposed exposed; /* bring it up to date before use */
	struct backlog backlog;
	struct admitter admitter;
	/* The fleet tells one listener of new pods, so the state passes them on to the ranker's. */
	void (*tell_ranker)(void *ranker, const struct pod *pod);
	struct intake intake;
	struct feed feeds[OBJECT_TYPE_COUNT];
	struct counters counters;
	int64_t claims_contested_at_ms; /* when another scheduler last had cause to allocate */
	int64_t claims_filtered_at_ms;  /* when a pod with claims of its own last came to filter */

	enum role role;
	uint64_t term; /* rises each time that this replica becomes active */
};

/* Takes the policy, and borrows the configuration's strings. */
struct state *state_new(const struct config *config, struct policy *policy);
void state_free(struct state *state);
/* While the calling thread is patient, it lets any that is not have the lock first. */
void state_be_patient(bool is_patient);
void state_lock(struct state *state);
void state_unlock(struct state *state);
/* Without the lock: sleeps, so that a thread that waits for it gets it before this one does. */
void state_step_aside(void);
/* Takes the lock for itself. */
void state_time_call(struct state *state, enum verb verb, int64_t started_us);

/* The rest need the lock. */

/* Lets go of the lock until the condition is signalled, or the deadline. */
void state_wait(struct state *state, pthread_cond_t *condition, int64_t deadline_ms);
/* Takes the policy, and frees the old one. */
void state_set_policy(struct state *state, struct policy *policy);
bool state_watches(const struct state *state, enum object_type_id type);
bool state_has_lists(const struct state *state);
/* Nobody is evicted until the disruption budgets have been listed. */
bool state_knows_budgets(const struct state *state);
/* The age of the oldest watch's view; INT64_MAX until the lists are in. */
int64_t state_cache_age_ms(const struct state *state);
/* Fails, saying why, unless the view of the cluster is whole and recent. */
int state_check_view(const struct state *state, struct error *err);
/* Whether this replica is the active one, with a view that it can trust. */
bool state_may_act(const struct state *state);
/* Whether this replica's scheduler is the one that places the pod. */
bool state_schedules(const struct state *state, const struct pod *pod);
bool state_is_in_term(const struct state *state, uint64_t term);

#endif
