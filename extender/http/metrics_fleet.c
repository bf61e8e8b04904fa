#include "extender/http/metrics_fleet.h"

#include <string.h>

#include "commands/status/totals.h"
#include "common/file.h"
#include "common/text.h"
#include "extender/http/metrics_cost.h"
#include "extender/http/metrics_text.h"
#include "extender/http/paced_walk.h"

/* Nodes name their own models, so further ones share the label "other". */
#define MODELS_MAX 32
#define GROUP(group)                                                                               \
	"pool", row_name(group, 0), "model", row_name(group, 1), "mode", row_name(group, 2)

/* Named by resource, size and units: each one of a few constant words, whatever a pod asks for. */
struct waiting_total {
	struct row row;
	int64_t pods;
};

/* A label stands for the amounts up to its bound. The last has none. */
struct step {
	int64_t most;
	const char *label;
};

static const struct step memory_steps_gib[] = {
	{ 2, "2Gi" },   { 4, "4Gi" },   { 8, "8Gi" },   { 16, "16Gi" },
	{ 24, "24Gi" }, { 40, "40Gi" }, { 80, "80Gi" }, { INT64_MAX, "more" },
};
static const struct step fraction_steps_milli[] = {
	{ 125, "1/8" }, { 250, "1/4" }, { 500, "1/2" }, { INT64_MAX, "1" }
};
static const struct step slice_steps[] = {
	{ 1, "1g" }, { 2, "2g" }, { 3, "3g" }, { 4, "4g" }, { INT64_MAX, "7g" }
};
static const struct step unit_steps[] = {
	{ 1, "1" }, { 2, "2" }, { 4, "4" }, { INT64_MAX, "more" }
};

static double bytes(int64_t mib)
{
	return (double)mib * MIB;
}

static int compare_models(const void *a, const void *b)
{
	return strcmp(row_name(*(void *const *)a, 1), row_name(*(void *const *)b, 1));
}

/* The same totals, with a bounded number of models. */
static struct rows label_groups(struct rows *offers)
{
	struct rows groups = { 0 };
	const char *last_model = "";
	size_t model_count = 0;

	rows_sort(offers, compare_models);
	for (size_t i = 0; i < offers->count; i++) {
		const struct offer_total *total = offers->items[i];
		const char *model = row_name(total, 1);

		model_count += !text_equal(model, last_model);
		last_model = model;
		if (*model == '\0' || model_count > MODELS_MAX)
			model = *model == '\0' ? "unknown" : "other";

		struct offer_total *group = ROW_NAMED(
			&groups, struct offer_total, row_name(total, 0), model, row_name(total, 2));

		group->has_price = total->has_price;
		balance_add(&group->balance, &total->balance);
	}
	return groups;
}

static void write_memory(const struct offer_total *first, struct buffer *out)
{
	const struct offer_total *group;
	struct family family;

	family =
		family_begin(out, "gauge", "slicefit_gpu_memory_capacity_bytes", "All GPU memory.");
	for (group = first; group != NULL; group = group->row.hh.next)
		family_add(family, LABELS(GROUP(group)), bytes(group->balance.capacity_mib));

	family = family_begin(out, "gauge", "slicefit_gpu_memory_booked_bytes",
			      "GPU memory granted to pods, needed or not.");
	for (group = first; group != NULL; group = group->row.hh.next)
		family_add(family, LABELS(GROUP(group)), bytes(group->balance.booked_mib));

	family = family_begin(out, "gauge", "slicefit_gpu_memory_bytes",
			      "GPU memory by state. The states add up to the capacity.");
	for (group = first; group != NULL; group = group->row.hh.next) {
		const struct balance *balance = &group->balance;
		const struct {
			const char *name;
			int64_t mib;
		} states[] = {
			{ "used", balance->used_mib },
			{ "free", balance->free_mib },
			{ "stranded", balance_stranded_mib(balance) },
			{ "reserved", balance->reserved_mib },
			{ "unavailable", balance->unavailable_mib },
		};

		for (size_t i = 0; i < COUNT_OF(states); i++)
			family_add(family, LABELS(GROUP(group), "state", states[i].name),
				   bytes(states[i].mib));
	}
}

static void write_losses(const struct offer_total *first, struct buffer *out)
{
	const struct offer_total *group;
	struct family family;

	family = family_begin(out, "gauge", "slicefit_gpu_memory_stranded_bytes",
			      "GPU memory that no pod in the cluster could use, by cause.");
	for (group = first; group != NULL; group = group->row.hh.next) {
		for (int cause = 0; cause < CAUSE_COUNT; cause++)
			family_add(family, LABELS(GROUP(group), "cause", causes[cause].name),
				   bytes(group->balance.stranded_mib[cause]));
	}

	family = family_begin(out, "gauge", "slicefit_stranded_hourly_cost",
			      "What stranded memory costs, in pools that have a price.");
	for (group = first; group != NULL; group = group->row.hh.next) {
		for (int cause = 0; cause < CAUSE_COUNT && group->has_price; cause++)
			family_add(family, LABELS(GROUP(group), "cause", causes[cause].name),
				   group->balance.stranded_cost[cause]);
	}

	family = family_begin(out, "gauge", "slicefit_overcommitted_cards",
			      "Cards that are promised more memory than they have.");
	for (group = first; group != NULL; group = group->row.hh.next)
		family_add(family, LABELS(GROUP(group)),
			   (double)group->balance.overcommitted_cards);
}

static void write_findings(const struct totals *totals, struct buffer *out)
{
	struct family family = family_begin(out, "gauge", "slicefit_node_findings",
					    "Nodes with something for an admin to put right.");

	for (size_t i = 0; finding_rows[i].name != NULL; i++)
		family_add(family, LABELS("finding", finding_rows[i].name),
			   (double)totals->nodes_by_finding[i]);
}

/* Only namespaces that the policy names: tenants can make any number of others. */
static void write_quotas(const struct fleet *fleet, struct buffer *out)
{
	const struct namespace_rule *rules = fleet->policy->namespaces;
	struct family family;

	family = family_begin(out, "gauge", "slicefit_quota_bytes",
			      "A namespace's GPU memory quota.");
	for (size_t i = 0; i < fleet->policy->namespace_count; i++) {
		if (rules[i].quota_mib != NO_QUOTA)
			family_add(family, LABELS("pod_namespace", rules[i].name),
				   bytes(rules[i].quota_mib));
	}
	family = family_begin(out, "gauge", "slicefit_quota_used_bytes",
			      "The GPU memory that a namespace is charged.");
	for (size_t i = 0; i < fleet->policy->namespace_count; i++)
		family_add(family, LABELS("pod_namespace", rules[i].name),
			   bytes(fleet_charged_mib(fleet, rules[i].name)));
}

static const char *step_label(const struct step *step, int64_t amount)
{
	while (amount > step->most)
		step++;
	return step->label;
}

static const char *resource_label(const struct gpu_request *gpu_request)
{
	const char *resource = gpu_request->resource;

	if (!gpu_request_names_resource(gpu_request))
		return "fraction";
	if (text_ends_with(resource, RESOURCE_SHARED_SUFFIX))
		return "shared";
	return text_after(resource, RESOURCE_MIG_PREFIX) != NULL ? "mig" : "gpu";
}

static const char *size_label(const struct gpu_request *gpu_request, struct need need)
{
	const char *profile = text_after(gpu_request->resource, RESOURCE_MIG_PREFIX);

	if (profile != NULL)
		return step_label(slice_steps, strtol(profile, NULL, 10));
	if (need.mib > 0)
		return step_label(memory_steps_gib, (need.mib + 1023) / 1024);
	if (need.fraction.parts > 0)
		return step_label(fraction_steps_milli, share_of(need.fraction, 1000));
	return "undeclared";
}

static struct waiting_total *waiting_total_of(struct rows *totals, struct ask ask)
{
	const struct gpu_request *gpu_request = ask.request->gpu_requests;

	if (ask.request->fault != NULL)
		return ROW_NAMED(totals, struct waiting_total, "invalid", "undeclared", "1");
	return ROW_NAMED(totals, struct waiting_total, resource_label(gpu_request),
			 size_label(gpu_request, ask_need(ask, gpu_request)),
			 step_label(unit_steps, gpu_request->units));
}

static bool waits_for_gpu(const struct state *state, const struct pod *pod)
{
	return pod != NULL && pod->state == POD_WAITING && state_schedules(state, pod) &&
	       pod_is_pending(pod);
}

static void write_waiting(const struct paced_walk *paced, const struct waiting *waiting,
			  struct buffer *out)
{
	struct family family = family_begin(out, "gauge", "slicefit_waiting_pods",
					    "GPU pods that wait for a node, by what they ask for.");
	struct rows totals = { 0 };

	for (size_t i = 0; i < waiting->count; i++) {
		const struct pod *pod = walk_to_pod(&paced->walk, waiting->uids[i]);

		if (waits_for_gpu(paced->state, pod))
			waiting_total_of(&totals, fleet_ask(paced->walk.fleet, &pod->request))
				->pods++;
	}
	for (size_t i = 0; i < totals.count; i++) {
		const struct waiting_total *total = totals.items[i];

		family_add(family,
			   LABELS("resource", row_name(total, 0), "size", row_name(total, 1),
				  "units", row_name(total, 2)),
			   (double)total->pods);
	}
	rows_free(&totals);
}

static void write_totals(struct totals *totals, struct buffer *out)
{
	struct rows groups = label_groups(&totals->offers);
	const struct offer_total *first = groups.count > 0 ? groups.items[0] : NULL;

	write_memory(first, out);
	write_losses(first, out);
	write_findings(totals, out);
	metrics_write_costs(totals, NAMESPACE_SERIES_MAX, out);
	rows_free(&groups);
}

void metrics_write_fleet(struct state *state, struct buffer *out)
{
	struct paced_walk paced;
	struct totals totals = totals_take(paced_walk_begin(&paced, state), NULL, NULL);

	write_waiting(&paced, &totals.waiting, out);
	write_quotas(state->fleet, out);
	state_unlock(state);
	write_totals(&totals, out);
	totals_free(&totals);
	state_lock(state);
}
