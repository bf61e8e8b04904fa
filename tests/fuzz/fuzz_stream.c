/*
 * The framing of watches and lists. How the bytes are cut into pieces must not matter, and an event
 * that needs no repair must read as jansson reads it.
 */
#include "kubeclient/stream.h"
#include "tests/fuzz/target.h"

typedef void feeder(struct kube_stream *stream, const char *bytes, size_t length);

static void collect(void *seen, json_t *object)
{
	json_array_append(seen, object);
}

/* All that a caller would learn: the objects, then how many were skipped, then the envelope. */
static json_t *read_in_pieces(feeder *feed, const char *bytes, size_t length, size_t piece_bytes)
{
	json_t *seen = json_array();
	struct kube_stream stream = { .visit = collect, .context = seen };
	struct error err;

	for (size_t at = 0; at < length; at += piece_bytes) {
		char *piece = xmemdup(bytes + at, MIN(piece_bytes, length - at));

		feed(&stream, piece, MIN(piece_bytes, length - at));
		free(piece);
	}
	json_array_append_new(seen, json_integer((json_int_t)stream.skipped));
	if (feed == kube_stream_feed_list)
		json_array_append_new(seen, kube_stream_end_list(&stream, &err));
	kube_stream_free(&stream);
	return seen;
}

static json_t *read_however_cut(feeder *feed, const char *bytes, size_t length)
{
	json_t *whole = read_in_pieces(feed, bytes, length, length + 1);
	json_t *cut = read_in_pieces(feed, bytes, length, 1 + length % 7);

	REQUIRE(json_equal(whole, cut));
	json_decref(cut);
	return whole;
}

static bool may_be_edited(const char *text)
{
	size_t brackets = 0;

	for (const char *at = text; *at != '\0'; at++)
		brackets += *at == '[' || *at == '{';
	return brackets > 200 || strstr(text, "\"managedFields\"") || strstr(text, "\"images\"");
}

/* NULL unless jansson accepts the bytes, and they hold nothing that is dropped on purpose. */
static json_t *plain_reading(const char *text, size_t length)
{
	if (memchr(text, '\0', length) != NULL || may_be_edited(text))
		return NULL;
	return json_loadb(text, length, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
}

static void check_first_event(const json_t *events, const char *text)
{
	const char *newline = strchr(text, '\n');
	json_t *expected = newline != NULL ? plain_reading(text, (size_t)(newline - text)) : NULL;

	REQUIRE(expected == NULL || json_equal(json_array_get(events, 0), expected));
	json_decref(expected);
}

static void check_items(const json_t *seen, const char *text, size_t length)
{
	json_t *list = plain_reading(text, length);
	size_t count = 0;
	const char *key;
	json_t *member;

	/* A list's only array is its items. */
	json_object_foreach(list, key, member) {
		if (json_is_array(member) && strcmp(key, "items") != 0)
			goto done;
	}
	for (size_t i = 0; i < json_array_size(JSON_AT(list, "items")); i++) {
		json_t *item = json_array_get(JSON_AT(list, "items"), i);

		if (json_is_object(item) || json_is_array(item))
			REQUIRE(json_equal(item, json_array_get(seen, count++)));
	}
done:
	json_decref(list);
}

void fuzz(char *text, size_t length)
{
	json_t *events = read_however_cut(kube_stream_feed_watch, text, length);
	json_t *items = read_however_cut(kube_stream_feed_list, text, length);

	check_first_event(events, text);
	check_items(items, text, length);
	json_decref(events);
	json_decref(items);
}
