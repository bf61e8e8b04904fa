/* What an explanation says of the pod as a whole. */
#include <inttypes.h>

#include "cluster/decode.h"
#include "commands/document.h"
#include "commands/explain/explain.h"
#include "common/text.h"
#include "scoring/waiting/exposed.h"

#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"

static void add_blocker(json_t *blockers, const char *name, json_t *text)
{
	json_array_append_new(blockers, json_pack("{ss so?}", "name", name, "text", text));
}

static void add_missing_resource(const struct trial *trial, json_t *blockers)
{
	struct exposed exposed = { 0 };
	struct buffer text = { 0 };

	exposed_update(&exposed, trial->snapshot->admitter->fleet);

	const char *resource = exposed_lacks(&exposed, &trial->pod->request);

	if (resource != NULL && trial_growing_pool(trial) == NULL) {
		exposed_explain(&exposed, resource, &text);
		add_blocker(blockers, "missing-resource", json_string(buffer_text(&text)));
	}
	buffer_free(&text);
	exposed_free(&exposed);
}

json_t *explain_blockers(const struct trial *trial)
{
	const char *gate = decode_other_gate(trial->object);
	json_t *blockers = json_array();

	if (trial->pod->request.fault != NULL)
		add_blocker(blockers, "bad-request", json_string(trial->pod->request.fault));
	else if (trial->admission.denial != NULL)
		add_blocker(blockers, "denied",
			    json_sprintf("the webhook would deny it: %s", trial->admission.denial));
	if (gate != NULL)
		add_blocker(
			blockers, "gated",
			json_sprintf("no scheduler looks at it until the gate %s is lifted", gate));
	if (!trial_has_scheduler(trial))
		add_blocker(blockers, "no-scheduler",
			    json_sprintf("nothing serves its schedulerName, %s: no pod or Lease "
					 "shows a scheduler of that name at work",
					 scheduler_of(trial->object)));
	if (trial->pod->has_own_claims)
		add_blocker(blockers, "not-judged",
			    json_string("it has ResourceClaims of its own, and only the scheduler "
					"can tell whether they will be allocated"));
	if (trial->admission.denial == NULL)
		add_missing_resource(trial, blockers);
	return blockers;
}

static bool has_member_within(const json_t *list, const char *member)
{
	const json_t *item;
	size_t i;

	json_array_foreach(list, i, item) {
		if (JSON_AT(item, member) != NULL)
			return true;
	}
	return false;
}

static bool has_host_port(const json_t *spec)
{
	const json_t *container;
	size_t i;

	json_array_foreach(JSON_AT(spec, "containers"), i, container) {
		if (has_member_within(JSON_AT(container, "ports"), "hostPort"))
			return true;
	}
	return false;
}

static void note_unchecked(const json_t *spec, json_t *notes)
{
	const json_t *volumes = JSON_AT(spec, "volumes");
	const struct {
		const char *name;
		bool is_there;
	} constraints[] = {
		{ "preferred pod affinity",
		  JSON_AT(spec, "affinity", "podAffinity", PREFERRED) != NULL ||
			  JSON_AT(spec, "affinity", "podAntiAffinity", PREFERRED) != NULL },
		{ "preferred node affinity",
		  JSON_AT(spec, "affinity", "nodeAffinity", PREFERRED) != NULL },
		{ "topology spread", JSON_AT(spec, "topologySpreadConstraints") != NULL },
		{ "volume claims", has_member_within(volumes, "persistentVolumeClaim") ||
					   has_member_within(volumes, "ephemeral") },
		{ "host ports", has_host_port(spec) },
	};
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT_OF(constraints); i++) {
		if (constraints[i].is_there)
			buffer_printf(&text, "%s%s", text.length > 0 ? ", " : "",
				      constraints[i].name);
	}
	if (text.length > 0)
		json_array_append_new(
			notes,
			json_sprintf("The scheduler also weighs its %s, which this does not.",
				     buffer_text(&text)));
	buffer_free(&text);
}

static void note_scheduler(const struct trial *trial, const struct question *question,
			   json_t *notes)
{
	const char *name = scheduler_of(trial->object);

	if (trial->pod->node_name != NULL || trial_is_blocked(trial))
		return;
	if (question->path == ADMISSION_PAST && trial->pod->has_quota_gate)
		json_array_append_new(notes,
				      json_string("It has the scheduling gate " GATE_QUOTA
						  ", which slicefit lifts once its quota has room "
						  "for it and for the pods ahead of it."));
	else if (question->path == ADMISSION_PAST && scheduling_of(question->pod) == NULL)
		json_array_append_new(notes,
				      json_sprintf("No scheduler has looked at it yet. If that "
						   "lasts, %s is not running.",
						   name));
	if (!is_profile_of(name, trial->snapshot->admitter->scheduler_name) &&
	    request_wants_gpu(&trial->pod->request))
		json_array_append_new(
			notes,
			json_sprintf("Its scheduler is %s. Unless that calls slicefit, it only "
				     "counts GPU resources, and picks a node by its own rules.",
				     name));
}

static void note_dra(const struct trial *trial, json_t *notes)
{
	const struct fleet *fleet = trial->snapshot->admitter->fleet;

	for (size_t slot = 0; trial->pod->request.gpu_request_count > 0 && slot < fleet->slot_count;
	     slot++) {
		const struct node *node = fleet->nodes[slot];

		if (node == NULL || !place_is_left_to_dra(fleet, trial->pod, node))
			continue;
		json_array_append_new(notes,
				      json_sprintf("%s has GPUs but no GPU resource. A DRA driver "
						   "may serve the pod there.",
						   node->facts.name));
		return;
	}
}

static void note_workload(const struct question *question, json_t *notes)
{
	const char *kind = JSON_TEXT(question->workload, "kind");

	if (question->replicas > 1)
		json_array_append_new(notes,
				      json_sprintf("The verdicts are about one pod, of the %" PRId64
						   " that the %s runs.",
						   question->replicas, kind));
	if (question->misplaced_key != NULL)
		json_array_append_new(notes, json_sprintf("%s is on the %s, where it does nothing; "
							  "move it to the pod template.",
							  question->misplaced_key, kind));
}

json_t *explain_notes(const struct trial *trial, const struct question *question)
{
	json_t *notes = json_array();
	const json_t *warning;
	size_t i;

	json_array_foreach(trial->admission.warnings, i, warning)
		json_array_append_new(notes,
				      json_sprintf("The webhook would warn: %s.",
						   text_after(json_text(warning), WARNING_PREFIX)));
	note_workload(question, notes);
	note_scheduler(trial, question, notes);
	note_dra(trial, notes);
	note_unchecked(JSON_AT(trial->object, "spec"), notes);
	return notes;
}
