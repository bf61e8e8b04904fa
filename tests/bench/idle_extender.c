/*
 * The least that an extender can do, on slicefit's own HTTP listener. Filter echoes its request,
 * which the scheduler reads as "all nodes pass", and prioritize gives no scores.
 */
#include <stdio.h>
#include <unistd.h>

#include "common/file.h"
#include "extender/http/listener.h"

#define BODY_BYTES_MAX (16 * MIB)

static void echo(void *context, const struct buffer *body, struct reply *reply)
{
	(void)context;
	buffer_append(&reply->body, buffer_text(body), body->length);
}

static void score_nothing(void *context, const struct buffer *body, struct reply *reply)
{
	(void)context;
	(void)body;
	buffer_add(&reply->body, "[]");
}

static const struct route filter = { "POST", "/filter", BODY_BYTES_MAX, echo };
static const struct route prioritize = { "POST", "/prioritize", BODY_BYTES_MAX, score_nothing };
static const struct route *const routes[] = { &filter, &prioritize, NULL };

int main(int argc, char **argv)
{
	struct listener *listener;
	struct error err;

	if (argc != 2) {
		fputs("usage: idle_extender 127.0.0.1:PORT\n", stderr);
		return 2;
	}

	const struct listener_options options = { argv[1], .is_privileged = true,
						  .routes = routes };

	if (listener_start(&options, &listener, &err) < 0) {
		fprintf(stderr, "%s\n", err.text);
		return 2;
	}
	pause();
	listener_stop(listener);
	return 0;
}
