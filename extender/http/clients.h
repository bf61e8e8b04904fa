/*
 * A listener's open connections, and the memory that their bodies and replies hold.
 *
 * Both are capped. Turning newcomers away at a cap would let stalled clients lock the scheduler
 * out, so room is made instead, by hanging up on whoever has kept us waiting most. A call that is
 * being handled is never cut off. Every function may be called from any thread.
 */
#ifndef EXTENDER_HTTP_CLIENTS_H
#define EXTENDER_HTTP_CLIENTS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NEW -> RECEIVING -> HANDLING -> SENDING -> IDLE -> RECEIVING ..., and SHED from all but HANDLING.
 */
enum client_state {
	CLIENT_NEW,
	CLIENT_RECEIVING,
	CLIENT_HANDLING,
	CLIENT_SENDING,
	CLIENT_IDLE,
	CLIENT_SHED,
};

/* The fields belong to this module. */
struct client {
	int fd;
	enum client_state state;
	int64_t since_ms;
	size_t held_bytes;
	struct client *prev, *next;
};

struct clients {
	pthread_mutex_t lock;
	pthread_cond_t call_ended;
	struct client *list; /* all that are not shed */
	size_t count, count_max;
	size_t held_bytes, held_bytes_max;
};

void clients_init(struct clients *clients, size_t count_max, size_t held_bytes_max);
void clients_destroy(struct clients *clients);

/* The socket must stay open until clients_remove(). */
void clients_add(struct clients *clients, struct client *client, int fd);
void clients_remove(struct clients *clients, struct client *client);
/* Records the client's state and all that it holds. False if it is shed, now or before. */
bool clients_update(struct clients *clients, struct client *client, enum client_state state,
		    size_t held_bytes);
/* Returns when no call is being handled or answered, or at the deadline. */
void clients_wait_for_calls(struct clients *clients, int64_t deadline_ms);

#endif
