#include "extender/control/notices.h"

#include "common/log.h"
#include "extender/control/control.h"
#include "extender/control/jobs.h"
#include "scoring/ledger/place.h"

static int64_t largest_gap_mib(struct controller *self, const struct pod *pod,
			       const struct refusal *refusal)
{
	const struct fleet *fleet = self->fleet;
	size_t count;
	uint32_t *slots = refusal_offered(refusal, fleet, &count);
	uint8_t *verdicts = xcalloc(count, sizeof(uint8_t));
	int64_t largest_mib = 0;

	rank_judge(self->state->ranker, pod, slots, count, verdicts);
	for (size_t i = 0; i < count; i++) {
		struct node *node = fleet->nodes[slots[i]];

		if (verdicts[i] != REASON_MEMORY_TAKEN)
			continue;

		int64_t gap_mib = fit_largest_gap_mib(node, node_usage_for(node, pod, HEED_ALL),
						      &pod->request);

		largest_mib = MAX(largest_mib, gap_mib);
	}
	free(verdicts);
	free(slots);
	return largest_mib;
}

static void explain(struct controller *self, const struct pod *pod, enum reason reason,
		    int64_t ahead_mib)
{
	const struct state *state = self->state;
	enum reason *announced = controller_note(self, pod);
	const struct refusal *refusal = backlog_find(&state->backlog, pod->uid);
	const char *namespace = pod->request.namespace;
	struct buffer message = { 0 };

	if (reason == *announced)
		return;
	*announced = reason;
	buffer_add(&message,
		   reason == REASON_BAD_REQUEST ? pod->request.fault : reasons[reason].text);
	if (reason == REASON_MEMORY_TAKEN) {
		buffer_printf(&message, ": the largest gap is %s",
			      size_format(largest_gap_mib(self, pod, refusal)).text);
		jobs_add_event(self, pod, "GPUMemoryTaken", buffer_text(&message));
	} else if (reason == REASON_QUOTA) {
		int64_t quota_mib = policy_namespace(state->policy, namespace)->quota_mib;
		int64_t used_mib = MAX(quota_mib - place_quota_left_mib(state->fleet, pod),
				       fleet_charged_mib(state->fleet, namespace));

		buffer_printf(&message, ": %s uses %s of %s", namespace, size_format(used_mib).text,
			      size_format(quota_mib).text);
		if (ahead_mib > 0)
			buffer_printf(&message, ", and pods ahead of this one wait for %s",
				      size_format(ahead_mib).text);
		jobs_add_event(self, pod, "GPUQuotaExceeded", buffer_text(&message));
	}
	log_info("refused", "namespace", namespace, "pod", pod->name, "reason",
		 reasons[reason].name, "detail", buffer_text(&message));
	buffer_free(&message);
}

static void explain_refusal(struct controller *self, struct pod *pod)
{
	explain(self, pod, backlog_find(&self->state->backlog, pod->uid)->nearest, 0);
}

void notices_tell_of_quota(struct control *control, const struct pod *pod, int64_t ahead_mib)
{
	explain(control_enter(control, &notices_controller), pod, REASON_QUOTA, ahead_mib);
}

/* A pod whose resource no node exposes never reaches an extender, whichever scheduler it has. */
static void find_missing_resources(struct controller *self)
{
	struct state *state = self->state;
	uint64_t *seen_revision = self->own;
	struct pod *pod;

	if (*seen_revision == state->fleet->revision)
		return;
	*seen_revision = state->fleet->revision;
	DL_FOREACH(state->fleet->waiting, pod) {
		if (pod->request.gpu_request_count == 0 || !pod_is_waiting(pod))
			continue;
		exposed_update(&state->exposed, state->fleet);

		const char *resource = exposed_lacks(&state->exposed, &pod->request);
		enum reason *announced = resource != NULL ? controller_note(self, pod) : NULL;
		struct buffer message = { 0 };

		if (announced == NULL || *announced == REASON_NO_RESOURCE)
			continue;
		*announced = REASON_NO_RESOURCE;
		exposed_explain(&state->exposed, resource, &message);
		jobs_add_event(self, pod, "GPUResourceMissing", buffer_text(&message));
		buffer_free(&message);
	}
}

const struct controller_type notices_controller = {
	.own_size = sizeof(uint64_t),     /* the fleet's revision at the last look */
	.note_size = sizeof(enum reason), /* of the pod's last Event */
	.period_ms = 1000,
	.tend = find_missing_resources,
	.on = { [POD_EVENT_REFUSED] = explain_refusal },
};
