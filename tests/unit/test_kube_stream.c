/* Lists and watches cut into objects, however the bytes arrive and however odd an object is. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "kubeclient/decode.h"
#include "kubeclient/stream.h"

#define ITEM_A "{\"name\":\"a\",\"text\":\"]}\\\"[{\\\\\"}"
#define ITEM_B "{\"name\":\"b\",\"items\":[{\"n\":-1.5e3},[]]}"

static const char list_text[] = "{\"kind\":\"PodList\",\"items\": [\n" ITEM_A ",\n" ITEM_B
				"],\"metadata\":{\"continue\":\"[{\"}}";
static const char watch_text[] = ITEM_A "\n\n" ITEM_B "\n";

typedef void feeder(struct kube_stream *stream, const char *bytes, size_t length);

static void collect(void *objects, json_t *object)
{
	json_array_append(objects, object);
}

static struct kube_stream new_stream(void)
{
	return (struct kube_stream){ .visit = collect, .context = json_array() };
}

static void end_stream(struct kube_stream *stream, const char *expected)
{
	json_t *wanted = json_loads(expected, JSON_ALLOW_NUL, NULL);

	assert_true(json_equal(stream->context, wanted));
	json_decref(wanted);
	json_decref(stream->context);
	kube_stream_free(stream);
}

static void feed_in_pieces(feeder *feed, struct kube_stream *stream, const char *text, size_t size)
{
	for (size_t at = 0, length = strlen(text); at < length; at += size)
		feed(stream, text + at, MIN(size, length - at));
}

static void test_any_size_of_piece_gives_the_same_objects(void **state)
{
	(void)state;
	for (size_t size = 1; size <= sizeof(list_text); size++) {
		struct kube_stream list = new_stream();
		struct kube_stream watch = new_stream();
		struct error err;

		feed_in_pieces(kube_stream_feed_list, &list, list_text, size);
		feed_in_pieces(kube_stream_feed_watch, &watch, watch_text, size);

		json_t *envelope = kube_stream_end_list(&list, &err);

		assert_string_equal(JSON_TEXT(envelope, "metadata", "continue"), "[{");
		assert_int_equal(list.skipped + watch.skipped, 0);
		json_decref(envelope);
		end_stream(&list, "[" ITEM_A "," ITEM_B "]");
		end_stream(&watch, "[" ITEM_A "," ITEM_B "]");
	}
}

static bool is_whole_list(const char *text, size_t length)
{
	struct kube_stream stream = new_stream();
	struct error err;

	kube_stream_feed_list(&stream, text, length);

	json_t *envelope = kube_stream_end_list(&stream, &err);
	bool is_whole = envelope != NULL;

	json_decref(envelope);
	json_decref(stream.context);
	kube_stream_free(&stream);
	return is_whole;
}

/* Taking either for a list would free every card that it left out. */
static void test_a_cut_list_and_a_status_are_not_lists(void **state)
{
	static const char status[] = "{\"kind\":\"Status\"}";
	static const char empty[] = "{\"items\":null}";

	(void)state;
	for (size_t length = 0; length < strlen(list_text); length++)
		assert_false(is_whole_list(list_text, length));
	assert_false(is_whole_list(status, strlen(status)));
	assert_true(is_whole_list(empty, strlen(empty)));
}

static void test_what_jansson_would_refuse_is_read(void **state)
{
	static const char *const rows[][2] = {
		{ "{\"a\":\"x\\u0000y\"}", "[{\"a\":\"x\\u0000y\"}]" },
		{ "{\"x\\u0000\\u0000\" : 1}", "[{\"x\\ufffd\\ufffd\":1}]" },
		{ "{\"x\\\\u0000\":1}", "[{\"x\\\\u0000\":1}]" },
		{ "[9223372036854775807,9223372036854775808,-99999999999999999999]",
		  "[[9223372036854775807,null,null]]" },
		{ "[99999999999999999999.5,\"99999999999999999999\"]",
		  "[[1e20,\"99999999999999999999\"]]" },
		{ "{\"managedFields\":[{\"\\ud800]\":[]}],\"images\":[1],\"b\":{\"images\":"
		  "\"kept\"}}",
		  "[{\"managedFields\":[],\"images\":[],\"b\":{\"images\":\"kept\"}}]" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct kube_stream stream = new_stream();

		kube_stream_feed_watch(&stream, rows[i][0], strlen(rows[i][0]));
		kube_stream_feed_watch(&stream, "\n", 1);
		end_stream(&stream, rows[i][1]);
	}
}

static void repeat(struct buffer *text, const char *piece, size_t count)
{
	while (count-- > 0)
		buffer_add(text, piece);
}

static void test_a_heavy_object_keeps_all_but_its_long_arrays(void **state)
{
	struct buffer text = { 0 };
	struct error err;

	(void)state;
	buffer_add(&text, "{\"containers\":[{\"args\":[");
	repeat(&text, "\"\",", 700000);
	buffer_add(&text, "\"\"],\"name\":\"first\"},{\"name\":\"second\"}],\"nodeName\":\"n\"}");

	json_t *spec = kube_decode(&text, &err);
	json_t *containers = JSON_AT(spec, "containers");

	assert_string_equal(JSON_TEXT(spec, "nodeName"), "n");
	assert_string_equal(JSON_TEXT(json_array_get(containers, 0), "name"), "first");
	assert_string_equal(JSON_TEXT(json_array_get(containers, 1), "name"), "second");
	assert_int_equal(json_array_size(JSON_AT(json_array_get(containers, 0), "args")), 4096);
	json_decref(spec);
	buffer_free(&text);
}

static void test_an_unreadable_item_spares_the_rest(void **state)
{
	struct kube_stream stream = new_stream();
	struct buffer text = { 0 };
	struct error err;

	(void)state;
	buffer_add(&text, "{\"items\":[" ITEM_A ",{\"broken\":tru},{\"deep\":");
	repeat(&text, "[", 5000);
	repeat(&text, "]", 5000);
	buffer_add(&text, "},{\"large\":\"");
	repeat(&text, "0123456789abcdef", KUBE_OBJECT_MAX_BYTES / 16);
	buffer_add(&text, "\"}," ITEM_B "]}");
	feed_in_pieces(kube_stream_feed_list, &stream, text.bytes, 16 * KIB);

	json_t *envelope = kube_stream_end_list(&stream, &err);

	assert_non_null(envelope);
	assert_int_equal(stream.skipped, 3);
	assert_non_null(strstr(stream.problem.text, "16 MiB"));
	json_decref(envelope);
	buffer_free(&text);
	end_stream(&stream, "[" ITEM_A "," ITEM_B "]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_size_of_piece_gives_the_same_objects),
		cmocka_unit_test(test_a_cut_list_and_a_status_are_not_lists),
		cmocka_unit_test(test_what_jansson_would_refuse_is_read),
		cmocka_unit_test(test_a_heavy_object_keeps_all_but_its_long_arrays),
		cmocka_unit_test(test_an_unreadable_item_spares_the_rest),
	};

	json_setup();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
