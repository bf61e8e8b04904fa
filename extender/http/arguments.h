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

/* A Pod or Node as it was sent: valid JSON within the body. */
struct object_text {
	const char *bytes;
	size_t length;
};

struct arguments {
	json_t *document; /* owns whatever was parsed and kept */
	json_t *pod;      /* an object within the document */
	struct object_text pod_text;
	struct node_name *names; /* in the order sent, as names or as whole Nodes */
	size_t name_count;
	bool has_whole_nodes;
	struct object_text *node_texts; /* if so, one for each name, to be echoed as it is */
};

/* The Pod of an earlier call, which need not be parsed again. */
struct known_pod {
	struct buffer text;
	json_t *object;
};

/* The body must outlive the arguments. On failure there is nothing to free. Known may be NULL. */
int arguments_parse(const char *body, size_t length, const struct known_pod *known,
		    struct arguments *out, struct error *err);
void arguments_free(struct arguments *arguments);

#endif
