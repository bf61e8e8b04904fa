/* A listener with made-up routes: how it starts, what it adds to replies, and how it stops. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <curl/curl.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "extender/http/listener.h"

static sem_t slow_call_began, slow_call_may_end;
static char url_prefix[100];

static void handle_page(void *context, const struct buffer *body, struct reply *reply)
{
	(void)body;
	reply->content_type = "text/html; charset=utf-8";
	buffer_add(&reply->body, context);
}

static void handle_slowly(void *context, const struct buffer *body, struct reply *reply)
{
	sem_post(&slow_call_began);
	sem_wait(&slow_call_may_end);
	handle_page(context, body, reply);
}

static const struct route page_route = { "GET", "/", 0, handle_page };
static const struct route slow_route = { "GET", "/slow", 0, handle_slowly };
static const struct route *const routes[] = { &page_route, &slow_route, NULL };

static size_t collect(char *bytes, size_t size, size_t count, void *out)
{
	buffer_append(out, bytes, size * count);
	return size * count;
}

/* The reply with its headers, for the caller to free. */
static void *get(void *path)
{
	char *url = xasprintf("%s%s", url_prefix, (char *)path);
	struct buffer reply = { 0 };
	CURL *curl = curl_easy_init();

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_HEADER, 1L);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
	curl_easy_perform(curl);
	curl_easy_cleanup(curl);
	free(url);
	return buffer_take(&reply);
}

static bool reply_has(const char *path, const char *text)
{
	char *reply = get((void *)path);
	bool has = strstr(reply, text) != NULL;

	free(reply);
	return has;
}

static struct listener *start(void)
{
	static char page[] = "<p>hello";
	struct listener_options options = { .address = "127.0.0.1:0",
					    .routes = routes,
					    .context = page };
	struct listener *listener;
	struct error err;

	assert_int_equal(listener_start(&options, &listener, &err), 0);
	char *prefix = xasprintf("http://%s", listener_address(listener));

	TEXT_SET(url_prefix, prefix);
	free(prefix);
	return listener;
}

static void *stop(void *listener)
{
	listener_stop(listener);
	return NULL;
}

static void pages_may_fetch_nothing(void **state)
{
	struct listener *listener = start();

	(void)state;
	assert_true(reply_has("/?query", "<p>hello"));
	assert_true(reply_has("/", "Content-Security-Policy: default-src 'none';"));
	assert_true(reply_has("/", "X-Content-Type-Options: nosniff"));
	listener_stop(listener);
}

static void stopping_finishes_calls_and_takes_no_new_one(void **state)
{
	struct listener *listener = start();
	pthread_t caller, stopper;
	char path[] = "/slow";
	void *reply;

	(void)state;
	pthread_create(&caller, NULL, get, path);
	sem_wait(&slow_call_began);
	pthread_create(&stopper, NULL, stop, listener);
	for (int tries = 0; !reply_has("/", "slicefit is stopping"); tries++) {
		assert_in_range(tries, 0, 5000);
		usleep(1000);
	}
	sem_post(&slow_call_may_end);
	pthread_join(caller, &reply);
	pthread_join(stopper, NULL);
	assert_non_null(strstr(reply, "<p>hello"));
	free(reply);
}

static void bad_settings_are_named(void **state)
{
	struct listener *first = start();
	const struct {
		const char *address;
		struct listener_tls tls;
		const char *message;
	} cases[] = {
		{ "8888", { 0 }, "HOST:PORT" },
		{ "127.0.0.1:65536", { 0 }, "HOST:PORT" },
		{ listener_address(first), { 0 }, "already in use" },
		/* No machine has this address, so nothing listens even if the guard fails. */
		{ "192.0.2.1:0", { 0 }, "could bind pods" },
		{ "127.0.0.1:0", { .key_file = "k" }, "both --tls-cert and --tls-key" },
		{ "127.0.0.1:0", { .client_ca_file = "c" }, "--client-ca needs" },
		{ "127.0.0.1:0", { .client_name = "n" }, "--client-name needs" },
		{ "127.0.0.1:0",
		  { .certificate_file = "missing.crt", .key_file = "k" },
		  "missing.crt" },
		{ "127.0.0.1:0",
		  { .certificate_file = "LICENSE", .key_file = "LICENSE" },
		  "not a PEM" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct listener_options options = { cases[i].address, cases[i].tls, true, routes,
						    NULL };
		struct listener *listener;
		struct error err;

		assert_int_equal(listener_start(&options, &listener, &err), -1);
		if (strstr(err.text, cases[i].message) == NULL)
			fail_msg("\"%s\" does not say \"%s\"", err.text, cases[i].message);
	}
	listener_stop(first);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pages_may_fetch_nothing),
		cmocka_unit_test(stopping_finishes_calls_and_takes_no_new_one),
		cmocka_unit_test(bad_settings_are_named),
	};

	curl_global_init(CURL_GLOBAL_DEFAULT);
	sem_init(&slow_call_began, 0, 0);
	sem_init(&slow_call_may_end, 0, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
