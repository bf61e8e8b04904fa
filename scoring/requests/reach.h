/*
 * Whether the scheduler would offer a node to a pod at all: by its selector, its required node
 * affinity and its tolerations. Filter never needs this; whatever looks ahead of the scheduler
 * does.
 */
#ifndef SCORING_REQUESTS_REACH_H
#define SCORING_REQUESTS_REACH_H

#include "common/words.h"
#include "scoring/model/facts.h"

enum reach_operator {
	REACH_NEVER, /* one that Kubernetes does not know */
	REACH_IN,
	REACH_NOT_IN,
	REACH_EXISTS,
	REACH_DOES_NOT_EXIST,
	REACH_GREATER,
	REACH_LESS,
};

/* Spelt as in a pod. */
extern const struct word reach_operator_words[];

struct requirement {
	char *key; /* of a label; NULL for the node's name */
	enum reach_operator operation;
	char **values;
	size_t value_count;
};

/* A node must meet all of them. A term with none matches no node. */
struct reach_term {
	struct requirement *requirements;
	size_t count;
};

/* Everything is owned. All zero reaches every node that is neither tainted nor cordoned. */
struct reach {
	struct labels selector;
	bool has_affinity;
	struct reach_term *terms; /* a node must match one */
	size_t term_count;
	struct toleration *tolerations;
	size_t toleration_count;
};

/* The first that applies, in this order. */
enum barrier {
	BARRIER_NONE,
	BARRIER_SELECTOR,
	BARRIER_AFFINITY,
	BARRIER_CORDON,
	BARRIER_TAINT,
	BARRIER_COUNT,
};

struct barrier_row {
	const char *name; /* for JSON */
	const char *text;
};

extern const struct barrier_row barriers[BARRIER_COUNT];

/* What matching it against one node costs. */
struct reach_size {
	size_t rules; /* selectors, affinity terms and their requirements, and tolerations */
	size_t values;
};

struct reach_size reach_measure(const struct reach *reach);
/* Appends bytes that are equal for two pods only if they reach the same nodes. */
void reach_key(const struct reach *reach, struct buffer *key);
enum barrier reach_node(const struct reach *reach, const struct node_facts *node);
/* The first taint that keeps the pod off the node, or NULL. */
const struct taint *reach_first_taint(const struct reach *reach, const struct node_facts *node);
/* Adds a copy. */
void reach_tolerate(struct reach *reach, const struct toleration *toleration);
void reach_free(struct reach *reach);

#endif
