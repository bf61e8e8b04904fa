/*
 * Parses what the API server sends, so that no object that it can store stops a list or a watch,
 * or takes much memory. The result differs from the text in these ways:
 *
 *   - `managedFields` and a node's `images`, which are most of the bytes, are empty;
 *   - \u0000 in a key is U+FFFD, and an integer beyond 64 bits is null;
 *   - in an object of over 100,000 values, the longest arrays lose their tails.
 */
#ifndef KUBECLIENT_DECODE_H
#define KUBECLIENT_DECODE_H

#include "common/file.h"
#include "common/json.h"

/* etcd stores 1.5 MiB, and JSON's escapes can make that six times longer. */
#define KUBE_OBJECT_MAX_BYTES (16 * MIB)

/* The caller owns the result; NULL on failure. */
json_t *kube_decode(const struct buffer *text, struct error *err);

#endif
