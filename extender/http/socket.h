/* The listening socket, and what a listener does to sockets behind libmicrohttpd's back. */
#ifndef EXTENDER_HTTP_SOCKET_H
#define EXTENDER_HTTP_SOCKET_H

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

struct bound_socket {
	int fd;
	char address[80]; /* HOST:PORT, in numbers */
};

/* Takes HOST:PORT, [IPV6]:PORT or :PORT. The caller closes out->fd. */
int socket_listen(const char *address, bool must_be_loopback, struct bound_socket *out,
		  struct error *err);
/* Throws away what the peer sends, until it hangs up or the deadline passes. */
void socket_drain(int fd, int64_t deadline_ms);
/* Lets the process open as many files as the system allows it, and says how many that is. */
size_t socket_raise_file_limit(void);

#endif
