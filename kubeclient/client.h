/* A Kubernetes API client. Any number of threads may share one. It knows nothing of GPUs. */
#ifndef KUBECLIENT_CLIENT_H
#define KUBECLIENT_CLIENT_H

#include <stdint.h>

#include "common/json.h"

struct kube;

enum kube_outcome {
	KUBE_OK,
	KUBE_FAILED,  /* it certainly had no effect: never sent, or refused with a 4xx */
	KUBE_UNCLEAR, /* it may have had its effect, or may yet */
};

/* After retries, the status is the last attempt's: a write can be KUBE_UNCLEAR with a 409. */
struct kube_reply {
	enum kube_outcome outcome;
	long status;        /* 0 if there was no answer */
	json_t *body;       /* NULL unless the outcome is KUBE_OK */
	struct error error; /* why not, with the server's own message */
};

/*
 * Finds credentials as kubectl does: the named file, else $KUBECONFIG, else ~/.kube/config, else
 * the pod's service account. Contacts nobody. Call it before starting threads. From then on,
 * SIGPIPE is ignored.
 */
int kube_open(const char *kubeconfig_path, struct kube **out, struct error *err);
/* The same, as with kubectl's --context. NULL or "" is the current context. */
int kube_open_context(const char *kubeconfig_path, const char *context, struct kube **out,
		      struct error *err);
/* The current context's namespace, or the service account's, or "default". */
const char *kube_namespace(const struct kube *kube);
/* Makes calls in flight, and all later ones, end at once. */
void kube_cancel(struct kube *kube);
void kube_close(struct kube *kube);

void kube_reply_free(struct kube_reply *reply);
/* Frees the reply, and fails with "cannot WHAT: WHY" unless it is KUBE_OK. */
int kube_reply_check(struct kube_reply reply, const char *what, struct error *err);

#endif
