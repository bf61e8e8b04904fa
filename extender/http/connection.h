/* One connection's calls, from their headers to their replies: libmicrohttpd's callbacks. */
#ifndef EXTENDER_HTTP_CONNECTION_H
#define EXTENDER_HTTP_CONNECTION_H

#include <microhttpd.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "extender/http/clients.h"
#include "extender/http/listener.h"
#include "extender/http/tls.h"

/*
 * Kubernetes' clients close a connection after 90 idle seconds. They must be first: they do not
 * repeat a POST that crossed with our closing.
 */
#define CONNECTION_IDLE_SECONDS 120U

/* What a listener's connections share. Each callback takes it as its first argument. */
struct service {
	struct listener_options options;
	struct tls *tls; /* NULL for plain HTTP */
	struct clients clients;
	sem_t large_call_slots;
	atomic_bool is_stopping;
};

void connection_on_change(void *service, struct MHD_Connection *mhd, void **socket_context,
			  enum MHD_ConnectionNotificationCode change);
enum MHD_Result connection_on_request(void *service, struct MHD_Connection *mhd, const char *path,
				      const char *method, const char *version, const char *piece,
				      size_t *piece_length, void **call_context);
void connection_on_call_end(void *service, struct MHD_Connection *mhd, void **call_context,
			    enum MHD_RequestTerminationCode how);

#endif
