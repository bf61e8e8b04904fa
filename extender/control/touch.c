#include "extender/control/touch.h"

#include <stdatomic.h>
#include <string.h>

#include "cluster/decode.h"
#include "common/clock.h"
#include "common/log.h"
#include "extender/control/claim_calls.h"
#include "scoring/requests/annotations.h"

#define CONDITION_TOUCHED "slicefit.io/Touched"
#define THREAD_COUNT 8
/* So many failures in a row are an outage, and the Lease is worth reading again. */
#define FAILURES_IN_A_ROW_MAX (2 * THREAD_COUNT)

struct pass {
	struct touch_list *list;
	struct kube *kube;
	bool has_dra;
	atomic_size_t next;
	atomic_int failures_in_a_row;
};

struct kube_reply touch_pod(struct kube *kube, const struct kube_pod *pod)
{
	struct kube_reply reply =
		kube_annotate_pod(kube, pod, ANNOTATION_RETRY, clock_timestamp().text);

	if (reply.outcome == KUBE_OK || reply.status == 404)
		return reply;
	log_warn("cannot touch a pod", "namespace", pod->namespace, "pod", pod->name, "error",
		 reply.error.text);
	/* A webhook on pods may be down. Few are also on their status, which schedulers write. */
	/* Its own times are kept only to the second, which might change nothing. */
	return kube_set_pod_condition(kube, pod, CONDITION_TOUCHED, true, clock_timestamp().text);
}

static void add_pod(void *context, json_t *object)
{
	struct touch_list *list = context;
	struct pod *pod = decode_pod(object);

	/* No other pod's Binding can take a GPU. Holders are touched to void their deletion. */
	if (request_wants_gpu(&pod->request) && !pod->is_terminating && !pod->is_gated &&
	    !pod->has_quota_gate)
		pod_ref_set(ARRAY_PUSH(list->refs, list->count), pod);
	pod_free(pod);
}

static int list_pods(struct touch_list *list, struct kube *kube, const struct config *config,
		     struct error *err)
{
	char *unbound = xasprintf("spec.nodeName=,spec.schedulerName=%s", config->scheduler_name);
	char *unbound_dra = xasprintf("%s" DRA_PROFILE_SUFFIX, unbound);
	char *in_namespace = xasprintf("metadata.namespace=%s", config->holder_namespace);
	const struct kube_collection collections[] = {
		{ "/api/v1/pods", unbound, NULL },
		{ "/api/v1/pods", in_namespace, LABEL_HOLDER "=true" },
		{ "/api/v1/pods", unbound_dra, NULL },
	};
	int rc = 0;

	touch_list_free(list);
	for (size_t i = 0; rc == 0 && i < COUNT_OF(collections) - !config->has_dra; i++)
		rc = kube_list(kube, &collections[i], add_pod, list, err);
	list->is_listed = rc == 0;
	free(unbound);
	free(unbound_dra);
	free(in_namespace);
	return rc;
}

/* A pod that is gone, or that admission will never let anybody change, must not stop all others. */
static bool is_final(const struct kube_reply *reply)
{
	if (reply->status == 403) /* unless these are RBAC's words */
		return strstr(reply->error.text, "cannot patch resource") == NULL;
	return reply->outcome == KUBE_OK || reply->status == 400 || reply->status == 404 ||
	       reply->status == 413 || reply->status == 422;
}

static void *touch_some(void *context)
{
	struct pass *pass = context;
	size_t i;

	while (pass->failures_in_a_row < FAILURES_IN_A_ROW_MAX &&
	       (i = pass->next++) < pass->list->count) {
		const struct pod_ref *ref = &pass->list->refs[i];
		struct kube_reply reply = touch_pod(pass->kube, &ref->pod);

		if (reply.outcome == KUBE_OK && *ref->claim_name != '\0' && pass->has_dra) {
			kube_reply_free(&reply);
			reply = claim_touch(pass->kube, &ref->pod, ref->claim_name);
		}
		if (is_final(&reply)) {
			pod_ref_free(&pass->list->refs[i]);
			pass->failures_in_a_row = 0;
		} else {
			pass->failures_in_a_row++;
		}
		kube_reply_free(&reply);
	}
	return NULL;
}

int touch_unbound_pods(struct touch_list *list, struct kube *kube, const struct config *config,
		       struct error *err)
{
	struct pass pass = { .list = list, .kube = kube, .has_dra = config->has_dra };
	pthread_t threads[THREAD_COUNT];
	size_t started = 0;
	size_t left = 0;

	if (!list->is_listed && list_pods(list, kube, config, err) < 0)
		return -1;
	while (started + 1 < MIN(THREAD_COUNT, list->count) &&
	       pthread_create(&threads[started], NULL, touch_some, &pass) == 0)
		started++;
	touch_some(&pass);
	while (started > 0)
		pthread_join(threads[--started], NULL);
	for (size_t i = 0; i < list->count; i++) {
		if (list->refs[i].label != NULL)
			list->refs[left++] = list->refs[i];
	}
	list->count = left;
	return left > 0 ? error_set(err, "pod %s could not be touched", list->refs[0].label) : 0;
}

void touch_list_free(struct touch_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		pod_ref_free(&list->refs[i]);
	free(list->refs);
	*list = (struct touch_list){ 0 };
}
