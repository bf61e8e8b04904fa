#include "commands/plan/demand_file.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/hash.h"
#include "common/text.h"
#include "policies/gpus.h"
#include "policies/load.h"
#include "scoring/model/profile.h"
#include "scoring/offers/inventory.h"

#define CHOICES_MAX 64  /* of cards, or of a workload's profiles */
#define WINDOWS_MAX 168 /* the hours of a week */
#define WORKLOADS_MAX 20000
/* 126 / (18 x 70%) is 10 instances, although in floating point it is a hair more. */
#define ROUNDING_SLACK 1e-12

/* The file, while it is being read. */
struct file_input {
	struct plan_demand *demand;
	const struct policy *policy;
	double hourly_cost;
	uint32_t spare_gpus;
	bool borrow;
	bool names_windows;
	uint64_t instances; /* the sum of the workloads' peaks */
};

struct card_input {
	const struct yaml *name;
	double hourly_cost;
};

struct workload_input {
	const struct file_input *file;
	struct plan_workload workload;
	double rates[WINDOWS_MAX];
	double rate_per_instance;
	struct share max_utilisation;
};

struct seen_name {
	size_t line;
	UT_hash_handle hh;
};

static void read_name(const struct reading *reading)
{
	const char *text = reading->value->text;
	bool printable = strlen(text) < NAME_SIZE;

	for (const char *at = text; *at != '\0'; at++)
		printable = printable && !iscntrl((unsigned char)*at);
	if (!printable || (reading->value->kind == YAML_SCALAR && *text == '\0'))
		field_refuse(reading, "write one line of 1 to %d characters", NAME_SIZE - 1);
	else
		field_text(reading);
}

/* As field_each(), where an entry may be a name or a map with more to say. */
static void each_entry(const struct reading *reading, field_reader *read)
{
	if (reading->value->kind == YAML_LIST)
		field_entries(reading, SIZE_MAX, read);
	else if (reading->value->kind == YAML_MAP)
		read(reading);
	else
		field_each(reading, read);
}

static void read_card_name(const struct reading *reading)
{
	if (field_expect(reading, YAML_SCALAR))
		*(const struct yaml **)reading->to = reading->value;
}

static const struct field card_fields[] = {
	{ "name", read_card_name, offsetof(struct card_input, name), .required = true },
	{ "hourlyCost", field_number, .offset = offsetof(struct card_input, hourly_cost) },
	{ 0 },
};

static bool add_card(const struct reading *entry, struct plan_card card)
{
	struct plan_demand *demand = ((struct file_input *)entry->to)->demand;

	if (demand->card_count == CHOICES_MAX)
		return field_refuse(entry, "more than %d cards; compare fewer", CHOICES_MAX);
	*ARRAY_PUSH(demand->cards, demand->card_count) = card;
	return true;
}

/* A card's full name means that card. Some words of one mean every card that has them. */
static void add_cards(const struct reading *entry)
{
	const struct file_input *file = entry->to;
	const struct catalogue *catalogue = &file->policy->catalogue;
	struct card_input input = { .hourly_cost = file->hourly_cost };
	size_t count_before = file->demand->card_count;

	if (entry->value->kind == YAML_MAP)
		fields_read(entry, &input);
	else
		field_read_into(entry, read_card_name, &input.name);
	if (input.name == NULL)
		return;

	const struct gpu_model *exact = gpus_named(catalogue, input.name->text, NULL);

	for (size_t i = 0; i < catalogue->model_count; i++) {
		const struct gpu_model *model = &catalogue->models[i];

		if ((exact != NULL ? model == exact : gpu_model_matches(model, input.name->text)) &&
		    !add_card(entry, (struct plan_card){ model, input.hourly_cost }))
			return;
	}
	if (file->demand->card_count == count_before)
		gpus_refuse(&(struct reading){ entry->field, input.name, NULL, entry->faults },
			    catalogue);
}

static void read_cards(const struct reading *reading)
{
	size_t faults_before = faults_total(reading->faults);
	const struct file_input *file = reading->to;

	if (reading->value->count > CHOICES_MAX)
		field_refuse(reading, "more than %d cards; compare fewer", CHOICES_MAX);
	else
		each_entry(reading, add_cards);
	if (file->demand->card_count == 0 && faults_total(reading->faults) == faults_before)
		field_refuse(reading, "no card is named; write one like NVIDIA-A100-SXM4-80GB");
}

/* window_count if there is none. */
static size_t window_index(const struct plan_demand *demand, const char *name)
{
	size_t w = 0;

	while (w < demand->window_count && strcasecmp(demand->windows[w].name, name) != 0)
		w++;
	return w;
}

static const struct field window_fields[] = {
	{ "name", read_name, offsetof(struct plan_window, name), .required = true },
	{ "hours", field_number, .offset = offsetof(struct plan_window, hours) },
	{ 0 },
};

static void add_window(const struct reading *entry)
{
	struct plan_demand *demand = ((struct file_input *)entry->to)->demand;
	struct plan_window window = { 0 };

	if (entry->value->kind == YAML_MAP)
		fields_read(entry, &window);
	else
		field_read_into(entry, read_name, &window.name);
	if (window.name == NULL)
		return;
	if (demand->window_count == WINDOWS_MAX) {
		field_refuse(entry, "more than %d; merge those that are alike", WINDOWS_MAX);
	} else if (window_index(demand, window.name) < demand->window_count) {
		field_refuse(entry, "\"%s\" is named twice; rename one", EXCERPT(window.name));
	} else {
		if (demand->window_count > 0 &&
		    (window.hours > 0) != (demand->windows[0].hours > 0))
			field_refuse(entry, "only some have hours; give them to all, or to none");
		*ARRAY_PUSH(demand->windows, demand->window_count) = window;
		return;
	}
	free(window.name);
}

static void read_windows(const struct reading *reading)
{
	struct file_input *file = reading->to;

	each_entry(reading, add_window);
	file->names_windows = file->demand->window_count > 0;
}

/* Fills an array with one value for every window, or from a map of windows to values. */
static void read_by_window(const struct reading *reading, field_reader *read, void *array,
			   size_t size)
{
	const struct file_input *file = ((struct workload_input *)reading->to)->file;
	const struct plan_demand *demand = file->demand;
	char *slots = array;

	if (reading->value->kind != YAML_MAP) {
		field_read_into(reading, read, slots);
		for (size_t w = 1; w < demand->window_count; w++)
			memcpy(slots + w * size, slots, size);
		return;
	}
	for (size_t i = 0; i < reading->value->count; i++) {
		struct reading item = field_item(reading, i);
		size_t w = window_index(demand, item.value->key);

		if (w == demand->window_count || !file->names_windows) {
			field_refuse(&item, "there is no window \"%s\"; list it under windows",
				     EXCERPT(item.value->key));
			continue;
		}
		item.to = slots + w * size;
		read(&item);
	}
}

static void read_instances(const struct reading *reading)
{
	struct workload_input *input = reading->to;

	read_by_window(reading, field_count, input->workload.instances, sizeof(uint32_t));
}

static void read_rate(const struct reading *reading)
{
	struct workload_input *input = reading->to;

	read_by_window(reading, field_number, input->rates, sizeof(double));
}

static void add_profile(const struct reading *reading)
{
	struct workload_need *need = reading->to;
	const char *typed = reading->value->text;
	struct profile_name profile;

	if (!profile_name_parse(typed, &profile))
		field_refuse(reading, "\"%s\" is not a MIG profile; write it like 3g.40gb",
			     EXCERPT(typed));
	else if (need->profile_count == CHOICES_MAX)
		field_refuse(reading, "more than %d are named; name fewer", CHOICES_MAX);
	else
		text_copy(*ARRAY_PUSH(need->profiles, need->profile_count), PROFILE_SIZE,
			  profile.text);
}

static void read_profiles(const struct reading *reading)
{
	field_each(reading, add_profile);
}

#define WORKLOAD(member) .offset = offsetof(struct workload_input, member)
static const struct field workload_fields[] = {
	{ "name", read_name, WORKLOAD(workload.name), .required = true },
	{ "memory", field_size, WORKLOAD(workload.need.memory_mib) },
	{ "maxFill", field_share, WORKLOAD(workload.need.max_fill) },
	{ "compute", field_share, WORKLOAD(workload.need.compute) },
	{ "engines", field_words, WORKLOAD(workload.need.engines), .words = engine_words },
	{ "profile", read_profiles, WORKLOAD(workload.need) },
	{ "count", field_count, WORKLOAD(workload.need.count), .max = CARDS_MAX },
	{ "instances", read_instances, .max = INSTANCES_MAX },
	{ "rate", .read = read_rate },
	{ "ratePerInstance", field_number, WORKLOAD(rate_per_instance) },
	{ "maxUtilisation", field_share, WORKLOAD(max_utilisation) },
	{ 0 },
};

static bool has(const struct reading *entry, const char *key)
{
	return YAML_AT(entry->value, key) != NULL;
}

static bool check_workload(const struct reading *entry, const struct workload_input *input)
{
	const struct workload_need *need = &input->workload.need;
	const char *name = EXCERPT(input->workload.name);

	if (need->memory_mib == 0 && need->compute.parts == 0 && need->engines == 0 &&
	    need->profile_count == 0 && need->count <= 1)
		return field_refuse(entry, "%s has no size; give it memory, compute or a profile",
				    name);
	if (has(entry, "count") && need->count == 0)
		return field_refuse(entry, "%s has a count of 0; leave count out", name);
	if (need->count > 1 && need->profile_count > 0)
		return field_refuse(entry,
				    "%s has a count and a profile, but MIG instances cannot work "
				    "together; keep one",
				    name);
	if (has(entry, "rate") && has(entry, "instances"))
		return field_refuse(entry, "%s has both rate and instances; keep one", name);
	if (has(entry, "rate") && input->rate_per_instance <= 0)
		return field_refuse(entry, "%s has a rate; give it a ratePerInstance above 0",
				    name);
	if (!has(entry, "rate") && (has(entry, "ratePerInstance") || has(entry, "maxUtilisation")))
		return field_refuse(
			entry,
			"%s has no rate for ratePerInstance or maxUtilisation to act on; "
			"add it, or remove them",
			name);
	return true;
}

static void count_instances(const struct reading *entry, struct workload_input *input)
{
	struct file_input *file = entry->to;
	bool was_within_limit = file->instances <= INSTANCES_MAX;

	for (size_t w = 0; w < file->demand->window_count && !has(entry, "instances"); w++) {
		double instances = 1;

		if (has(entry, "rate"))
			instances = input->rates[w] * input->max_utilisation.whole /
				    input->max_utilisation.parts / input->rate_per_instance;
		input->workload.instances[w] =
			(uint32_t)fmin(ceil(instances * (1 - ROUNDING_SLACK)), INSTANCES_MAX + 1);
	}
	file->instances += plan_peak_instances(file->demand, &input->workload);
	if (was_within_limit && file->instances > INSTANCES_MAX)
		field_refuse(entry, "this brings the instances to more than %d; check the figures",
			     INSTANCES_MAX);
}

static void add_workload(const struct reading *entry)
{
	struct file_input *file = entry->to;
	struct plan_demand *demand = file->demand;
	struct workload_input input = { .file = file, .max_utilisation = SHARE_ALL };
	size_t faults_before = faults_total(entry->faults);

	input.workload.line = entry->value->line;
	input.workload.need.max_fill = file->policy->other_nodes.settings.max_fill;
	input.workload.instances = xcalloc(demand->window_count, sizeof(uint32_t));
	fields_read(entry, &input);
	if (faults_total(entry->faults) == faults_before && check_workload(entry, &input))
		count_instances(entry, &input);
	*ARRAY_PUSH(demand->workloads, demand->workload_count) = input.workload;
}

static void check_names(const struct plan_demand *demand, struct faults *faults)
{
	struct seen_name *names = xcalloc(demand->workload_count, sizeof(*names));
	struct seen_name *seen = NULL;

	for (size_t i = 0; i < demand->workload_count; i++) {
		const struct plan_workload *workload = &demand->workloads[i];
		const struct seen_name *earlier;

		if (workload->name == NULL)
			continue;
		names[i].line = workload->line;
		HASH_FIND_STR(seen, workload->name, earlier);
		if (earlier != NULL)
			faults_add(faults, workload->line,
				   "name: \"%s\" is already used on line %zu; rename one",
				   EXCERPT(workload->name), earlier->line);
		else
			HASH_ADD_KEYPTR(hh, seen, workload->name, strlen(workload->name),
					&names[i]);
	}
	HASH_CLEAR(hh, seen);
	free(names);
}

static void read_workloads(const struct reading *reading)
{
	struct plan_demand *demand = ((struct file_input *)reading->to)->demand;

	if (demand->window_count == 0)
		ARRAY_PUSH(demand->windows, demand->window_count)->name = xstrdup("always");
	if (!field_entries(reading, WORKLOADS_MAX, add_workload))
		return;
	check_names(demand, reading->faults);
	if (demand->workload_count == 0)
		field_refuse(reading, "there are none; add one like \"- {name: a, memory: 8Gi}\"");
}

/* Cards need the cost before them, and workloads the windows. */
const struct field demand_file_fields[] = {
	{ "apiVersion", .read = NULL },
	{ "kind", .read = NULL },
	{ "hourlyCost", field_number, .offset = offsetof(struct file_input, hourly_cost) },
	{ "gpu", read_cards, .fields = card_fields, .required = true },
	{ "spareGpus", field_count, offsetof(struct file_input, spare_gpus), .max = INSTANCES_MAX },
	{ "windows", read_windows, .fields = window_fields },
	{ "borrow", field_boolean, .offset = offsetof(struct file_input, borrow) },
	{ "workloads", read_workloads, .fields = workload_fields, .required = true },
	{ 0 },
};

int demand_file_read(const char *bytes, size_t length, const struct policy *policy,
		     struct plan_demand *demand, struct faults *faults)
{
	struct file_input input = { .demand = demand, .policy = policy };
	struct yaml_file file;

	*demand = (struct plan_demand){ 0 };
	if (yaml_parse(&file, bytes, length, YAML_GO_ON, faults) == 0 &&
	    fields_check_kind(file.root, "Demand", faults) == 0)
		fields_read_root(demand_file_fields, file.root, &input, faults);
	demand->spare_gpus = input.spare_gpus;
	demand->borrow = input.borrow;
	yaml_file_free(&file);
	return faults->count == 0 ? 0 : -1;
}

bool demand_file_is_meant(const char *bytes, size_t length)
{
	struct faults ignored = { 0 };
	struct yaml_file file;
	bool is_parsed = yaml_parse(&file, bytes, length, YAML_GO_ON, &ignored) == 0;
	const struct yaml *kind = YAML_AT(file.root, "kind");
	bool is_meant = kind != NULL ? word_distance(kind->text, "Demand") <= 2
				     : YAML_AT(file.root, "workloads") != NULL;

	yaml_file_free(&file);
	faults_free(&ignored);
	/* Nothing else may be this large, so its reader is the one to say what is wrong. */
	return is_meant || (!is_parsed && length > POLICY_BYTES_MAX);
}
