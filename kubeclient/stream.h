/*
 * Cuts the body of a list into its items, or the body of a watch into its events, as the bytes
 * arrive in pieces of any size. Only one is in memory at a time. There is no I/O here.
 */
#ifndef KUBECLIENT_STREAM_H
#define KUBECLIENT_STREAM_H

#include <stdbool.h>

#include "kubeclient/list.h"

/* Set the first two, and zero the rest. */
struct kube_stream {
	kube_visitor *visit;
	void *context;

	/* Items or events that were left out, being oversized or not JSON, and why the last was. */
	size_t skipped;
	struct error problem;

	struct buffer piece;
	bool is_oversized;

	/* For a list only. */
	struct buffer envelope; /* all but the items */
	size_t depth;
	bool in_items;
	bool in_string;
	bool is_escaped;
};

void kube_stream_feed_watch(struct kube_stream *stream, const char *bytes, size_t length);
void kube_stream_feed_list(struct kube_stream *stream, const char *bytes, size_t length);
/* The list without its items, which the caller owns. NULL if it was cut short, or is no list. */
json_t *kube_stream_end_list(const struct kube_stream *stream, struct error *err);
void kube_stream_free(struct kube_stream *stream);

#endif
