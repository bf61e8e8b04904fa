/*
 * A pod in the ledger.
 *
 *              filter, wake-up              bind              Binding stored
 *   WAITING <------------------> RESERVED --------> BINDING ----------------------> BOUND
 *      ^          expiry                               |                              ^
 *      +--------------- clear failure -----------------+        other schedulers -----+
 *
 * BINDING and BOUND pods are charged. A RESERVED pod only steers others away from its node.
 */
#ifndef SCORING_LEDGER_POD_H
#define SCORING_LEDGER_POD_H

#include "common/hash.h"
#include "scoring/ledger/grant.h"
#include "scoring/model/mobility.h"
#include "scoring/offers/inventory.h"
#include "scoring/requests/constraints.h"
#include "scoring/requests/request.h"

/* What a holder requests. With no request, it would be the first that a pressed kubelet evicts. */
#define HOLDER_CPU_MILLI 1
#define HOLDER_MEMORY_MIB 32

struct node;

/* Which reservations a pod must leave room for, of those that rank no lower than it. */
enum heed {
	HEED_ALL,
	HEED_LASTING, /* not those for a bind that is merely expected */
	HEED_NONE,
};

enum pod_state {
	POD_WAITING,
	POD_RESERVED,
	POD_BINDING,
	POD_BOUND,
};

/* Who has told cluster-autoscaler to add no node for a pod yet. */
enum scale_up_delay {
	SCALE_UP_DELAY_NONE,
	SCALE_UP_DELAY_OURS,
	SCALE_UP_DELAY_OWNERS,
};

/* Who made a reservation, which its address tells, and the rules that go with it. */
struct reservation_owner {
	bool is_hint;          /* a bind is expected at any moment; other binds ignore it */
	bool yields_to_equals; /* only pods of lower priority must leave the room */
	bool needs_offer;      /* it ends if the scheduler stops offering the node to its pod */
};

/* See reservation.h. */
struct reservation {
	const struct reservation_owner *owner;
	int64_t until_ms;
	size_t member_count;
};

#define HOLDER_FAILURE_SIZE 256

/* A pod that keeps a card out of the device plugin's pool, for fractions. */
struct holder {
	char uuid[CARD_ID_SIZE]; /* "" until it has reported its card */
	int64_t usable_mib;      /* as the cap's check measured it; 0 unless that has passed */
	char failure[HOLDER_FAILURE_SIZE]; /* why it is not ready, if it says */
	bool is_ready;                     /* it has the card now */
	bool is_broken;                    /* it could not report one card, or the check failed */
	bool lacks_check; /* it was made for enforced fractions, and does not try the cap */
	bool awaits_card; /* its check cannot start until slicefit has named the card */
	bool has_failed_check;
	bool is_marker;   /* it has no card, and stands for a holder whose check failed */
	bool is_planned;  /* not yet seen in the cluster; its name stands for its UID */
	bool is_closing;  /* slicefit is deleting it, so it takes no tenants */
	int64_t since_ms; /* since when it has been opening, or idle; 0 while in use */
};

/* What the ledger keeps of a pod from one version of it to the next. */
struct pod_history {
	uint64_t arrival;                /* rises with each new pod */
	uint64_t seen_revision;          /* of the fleet, when a list or watch last showed it */
	struct reservation *reservation; /* NULL unless it is RESERVED */
	bool is_evicted;             /* as good as terminating, though no watch has shown it yet */
	bool is_overdue;             /* it has been leaving for too long to be counted on */
	bool is_spared;              /* the API server refused to evict it, a moment ago */
	bool is_over_resource_quota; /* its claim was refused, a moment ago */
};

/* Everything is owned. */
struct pod {
	char *uid;
	char *name;
	char *resource_version;
	char *scheduler_name;
	char *node_name;      /* NULL while it is unbound */
	char *nominated_node; /* or NULL */
	int32_t priority;
	char *claim_name;       /* of the ResourceClaim that slicefit makes for it; or NULL */
	char **own_claim_names; /* of an unbound pod's other claims, as far as they are known */
	size_t own_claim_count;
	bool has_own_claims;    /* which a scheduler has to allocate */
	bool is_in_dra_profile; /* where no scheduler does */
	bool never_preempts;
	bool is_admitted; /* by the kubelet, which has then picked its devices */
	bool is_terminating;
	bool is_gated;         /* by a scheduling gate that is not slicefit's */
	bool has_quota_gate;   /* which is */
	bool is_unschedulable; /* as the scheduler has marked it, and an autoscaler reads */
	bool has_volume_claims;
	bool instructs_autoscalers; /* it says itself whether they may evict it */
	enum scale_up_delay scale_up_delay;
	bool is_scale_up;
	bool is_placeholder;  /* it keeps a place for a pod that does not exist yet */
	int64_t grace_s;      /* how long it may take to end */
	bool is_part_of_node; /* a DaemonSet's, or a static pod */
	char *workload; /* KIND/NAME of what made it, a Deployment for its ReplicaSet; NULL if bare
			 */
	struct mobility mobility;
	struct labels labels;
	struct request request;
	struct node_constraints constraints; /* of a bound pod with no GPU, only anti-affinity */
	struct container_resource
		*unread; /* a bound pod's GPU resources that slicefit cannot read */
	size_t unread_count;
	bool has_other_tools_share; /* among them, so it may be on any of the node's cards */
	struct grant grant;
	struct holder *holder; /* NULL for any other pod */

	/* The fleet keeps the rest. */
	enum pod_state state;
	struct node *node;        /* NULL while it is WAITING */
	int64_t charged_mib;      /* to its namespace */
	unsigned extra_owners;    /* see pod_retain() */
	uint64_t queued_revision; /* when this version of it became WAITING */
	struct pod_history history;
	struct pod *prev, *next;                   /* on its node, or among the WAITING */
	struct pod *prev_reserved, *next_reserved; /* among the RESERVED */
	struct workload_pods *siblings;            /* NULL if it is bare */
	struct pod *prev_sibling, *next_sibling;
	UT_hash_handle hh;
};

/* One that is yet to be created, with its name for a UID. */
struct pod *pod_new_holder(const char *namespace, const char *name, const char *node_name);

bool pod_is_charged(const struct pod *pod);
/* Whether it wants a node: unbound, and neither terminating nor held by another's gate. */
bool pod_is_pending(const struct pod *pod);
/* The same, and past slicefit's gate too, so that it is there for a scheduler to place. */
bool pod_is_waiting(const struct pod *pod);
/* Whether a list or a watch has shown it, and not only a scheduler's call. */
bool pod_is_listed(const struct pod *pod);
/* Whether it has a card only for other pods to share: a holder, or a reservation pod of KAI. */
bool pod_keeps_card(const struct pod *pod);
bool pod_is_leaving(const struct pod *pod);
/* Whether `viewer` must leave room for the pod: it is charged, or reserved and ranks no lower. */
bool pod_steers(const struct pod *pod, const struct pod *viewer);
/* The same, for a viewer that heeds only some reservations. */
bool pod_is_heeded(const struct pod *pod, const struct pod *viewer, enum heed heed);
/* For qsort() of pointers to pods: highest priority first, then the oldest. */
int pod_compare_urgency(const void *a, const void *b);
/* The reservation is freed with its last member. */
void pod_leave_reservation(struct pod *pod);
/* Keeps what was decoded of it, which never changes, until one more pod_free(). */
struct pod *pod_retain(struct pod *pod);
void pod_free(struct pod *pod);

#endif
