#include "extender/http/socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"

static int resolve(const char *address, struct addrinfo **out, struct error *err)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
					.ai_flags = AI_PASSIVE | AI_NUMERICSERV };
	const char *colon = strrchr(address, ':');
	int64_t port;

	if (colon == NULL || !text_parse_count(colon + 1, UINT16_MAX, &port))
		return error_set(err, "write the address as HOST:PORT, such as 127.0.0.1:8888");

	size_t length = (size_t)(colon - address);
	bool has_brackets = length >= 2 && address[0] == '[' && colon[-1] == ']';
	char *host = has_brackets ? xstrndup(address + 1, length - 2) : xstrndup(address, length);
	int status = getaddrinfo(host[0] != '\0' ? host : NULL, colon + 1, &hints, out);

	free(host);
	return status == 0 ? 0 : error_set(err, "%s", gai_strerror(status));
}

static bool is_loopback(const struct addrinfo *info)
{
	const struct sockaddr_in *v4 = (const void *)info->ai_addr;
	const struct sockaddr_in6 *v6 = (const void *)info->ai_addr;

	if (info->ai_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
	return ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static int read_bound_address(struct bound_socket *bound)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	char host[64];
	char port[8];

	if (getsockname(bound->fd, (struct sockaddr *)&address, &size) < 0 ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return -1;
	snprintf(bound->address, sizeof(bound->address),
		 address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
	return 0;
}

static int bind_and_listen(const struct addrinfo *info, struct bound_socket *out, struct error *err)
{
	const int yes = 1;

	out->fd = socket(info->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (out->fd < 0)
		return error_set(err, "%s", strerror(errno));
	if (setsockopt(out->fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) == 0 &&
	    bind(out->fd, info->ai_addr, info->ai_addrlen) == 0 &&
	    listen(out->fd, SOMAXCONN) == 0 && read_bound_address(out) == 0)
		return 0;
	error_set(err, "%s", strerror(errno));
	close(out->fd);
	return -1;
}

int socket_listen(const char *address, bool must_be_loopback, struct bound_socket *out,
		  struct error *err)
{
	struct addrinfo *info = NULL;
	int rc;

	if (resolve(address, &info, err) < 0 || info == NULL)
		return -1;
	if (must_be_loopback && !is_loopback(info))
		rc = error_set(err, "whoever reaches this address could bind pods; listen on "
				    "127.0.0.1, or give --tls-cert, --tls-key and --client-ca");
	else
		rc = bind_and_listen(info, out, err);
	freeaddrinfo(info);
	return rc;
}

void socket_drain(int fd, int64_t deadline_ms)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	char scrap[16384];

	for (;;) {
		int64_t left_ms = deadline_ms - clock_now_ms();

		if (left_ms <= 0 || poll(&readable, 1, (int)left_ms) <= 0 ||
		    recv(fd, scrap, sizeof(scrap), 0) <= 0)
			return;
	}
}

size_t socket_raise_file_limit(void)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	struct rlimit raised = { files.rlim_max, files.rlim_max };

	return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
}
