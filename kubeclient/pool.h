/*
 * Kept-alive connections to the API server, one for each call in flight. They speak HTTP/1.1, so
 * that one which stalls takes no other call with it.
 */
#ifndef KUBECLIENT_POOL_H
#define KUBECLIENT_POOL_H

#include <curl/curl.h>

#include "kubeclient/credentials.h"

struct kube_pool;

struct kube_connection {
	CURL *easy;   /* set up with all but the request itself */
	CURLM *multi; /* holds the socket, and lets a transfer be interrupted */
	struct kube_identity *identity;
	const char *base_url;
	const char *host_header; /* NULL if the URL's host is right */
	int64_t idle_since_ms;
	struct kube_connection *next;
};

/* NULL if the server's URL is bad. The config must outlive the pool. */
struct kube_pool *kube_pool_new(const struct kube_config *config, struct error *err);
void kube_pool_free(struct kube_pool *pool);

/* Takes over the reference to the identity. The connection is one thread's until given back. */
struct kube_connection *kube_pool_take(struct kube_pool *pool, struct kube_identity *identity);
void kube_pool_give(struct kube_pool *pool, struct kube_connection *connection);
/* Closes the idle connections. */
void kube_pool_drain(struct kube_pool *pool);

#endif
