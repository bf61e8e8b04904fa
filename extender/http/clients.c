#include "extender/http/clients.h"

#include <sys/socket.h>

#include "common/clock.h"
#include "common/hash.h"
#include "extender/http/rejections.h"

void clients_init(struct clients *clients, size_t count_max, size_t held_bytes_max)
{
	*clients = (struct clients){ .count_max = count_max, .held_bytes_max = held_bytes_max };
	pthread_mutex_init(&clients->lock, NULL);
	clock_condition_init(&clients->call_ended);
}

void clients_destroy(struct clients *clients)
{
	pthread_cond_destroy(&clients->call_ended);
	pthread_mutex_destroy(&clients->lock);
}

static void forget(struct clients *clients, struct client *client)
{
	DL_DELETE(clients->list, client);
	clients->count--;
	clients->held_bytes -= client->held_bytes;
	client->state = CLIENT_SHED;
	pthread_cond_broadcast(&clients->call_ended);
}

/* The connection's own thread wakes, and frees what it holds. */
static void shed(struct clients *clients, struct client *client, enum rejection why)
{
	shutdown(client->fd, SHUT_RDWR);
	forget(clients, client);
	rejection_note(why, "hung up on the client that had waited longest");
}

/*
 * The longest wait in the larger of two crowds: those between calls, and those in the middle of
 * one. So a flood of either kind displaces its own, and not the scheduler's connections of the
 * other.
 */
static struct client *least_missed(const struct clients *clients)
{
	struct crowd {
		size_t count;
		struct client *oldest;
	} idle = { 0 }, unfinished = { 0 };
	struct client *client;

	DL_FOREACH(clients->list, client) {
		struct crowd *crowd = client->state == CLIENT_IDLE ? &idle : &unfinished;

		if (client->state == CLIENT_HANDLING)
			continue;
		crowd->count++;
		if (crowd->oldest == NULL || client->since_ms < crowd->oldest->since_ms)
			crowd->oldest = client;
	}
	return idle.count > unfinished.count ? idle.oldest : unfinished.oldest;
}

/* Whoever has held the most for the longest. The scheduler's calls are small, or brief. */
static struct client *greediest(const struct clients *clients, int64_t now_ms)
{
	struct client *found = NULL;
	struct client *client;
	uint64_t most = 0;

	DL_FOREACH(clients->list, client) {
		uint64_t byte_ms = client->held_bytes * (uint64_t)(now_ms - client->since_ms + 1);

		if (client->state != CLIENT_HANDLING && byte_ms > most) {
			most = byte_ms;
			found = client;
		}
	}
	return found;
}

void clients_add(struct clients *clients, struct client *client, int fd)
{
	pthread_mutex_lock(&clients->lock);
	*client = (struct client){ .fd = fd, .state = CLIENT_NEW, .since_ms = clock_now_ms() };
	DL_APPEND(clients->list, client);
	if (++clients->count > clients->count_max)
		shed(clients, least_missed(clients), REJECTION_CONNECTIONS);
	pthread_mutex_unlock(&clients->lock);
}

void clients_remove(struct clients *clients, struct client *client)
{
	pthread_mutex_lock(&clients->lock);
	if (client->state != CLIENT_SHED)
		forget(clients, client);
	pthread_mutex_unlock(&clients->lock);
}

bool clients_update(struct clients *clients, struct client *client, enum client_state state,
		    size_t held_bytes)
{
	pthread_mutex_lock(&clients->lock);
	int64_t now_ms = clock_now_ms();

	if (client->state != CLIENT_SHED) {
		if (client->state != state)
			client->since_ms = now_ms;
		client->state = state;
		clients->held_bytes = clients->held_bytes - client->held_bytes + held_bytes;
		client->held_bytes = held_bytes;
		if (state == CLIENT_IDLE)
			pthread_cond_broadcast(&clients->call_ended);
	}
	while (clients->held_bytes > clients->held_bytes_max) {
		struct client *victim = greediest(clients, now_ms);

		if (victim == NULL)
			break;
		shed(clients, victim, REJECTION_MEMORY);
	}
	bool is_kept = client->state != CLIENT_SHED;

	pthread_mutex_unlock(&clients->lock);
	return is_kept;
}

static bool has_calls(const struct clients *clients)
{
	const struct client *client;

	DL_FOREACH(clients->list, client) {
		if (client->state == CLIENT_HANDLING || client->state == CLIENT_SENDING)
			return true;
	}
	return false;
}

void clients_wait_for_calls(struct clients *clients, int64_t deadline_ms)
{
	pthread_mutex_lock(&clients->lock);
	while (has_calls(clients) && clock_now_ms() < deadline_ms)
		clock_wait_until(&clients->call_ended, &clients->lock, deadline_ms);
	pthread_mutex_unlock(&clients->lock);
}
