/* jansson, with its traps covered. Readers take NULL and values of the wrong type. */
#ifndef COMMON_JSON_H
#define COMMON_JSON_H

#include <jansson.h>

#include "common/buffer.h"
#include "common/error.h"

/* Follows keys down through objects: JSON_AT(pod, "metadata", "name"). NULL if it is not there. */
#define JSON_AT(value, ...) json_follow(value, (const char *const[]){ __VA_ARGS__, NULL })
/* The string there, or "". */
#define JSON_TEXT(value, ...) json_text(JSON_AT(value, __VA_ARGS__))

/* Call once, before any thread starts. */
void json_setup(void);
/* Allows \u0000, as the API server does. The caller owns the result; NULL on failure. */
json_t *json_parse(const char *bytes, size_t length, struct error *err);
/* Appends the value's compact form. */
void json_append(struct buffer *out, const json_t *value);

json_t *json_follow(const json_t *value, const char *const *keys);
/* A member by its key in any letter case, as Go reads the envelopes of extender calls. */
json_t *json_get_any_case(json_t *object, const char *key);
/* "" for anything but a string without NULs. */
const char *json_text(const json_t *value);

#endif
