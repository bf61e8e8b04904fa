/* The body of a filter or prioritize call. */
#ifndef EXTENDER_HTTP_ARGUMENTS_H
#define EXTENDER_HTTP_ARGUMENTS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/json.h"

#define ARGUMENTS_NODES_MAX 100000

/* Points into the body or the parsed document, and has no NUL at its end. */
struct node_name {
	const char *bytes;
	uint32_t length;
	bool is_plain; /* it can go between quotes in JSON as it is */
};

/* A whole Node as it was sent: valid JSON within the body, to be echoed as it is. */
struct node_text {
	const char *bytes;
	size_t length;
};

struct arguments {
	json_t *document;        /* owns whatever was parsed and kept */
	json_t *pod;             /* an object within the document */
	struct node_name *names; /* in the order sent, as names or as whole Nodes */
	size_t name_count;
	bool has_whole_nodes;
	struct node_text *node_texts; /* if so, one for each name */
};

/* The body must outlive the arguments. On failure there is nothing to free. */
int arguments_parse(const char *body, size_t length, struct arguments *out, struct error *err);
void arguments_free(struct arguments *arguments);

#endif
