/* Who is hung up on when a listener runs out of connections or memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/socket.h>
#include <unistd.h>

#include "extender/http/clients.h"

#define COUNT_MAX 5
#define HELD_BYTES_MAX 1000000

struct peer {
	struct client client;
	int fds[2]; /* the listener's end, and the peer's */
};

static struct clients clients;
static struct peer peers[32];
static size_t peer_count;

static struct peer *arrive(enum client_state state, size_t held_bytes)
{
	struct peer *peer = &peers[peer_count++];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, peer->fds), 0);
	clients_add(&clients, &peer->client, peer->fds[0]);
	clients_update(&clients, &peer->client, state, held_bytes);
	return peer;
}

static bool is_hung_up_on(const struct peer *peer)
{
	char byte;

	return recv(peer->fds[1], &byte, 1, MSG_DONTWAIT) == 0;
}

static int set_up(void **state)
{
	(void)state;
	clients_init(&clients, COUNT_MAX, HELD_BYTES_MAX);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	while (peer_count > 0) {
		struct peer *peer = &peers[--peer_count];

		clients_remove(&clients, &peer->client);
		close(peer->fds[0]);
		close(peer->fds[1]);
	}
	clients_destroy(&clients);
	return clients.count == 0 && clients.held_bytes == 0 ? 0 : -1;
}

static void check_flood(enum client_state of_scheduler, enum client_state of_flood)
{
	struct peer *scheduler = arrive(of_scheduler, 0);
	struct peer *first = arrive(of_flood, 0);
	struct peer *last = first;

	for (int i = 0; i < 3 * COUNT_MAX; i++)
		last = arrive(of_flood, 0);
	assert_false(is_hung_up_on(scheduler));
	assert_true(is_hung_up_on(first));
	assert_false(is_hung_up_on(last));
	assert_int_equal(clients.count, COUNT_MAX);
}

static void silent_clients_do_not_displace_one_kept_alive(void **state)
{
	(void)state;
	check_flood(CLIENT_IDLE, CLIENT_NEW);
}

static void idle_clients_do_not_displace_one_that_is_sending_its_call(void **state)
{
	(void)state;
	check_flood(CLIENT_RECEIVING, CLIENT_IDLE);
}

static void calls_being_handled_outrank_a_newcomer(void **state)
{
	(void)state;
	for (int i = 0; i < COUNT_MAX; i++)
		arrive(CLIENT_HANDLING, HELD_BYTES_MAX);
	struct peer *newcomer = arrive(CLIENT_NEW, 0);

	assert_true(is_hung_up_on(newcomer));
	assert_false(clients_update(&clients, &newcomer->client, CLIENT_HANDLING, 0));
	for (int i = 0; i < COUNT_MAX; i++)
		assert_false(is_hung_up_on(&peers[i]));
}

static void memory_is_taken_from_an_unread_reply_and_not_from_a_small_call(void **state)
{
	struct peer *small = arrive(CLIENT_RECEIVING, 1);
	struct peer *stalled = arrive(CLIENT_SENDING, HELD_BYTES_MAX - 1);

	(void)state;
	assert_false(is_hung_up_on(stalled));
	assert_true(clients_update(&clients, &small->client, CLIENT_RECEIVING, 2));
	assert_true(is_hung_up_on(stalled));
	assert_int_equal(clients.held_bytes, 2);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(silent_clients_do_not_displace_one_kept_alive),
		TEST(idle_clients_do_not_displace_one_that_is_sending_its_call),
		TEST(calls_being_handled_outrank_a_newcomer),
		TEST(memory_is_taken_from_an_unread_reply_and_not_from_a_small_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
