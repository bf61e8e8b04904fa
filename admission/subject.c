#include "admission/subject.h"

#include "admission/claim.h"
#include "admission/edit.h"
#include "admission/templates.h"
#include "admission/translate.h"
#include "cluster/decode.h"
#include "cluster/decode_constraints.h"
#include "common/text.h"
#include "scoring/repack/hindrance.h"
#include "scoring/requests/operator_keys.h"

/* They are matched against every node with the lock held. */
#define CONSTRAINT_RULES_MAX 512
#define CONSTRAINT_VALUES_MAX 10000

void subject_read(const json_t *pod, const char *namespace, struct subject *out)
{
	struct pod_spec spec;

	decode_pod_spec(pod, &spec);
	if (*namespace != '\0')
		spec.namespace = namespace;
	/* Whatever node it names, it is new, so its annotations get no allowances. */
	spec.is_bound = false;
	*out = (struct subject){ .object = pod, .pod = xcalloc(1, sizeof(struct pod)) };
	request_read(&spec, &out->pod->request);
	decode_constraints(pod, &out->pod->constraints);
	decode_labels(pod, &out->pod->labels);
	decode_ownership(pod, out->pod);
	pod_spec_free(&spec);
}

bool subject_open(struct admitter *admitter, const struct review *review, json_t *pod,
		  struct subject *out, struct verdict *verdict)
{
	bool is_from_hami = !admitter->ignores_hami && is_written_for_hami(pod);
	struct error err;

	translate_gpu_memory(pod, verdict);
	if (is_from_hami) {
		if (admitter_enter(admitter, &err) < 0)
			verdict_deny(verdict, STATUS_NOT_READY, "%s", err.text);
		else
			translate_hami(pod, review->namespace, admitter->fleet, verdict);
		admitter_leave(admitter);
	}
	subject_read(pod, review->namespace, out);
	out->is_from_hami = is_from_hami;
	out->is_default_schedulers = json_array_size(JSON_AT(pod, "spec", "resourceClaims")) > 0 &&
				     !request_wants_gpu(&out->pod->request);
	out->is_ours =
		!out->is_default_schedulers && *JSON_TEXT(pod, "spec", "nodeName") == '\0' &&
		(out->pod->request.is_annotated || review->is_opted_in ||
		 is_profile_of(JSON_TEXT(pod, "spec", "schedulerName"), admitter->scheduler_name));
	return verdict->denial == NULL && subject_check(out, verdict);
}

void subject_free(struct subject *subject)
{
	pod_free(subject->pod);
	subject->pod = NULL;
}

bool names_another_scheduler(const struct admitter *admitter, const json_t *pod)
{
	const char *name = JSON_TEXT(pod, "spec", "schedulerName");

	return *name != '\0' && !text_equal(name, DEFAULT_SCHEDULER) &&
	       !is_profile_of(name, admitter->scheduler_name);
}

bool subject_check(const struct subject *subject, struct verdict *verdict)
{
	const struct request *request = &subject->pod->request;
	bool names_node = *JSON_TEXT(subject->object, "spec", "nodeName") != '\0';
	struct constraints_size size = constraints_measure(&subject->pod->constraints);

	if (request->fault != NULL)
		verdict_deny(verdict, STATUS_INVALID, "%s", request->fault);
	else if (request->gpu_request_count > 0 &&
		 (size.rules > CONSTRAINT_RULES_MAX || size.values > CONSTRAINT_VALUES_MAX))
		verdict_deny(verdict, STATUS_INVALID,
			     "a GPU pod may have %d selectors, affinity rules and tolerations, "
			     "with %d values; label the nodes instead of listing them",
			     CONSTRAINT_RULES_MAX, CONSTRAINT_VALUES_MAX);
	else if (names_node && request_is_fraction(request))
		verdict_deny(verdict, STATUS_INVALID,
			     "a pod with spec.nodeName skips the scheduler, so nothing would give "
			     "it a GPU; remove that field, or select the node by its "
			     "kubernetes.io/hostname label");
	else if (names_node && request->is_annotated)
		verdict_warn(verdict, "a pod with spec.nodeName skips the scheduler, so nothing "
				      "checks that the node has what its annotations ask for");
	else if (request_is_fraction(request) && !subject->is_from_hami &&
		 text_equal(request->gpu_requests->container, CONTAINER_KSERVE) &&
		 JSON_AT(subject->object, "metadata", "labels", LABEL_DELIVERY) == NULL)
		verdict_warn(verdict,
			     "KServe picks a CPU image for a predictor that requests no GPU "
			     "resource; request one in the InferenceService, or name a GPU image");
	return verdict->denial == NULL;
}

static void warn_of_prospect(struct admitter *admitter, const struct request *request,
			     const struct delivery *delivery, struct verdict *verdict)
{
	struct buffer text = { 0 };

	exposed_update(&admitter->exposed, admitter->fleet);

	/* Only a resource is read from this, so a pod that names a profile can stand as one GPU
	 * request.
	 */
	struct gpu_request named = { 0 };
	struct request by_profile = { .gpu_requests = &named, .gpu_request_count = 1 };

	TEXT_SET(named.resource, delivery->resource);

	const char *lacking = exposed_lacks(&admitter->exposed,
					    request_is_fraction(request) ? &by_profile : request);

	if (delivery->needs_recut)
		buffer_printf(&text, "a node must first be re-cut to give %s", delivery->resource);
	else if (lacking != NULL)
		exposed_explain(&admitter->exposed, lacking, &text);
	else if (delivery->prospect == PROSPECT_NO_NODE)
		delivery_explain_misses(delivery, &text);
	else if (delivery->prospect == PROSPECT_AWAY)
		buffer_add(&text, "every node with such a GPU is cordoned, not ready, or too small "
				  "for the pod's CPU or main memory");
	if (text.length > 0)
		verdict_warn(verdict, "the pod will wait: %s", buffer_text(&text));
	buffer_free(&text);
}

/* The operator's mode is called time-slicing too, but its author expects the memory enforced. */
static bool keeps_fraction(const struct subject *subject)
{
	const struct request *request = &subject->pod->request;
	char *mode_key = operator_key_name(request->gpu_requests->container, OPERATOR_MODE);
	bool names_mode = JSON_AT(subject->object, "metadata", "annotations", mode_key) != NULL;

	free(mode_key);
	return names_mode || request->is_capped ||
	       text_equal(JSON_TEXT(subject->object, "metadata", "labels", LABEL_DELIVERY),
			  offer_kinds[OFFER_FRACTION].name);
}

struct applicant subject_applicant(const struct subject *subject)
{
	return (struct applicant){ &subject->pod->request, &subject->pod->constraints,
				   &subject->pod->labels, keeps_fraction(subject),
				   .refuses_claim = !pod_takes_claim(subject->object) };
}

static void warn_of_delivery(const struct fleet *fleet, const struct subject *subject,
			     const struct delivery *delivery, struct verdict *verdict)
{
	const struct request *request = &subject->pod->request;
	struct buffer text = { 0 };
	bool has_limit = false;

	if (delivery->near_miss.room_mib > 0) {
		delivery_explain_near_miss(
			delivery, ask_need(fleet_ask(fleet, request), request->gpu_requests),
			&text);
		verdict_warn(verdict, "%s", buffer_text(&text));
	}
	buffer_free(&text);
	if (request->terms.count > 1 && delivery->may_be_slices)
		verdict_warn(verdict,
			     "slicefit.io/count may be met by MIG slices, which cannot work "
			     "together on one job; for whole cards, add slicefit.io/modes: whole");
	for (size_t i = 0; i < request->gpu_request_count; i++)
		has_limit |= need_is_declared(request->gpu_requests[i].limit) &&
			     !need_equal(request->gpu_requests[i].limit,
					 request->gpu_requests[i].memory);
	if (has_limit && (delivery->kind != NULL || delivery->resource[0] != '\0') &&
	    delivery->kind != &offer_kinds[OFFER_FRACTION])
		verdict_warn(verdict,
			     "slicefit.io/memory-limit applies only to an enforced fraction, and "
			     "this pod gets %s; ask for all that it needs in slicefit.io/memory",
			     delivery->resource[0] != '\0' ? delivery->resource
							   : delivery->kind->description);
}

void subject_choose(struct admitter *admitter, const struct review *review,
		    const struct subject *subject, struct verdict *verdict, struct delivery *out)
{
	struct applicant applicant = subject_applicant(subject);

	admissions_expire(&admitter->forecast.recent, review->now_ms);
	applicant.may_be_made_again = hindrance_in_spec(subject->pod, false) == HINDRANCE_NONE;
	applicant.kept = kept_places_offer(&admitter->forecast.kept, admitter->fleet, subject->pod,
					   review->now_ms);
	if (review->supposed.offer != NULL)
		delivery_suppose(admitter->fleet, applicant, review->supposed.node,
				 review->supposed.offer, out);
	else
		delivery_choose(admitter->fleet, &admitter->forecast, applicant, out);
	warn_of_prospect(admitter, &subject->pod->request, out, verdict);
	warn_of_delivery(admitter->fleet, subject, out, verdict);
}

static bool is_advertised(const struct fleet *fleet, const char *resource)
{
	for (size_t slot = 0; slot < fleet->slot_count; slot++) {
		const struct node *node = fleet->nodes[slot];

		for (size_t i = 0; node != NULL && i < node->facts.resource_count; i++) {
			if (node->facts.resources[i].allocatable > 0 &&
			    text_equal(node->facts.resources[i].name, resource))
				return true;
		}
	}
	return false;
}

/* Another scheduler heeds no pool, quota or label, so only a missing resource is sure to stop it.
 */
static void warn_of_missing_resource(struct admitter *admitter, const struct request *request,
				     struct verdict *verdict)
{
	struct buffer text = { 0 };

	exposed_update(&admitter->exposed, admitter->fleet);

	const char *lacking = exposed_lacks(&admitter->exposed, request);

	if (lacking != NULL && !is_advertised(admitter->fleet, lacking)) {
		exposed_explain(&admitter->exposed, lacking, &text);
		verdict_warn(verdict, "the pod will wait: %s", buffer_text(&text));
	}
	buffer_free(&text);
}

void subject_advise(struct admitter *admitter, const struct review *review,
		    const struct subject *subject, struct verdict *verdict)
{
	struct delivery delivery = { 0 };
	struct buffer text = { 0 };
	struct error ignored;
	bool is_known = admitter_enter(admitter, &ignored) == 0;

	if (is_known && subject->is_ours)
		subject_choose(admitter, review, subject, verdict, &delivery);
	else if (is_known && *JSON_TEXT(subject->object, "spec", "nodeName") == '\0')
		warn_of_missing_resource(admitter, &subject->pod->request, verdict);
	if (delivery.prospect == PROSPECT_NONE) {
		delivery_explain_misses(&delivery, &text);
		verdict_warn(verdict, "its pods will be denied: %s", buffer_text(&text));
	}
	delivery_free(&delivery);
	admitter_leave(admitter);
	buffer_free(&text);
}
