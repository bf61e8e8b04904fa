/*
 * Keeps a client's credentials current. They are renewed on a thread of their own, ahead of time,
 * so a slow plugin holds up no call while the old ones still work.
 */
#ifndef KUBECLIENT_CREDENTIALS_H
#define KUBECLIENT_CREDENTIALS_H

#include <stdatomic.h>
#include <stdint.h>

#include "kubeclient/config.h"

/* The credentials of one moment. They never change: renewal makes another, if any differs. */
struct kube_identity {
	atomic_int references;
	char *secrets[KUBE_SECRET_COUNT];
};

struct kube_credentials;

/* Checks that the files can be read, but runs no plugin. The config must outlive the result. */
struct kube_credentials *kube_credentials_new(const struct kube_config *config, int cancel_fd,
					      struct error *err);
/* Make cancel_fd readable first, or this waits for a running plugin. */
void kube_credentials_free(struct kube_credentials *credentials);

/* A reference to release, or NULL. Waits only if what there is has expired or been rejected. */
struct kube_identity *kube_credentials_get(struct kube_credentials *credentials,
					   int64_t deadline_ms, struct error *err);
/* Says that the server would not have it, or that it no longer verifies the server. */
void kube_credentials_reject(struct kube_credentials *credentials,
			     const struct kube_identity *identity);
void kube_identity_release(struct kube_identity *identity);

#endif
