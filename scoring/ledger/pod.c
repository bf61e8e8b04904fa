#include "scoring/ledger/pod.h"

#include "common/text.h"

struct pod *pod_new_holder(const char *namespace, const char *name, const char *node_name)
{
	struct gpu_request card = { .resource = RESOURCE_GPU, .units = 1 };
	struct pod holder = {
		.uid = xstrdup(name),
		.name = xstrdup(name),
		.resource_version = xstrdup(""),
		.scheduler_name = xstrdup(""),
		.node_name = xstrdup(node_name),
		.priority = INT32_MAX,
		.request = { .host = { HOLDER_CPU_MILLI, HOLDER_MEMORY_MIB },
			     .gpu_requests = xmemdup(&card, sizeof(card)),
			     .gpu_request_count = 1 },
		.holder = xmemdup(&(struct holder){ .is_planned = true }, sizeof(struct holder)),
	};

	TEXT_SET(holder.request.namespace, namespace);
	return xmemdup(&holder, sizeof(holder));
}

bool pod_is_charged(const struct pod *pod)
{
	return pod->state == POD_BINDING || pod->state == POD_BOUND;
}

bool pod_keeps_card(const struct pod *pod)
{
	/* KAI's namespace can be configured, so the name counts too. */
	return pod->holder != NULL ||
	       text_equal(pod->request.namespace, "kai-resource-reservation") ||
	       (pod->workload == NULL && pod->node_name != NULL && pod->name != NULL &&
		text_after(pod->name, "gpu-reservation-") != NULL);
}

bool pod_is_pending(const struct pod *pod)
{
	return !pod_is_charged(pod) && !pod->is_gated && !pod->is_terminating &&
	       !pod->is_placeholder;
}

bool pod_is_waiting(const struct pod *pod)
{
	return pod_is_pending(pod) && !pod->has_quota_gate;
}

bool pod_is_listed(const struct pod *pod)
{
	return pod->history.seen_revision != pod->history.arrival;
}

bool pod_is_leaving(const struct pod *pod)
{
	return pod->is_terminating || pod->history.is_evicted;
}

bool pod_steers(const struct pod *pod, const struct pod *viewer)
{
	if (pod == viewer)
		return false;
	if (pod_is_charged(pod))
		return true;
	if (pod->priority == viewer->priority)
		return !pod->history.reservation->owner->yields_to_equals &&
		       !text_equal(pod->uid, viewer->uid);
	return pod->priority > viewer->priority;
}

bool pod_is_heeded(const struct pod *pod, const struct pod *viewer, enum heed heed)
{
	bool counts = pod_is_charged(pod) || heed == HEED_ALL ||
		      (heed == HEED_LASTING && !pod->history.reservation->owner->is_hint);

	return counts && pod_steers(pod, viewer);
}

int pod_compare_urgency(const void *a, const void *b)
{
	const struct pod *first = *(const struct pod *const *)a;
	const struct pod *second = *(const struct pod *const *)b;

	if (first->priority != second->priority)
		return first->priority > second->priority ? -1 : 1;
	return (first->history.arrival > second->history.arrival) -
	       (first->history.arrival < second->history.arrival);
}

void pod_leave_reservation(struct pod *pod)
{
	struct reservation *reservation = pod->history.reservation;

	if (reservation != NULL && --reservation->member_count == 0)
		free(reservation);
	pod->history.reservation = NULL;
}

struct pod *pod_retain(struct pod *pod)
{
	pod->extra_owners++;
	return pod;
}

void pod_free(struct pod *pod)
{
	if (pod == NULL || pod->extra_owners-- > 0)
		return;
	free(pod->uid);
	free(pod->name);
	free(pod->resource_version);
	free(pod->scheduler_name);
	free(pod->node_name);
	free(pod->nominated_node);
	free(pod->workload);
	mobility_free(&pod->mobility);
	labels_free(&pod->labels);
	request_free(&pod->request);
	constraints_free(&pod->constraints);
	free(pod->unread);
	free(pod->claim_name);
	for (size_t i = 0; i < pod->own_claim_count; i++)
		free(pod->own_claim_names[i]);
	free(pod->own_claim_names);
	grant_free(&pod->grant);
	free(pod->holder);
	free(pod);
}
