#include "extender/http/listener.h"

#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "extender/http/connection.h"
#include "extender/http/socket.h"

/* A burst of binds or admissions opens hundreds of connections. Probes and scrapes need few. */
#define VERB_CLIENTS_MAX ((size_t)1024)
#define PROBE_CLIENTS_MAX ((size_t)256)
/* A connection's buffer, which the headers must fit. */
#define CONNECTION_BYTES (32 * KIB)
#define STACK_BYTES MIB
/* Bodies and replies in flight may take this much, and the largest body that a route takes. */
#define SPARE_HELD_BYTES (32 * MIB)
#define LARGE_CALLS_MAX 4
#define STOP_GRACE_MS 10000

struct listener {
	struct service service;
	struct bound_socket socket;
	struct MHD_Daemon *daemon;
};

static size_t largest_body_bytes(const struct route *const *routes)
{
	size_t largest = 0;

	for (; *routes != NULL; routes++)
		largest = MAX(largest, (*routes)->body_bytes_max);
	return largest;
}

static struct listener *listener_new(const struct listener_options *options)
{
	struct listener *listener = xcalloc(1, sizeof(*listener));
	size_t body_bytes_max = largest_body_bytes(options->routes);
	size_t clients_max = body_bytes_max > 0 ? VERB_CLIENTS_MAX : PROBE_CLIENTS_MAX;
	/* Clients must never take the files that the API client needs. */
	size_t files_to_spare = socket_raise_file_limit() / 4;

	listener->service.options = *options;
	clients_init(&listener->service.clients, MIN(clients_max, files_to_spare),
		     body_bytes_max + SPARE_HELD_BYTES);
	sem_init(&listener->service.large_call_slots, 0, LARGE_CALLS_MAX);
	return listener;
}

static int open_tls(struct service *service, struct error *err)
{
	const struct listener_tls *tls = &service->options.tls;

	if ((tls->certificate_file == NULL) != (tls->key_file == NULL))
		return error_set(err, "give both --tls-cert and --tls-key, or neither");
	if (tls->client_ca_file != NULL && tls->certificate_file == NULL)
		return error_set(err, "--client-ca needs --tls-cert and --tls-key");
	if (tls->client_name != NULL && tls->client_ca_file == NULL)
		return error_set(err, "--client-name needs --client-ca");
	return tls->certificate_file != NULL ? tls_open(tls, &service->tls, err) : 0;
}

/* libmicrohttpd wants a source of certificates, but tls_attach() gives each session its own. */
static int no_certificate(void)
{
	return -1;
}

static struct MHD_Daemon *start_daemon(struct service *service, int fd)
{
	unsigned flags = MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_THREAD_PER_CONNECTION |
			 MHD_USE_POLL | MHD_USE_ITC;
	/* Those that were shed count here until their threads have ended. */
	size_t connections_max = service->clients.count_max * 3 / 2;
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_LISTEN_SOCKET, fd, NULL },
		{ MHD_OPTION_CONNECTION_LIMIT, (intptr_t)connections_max, NULL },
		{ MHD_OPTION_CONNECTION_TIMEOUT, CONNECTION_IDLE_SECONDS, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL },
		{ MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES, NULL },
		{ MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)connection_on_change, service },
		{ MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)connection_on_call_end, service },
		{ MHD_OPTION_END, 0, NULL },
	};

	if (service->tls == NULL)
		return MHD_start_daemon(flags, 0, NULL, NULL, connection_on_request, service,
					MHD_OPTION_ARRAY, options, MHD_OPTION_END);
	return MHD_start_daemon(flags | MHD_USE_TLS, 0, NULL, NULL, connection_on_request, service,
				MHD_OPTION_ARRAY, options, MHD_OPTION_HTTPS_CERT_CALLBACK,
				no_certificate, MHD_OPTION_HTTPS_PRIORITIES,
				"NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2", MHD_OPTION_END);
}

int listener_start(const struct listener_options *options, struct listener **out, struct error *err)
{
	struct listener *listener = listener_new(options);
	bool must_be_loopback = options->is_privileged && options->tls.client_ca_file == NULL;

	*out = NULL;
	if (open_tls(&listener->service, err) < 0 ||
	    socket_listen(options->address, must_be_loopback, &listener->socket, err) < 0)
		goto done;
	listener->daemon = start_daemon(&listener->service, listener->socket.fd);
	if (listener->daemon == NULL) {
		error_set(err, "libmicrohttpd did not start");
		close(listener->socket.fd);
		goto done;
	}
	*out = listener;
	listener = NULL;
done:
	listener_stop(listener);
	return *out != NULL ? 0 : error_wrap(err, "cannot listen on %s", options->address);
}

const char *listener_address(const struct listener *listener)
{
	return listener->socket.address;
}

void listener_stop(struct listener *listener)
{
	if (listener == NULL)
		return;
	struct service *service = &listener->service;

	service->is_stopping = true;
	clients_wait_for_calls(&service->clients, clock_now_ms() + STOP_GRACE_MS);
	if (listener->daemon != NULL)
		MHD_stop_daemon(listener->daemon);
	sem_destroy(&service->large_call_slots);
	clients_destroy(&service->clients);
	tls_close(service->tls);
	free(listener);
}
