#include "kubeclient/stream.h"

#include <string.h>

#include "kubeclient/decode.h"

#define ENVELOPE_MAX_BYTES (64 * KIB)
/* Inside the list's braces and the brackets of its items. */
#define ITEMS_DEPTH 2

static void add_to_piece(struct kube_stream *stream, const char *from, const char *to)
{
	size_t length = (size_t)(to - from);

	if (stream->piece.length + length > KUBE_OBJECT_MAX_BYTES)
		stream->is_oversized = true;
	if (!stream->is_oversized)
		buffer_append(&stream->piece, from, length);
}

static void end_piece(struct kube_stream *stream)
{
	json_t *value = NULL;

	if (stream->is_oversized)
		error_set(&stream->problem, "it is larger than the limit of %zu MiB",
			  KUBE_OBJECT_MAX_BYTES / MIB);
	else
		value = kube_decode(&stream->piece, &stream->problem);
	stream->is_oversized = false;
	buffer_free(&stream->piece);
	if (value != NULL)
		stream->visit(stream->context, value);
	else
		stream->skipped++;
	json_decref(value);
}

void kube_stream_feed_watch(struct kube_stream *stream, const char *bytes, size_t length)
{
	const char *end = bytes + length;
	const char *newline;

	while ((newline = memchr(bytes, '\n', (size_t)(end - bytes))) != NULL) {
		add_to_piece(stream, bytes, newline);
		if (stream->piece.length > 0 || stream->is_oversized)
			end_piece(stream);
		bytes = newline + 1;
	}
	add_to_piece(stream, bytes, end);
}

static void follow_nesting(struct kube_stream *stream, char c)
{
	if (stream->is_escaped) {
		stream->is_escaped = false;
	} else if (stream->in_string) {
		stream->is_escaped = c == '\\';
		stream->in_string = c != '"';
	} else if (c == '"') {
		stream->in_string = true;
	} else if (c == '{' || c == '[') {
		stream->depth++;
	} else if ((c == '}' || c == ']') && stream->depth > 0) {
		stream->depth--;
	}
}

static bool is_in_item(const struct kube_stream *stream)
{
	return stream->in_items && stream->depth > ITEMS_DEPTH;
}

/* Returns where the item, or the bytes, ended. */
static const char *read_item(struct kube_stream *stream, const char *start, const char *end)
{
	const char *at = start;

	while (at < end && stream->depth > ITEMS_DEPTH)
		follow_nesting(stream, *at++);
	add_to_piece(stream, start, at);
	if (!is_in_item(stream))
		end_piece(stream);
	return at;
}

static void read_around_items(struct kube_stream *stream, const char *at)
{
	bool was_in_items = stream->in_items;
	size_t old_depth = stream->depth;

	follow_nesting(stream, *at);
	if (stream->depth < ITEMS_DEPTH)
		stream->in_items = false;
	else if (old_depth < ITEMS_DEPTH)
		stream->in_items = *at == '[';

	if (is_in_item(stream))
		add_to_piece(stream, at, at + 1);
	else if (!(was_in_items && stream->in_items) &&
		 stream->envelope.length < ENVELOPE_MAX_BYTES)
		buffer_append(&stream->envelope, at, 1);
}

void kube_stream_feed_list(struct kube_stream *stream, const char *bytes, size_t length)
{
	const char *end = bytes + length;

	while (bytes < end) {
		if (is_in_item(stream))
			bytes = read_item(stream, bytes, end);
		else
			read_around_items(stream, bytes++);
	}
}

json_t *kube_stream_end_list(const struct kube_stream *stream, struct error *err)
{
	json_t *list = kube_decode(&stream->envelope, err);

	if (list == NULL) {
		error_wrap(err, "the reply is not a whole list");
	} else if (json_object_get(list, "items") == NULL) {
		error_set(err, "the reply is not a list: it has no items");
		json_decref(list);
		list = NULL;
	}
	return list;
}

void kube_stream_free(struct kube_stream *stream)
{
	buffer_free(&stream->piece);
	buffer_free(&stream->envelope);
}
