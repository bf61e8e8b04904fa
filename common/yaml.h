/*
 * YAML (so JSON too) as a tree that remembers its lines. libyaml sets no limits, types no scalars
 * and accepts duplicate keys; this reader covers all three. Lookups take NULL and the wrong kind.
 */
#ifndef COMMON_YAML_H
#define COMMON_YAML_H

#include <jansson.h>
#include <stdbool.h>

#include "common/faults.h"

/* All three count what aliases expand to. */
#define YAML_BYTES_MAX ((size_t)16 << 20)
#define YAML_VALUES_MAX 500000
#define YAML_DEPTH_MAX 64

/* Follows keys down through maps: YAML_AT(root, "cluster", "server"). NULL if it is not there. */
#define YAML_AT(value, ...) yaml_follow(value, (const char *const[]){ __VA_ARGS__, NULL })
/* The scalar there, or "". */
#define YAML_TEXT(value, ...) yaml_text(YAML_AT(value, __VA_ARGS__))

enum yaml_kind {
	YAML_NULL, /* nothing, ~ or null */
	YAML_SCALAR,
	YAML_LIST,
	YAML_MAP,
};

enum yaml_option {
	YAML_ALLOW_ALIASES = 1 << 0, /* and merge keys */
	YAML_ALLOW_DOCUMENTS = 1 << 1,
	/* A duplicate key is a fault but no failure, for callers that look for more faults. */
	YAML_GO_ON = 1 << 2,
};

struct yaml {
	enum yaml_kind kind;
	bool quoted;      /* a scalar that is text, whatever it looks like */
	size_t line;      /* from 1; in a map, the line of its key */
	const char *key;  /* in a map; otherwise NULL */
	const char *text; /* "" for anything but a scalar */
	const struct yaml *items;
	size_t count;
};

/* Owns everything that its values point to. */
struct yaml_file {
	struct yaml *documents; /* empty ones are left out */
	size_t document_count;
	const struct yaml *root; /* the first document; in an empty file, a YAML_NULL */
	void **blocks;
	size_t block_count;
};

/* Reads UTF-8, or UTF-16 with a BOM. On failure faults says why. Free the file either way. */
int yaml_parse(struct yaml_file *file, const char *bytes, size_t length, unsigned options,
	       struct faults *faults);
/* As yaml_parse(), from a path or "-", for callers that need only the first fault. */
int yaml_load(struct yaml_file *file, const char *path, unsigned options, struct error *err);
void yaml_file_free(struct yaml_file *file);

const struct yaml *yaml_follow(const struct yaml *value, const char *const *keys);
const char *yaml_text(const struct yaml *value);
/* How many items a list has. */
size_t yaml_length(const struct yaml *list);
/* true, yes, on and their opposites, in any letter case. False if it is none of them. */
bool yaml_boolean(const struct yaml *value, bool *out);
/* Unquoted scalars become booleans and numbers, as for kubectl. The caller owns the result. */
json_t *yaml_to_json(const struct yaml *value);

#endif
