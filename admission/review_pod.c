#include "admission/claim.h"
#include "admission/edit.h"
#include "admission/patch.h"
#include "admission/subject.h"
#include "cluster/decode.h"
#include "common/text.h"
#include "scoring/ledger/feasible.h"
#include "scoring/waiting/quota_gate.h"

static void deny_for_misses(const struct delivery *delivery, struct verdict *verdict)
{
	struct buffer text = { 0 };

	delivery_explain_misses(delivery, &text);
	verdict_deny(verdict, STATUS_INVALID, "%s", buffer_text(&text));
	buffer_free(&text);
}

/* Whether a scheduler would allocate a DRA device for the pod's plain resource. */
static bool is_served_by_dra(const struct fleet *fleet, const struct pod *pod)
{
	for (size_t slot = 0; slot < fleet->slot_count; slot++) {
		const struct node *node = fleet->nodes[slot];

		if (node != NULL && node->inventory.device_pool != NULL &&
		    place_is_left_to_dra(fleet, pod, node))
			return true;
	}
	return false;
}

/* Under one lock, so that the next pod of a burst is chosen for with this one known. */
static void deliver(struct admitter *admitter, const struct review *review, struct subject *subject,
		    json_t *pod, bool is_counted, struct verdict *verdict)
{
	struct delivery delivery = { 0 };
	struct error err;

	if (admitter_enter(admitter, &err) < 0) {
		if (request_is_fraction(&subject->pod->request))
			verdict_deny(verdict, STATUS_NOT_READY, "%s", err.text);
		goto done;
	}
	subject_choose(admitter, review, subject, verdict, &delivery);
	if (delivery.prospect == PROSPECT_NONE) {
		deny_for_misses(&delivery, verdict);
		goto done;
	}
	if (delivery.prospect == PROSPECT_NO_NODE &&
	    is_served_by_dra(admitter->fleet, subject->pod))
		edit_scheduler(pod, DEFAULT_SCHEDULER);
	edit_deliver(pod, &subject->pod->request, &delivery, admitter->cap_image);
	delivery_apply(&delivery, &subject->pod->request, &subject->pod->constraints);
	if (quota_gate_is_needed(admitter->fleet, subject->pod))
		edit_gate(pod, GATE_QUOTA);
	if (is_counted) {
		admissions_add(&admitter->forecast.recent, subject->pod, review->now_ms);
		subject->pod = NULL;
	}
done:
	delivery_free(&delivery);
	admitter_leave(admitter);
}

bool review_edit_pod(struct admitter *admitter, const struct review *review, json_t *pod,
		     struct verdict *verdict)
{
	const char *scheduler = admitter->scheduler_name;
	const char *label = JSON_TEXT(pod, "metadata", "labels", LABEL_DELIVERY);
	bool names_us = is_profile_of(JSON_TEXT(pod, "spec", "schedulerName"), scheduler);
	struct subject subject;

	if (names_another_scheduler(admitter, pod))
		return false;
	edit_forget_placement(pod);

	bool is_allowed = subject_open(admitter, review, pod, &subject, verdict);
	const struct request *request = &subject.pod->request;
	/* The API server calls again if a later webhook changes the pod. */
	bool is_repeat = names_us && *label != '\0';

	if (is_allowed && subject.is_ours) {
		edit_scheduler(pod, scheduler);
		if (request->gpu_request_count > 0)
			deliver(admitter, review, &subject, pod,
				request_is_fraction(request) && !is_repeat && !review->is_dry_run,
				verdict);
		edit_name_claim(pod, scheduler);
	} else if (is_allowed && request->gpu_request_count > 0) {
		subject_advise(admitter, review, &subject, verdict);
	} else if (is_allowed && subject.is_default_schedulers && names_us &&
		   !text_equal(scheduler, DEFAULT_SCHEDULER)) {
		edit_scheduler(pod, DEFAULT_SCHEDULER);
		verdict_warn(verdict,
			     "the default scheduler will place this pod, as two schedulers "
			     "that allocate claims can give one device out twice");
	}
	subject_free(&subject);
	return is_allowed && subject.is_ours;
}

void review_pod(struct admitter *admitter, const struct review *review, struct verdict *verdict)
{
	json_t *pod = json_deep_copy(review->object);

	review_edit_pod(admitter, review, pod, verdict);
	verdict->patch = patch_between(review->object, pod);
	json_decref(pod);
}
