#include "policies/new_node.h"

#include <string.h>

#include "common/text.h"
#include "policies/gpus.h"
#include "policies/pools.h"
#include "scoring/model/profile.h"
#include "scoring/offers/inventory.h"

#define REPLICAS_MAX 1000

static const struct word sharing_words[] = {
	{ "time-slicing", MODE_TIME_SLICING },
	{ "mps", MODE_MPS },
	{ 0 },
};

static void read_cpu(const struct reading *reading)
{
	int64_t *milli = reading->to;
	char typed[24];
	bool complete = TEXT_SET(typed, reading->value->text);
	char *unit = strchr(text_drop_spaces(typed), 'M');

	/* Letter case does not matter in a policy, and no node has millions of cores. */
	if (unit != NULL && unit[1] == '\0')
		*unit = 'm';
	if (field_expect(reading, YAML_SCALAR) &&
	    (!complete || !quantity_parse(typed, QUANTITY_MILLI, milli) || *milli == 0))
		field_refuse(reading, "\"%s\" is not an amount of CPU; write it like 16 or 15500m",
			     typed);
}

static void read_slices(const struct reading *reading)
{
	struct new_node *node = reading->to;
	struct profile_name name;

	if (!field_expect(reading, YAML_MAP))
		return;
	for (size_t i = 0; i < reading->value->count; i++) {
		struct reading item = field_item(reading, i);
		uint32_t count = 0;

		field_read_into(&item, field_count, &count);
		if (!profile_name_parse(item.value->key, &name)) {
			field_refuse(&item, "\"%s\" is not a MIG profile; write it like 3g.20gb",
				     EXCERPT(item.value->key));
		} else if (count > 0 && node->slice_count == SLICES_MAX) {
			field_refuse(&item, "no card has so many profiles; list those of one card");
		} else if (count > 0) {
			TEXT_SET(node->slices[node->slice_count].profile, name.text);
			node->slices[node->slice_count++].count = count;
		}
	}
}

static void read_resource(const struct reading *reading)
{
	char *name = reading->to;

	if (field_expect(reading, YAML_SCALAR) &&
	    (!text_copy(name, RESOURCE_SIZE, reading->value->text) ||
	     !resource_is_gpu(text_lower(text_drop_spaces(name)))))
		field_refuse(reading,
			     "\"%s\" is not a GPU resource; copy it from a node, as in "
			     "nvidia.com/gpu.shared",
			     EXCERPT(reading->value->text));
}

#define NODE(member) .offset = offsetof(struct new_node, member)
const struct field new_node_fields[] = {
	{ "gpu", field_text, NODE(gpu), .required = true },
	{ "gpus", field_count, NODE(gpus), .max = CARDS_MAX },
	{ "replicas", field_count, NODE(replicas), .max = REPLICAS_MAX },
	{ "sharing", field_word, NODE(sharing), .words = sharing_words },
	{ "mig", read_slices, .max = SLICES_MAX },
	{ "resource", read_resource, NODE(resource) },
	{ "fractioning", field_boolean, NODE(has_fractioning) },
	{ "cpu", read_cpu, NODE(host.cpu_milli), .required = true },
	{ "memory", field_size, NODE(host.memory_mib), .required = true },
	{ "labels", pools_read_labels, NODE(labels) },
	{ 0 },
};

static void check_slices(const struct reading *reading, const struct new_node *node,
			 const struct gpu_model *gpu)
{
	uint32_t compute_slices = 0;
	uint32_t memory_slices = 0;

	for (size_t i = 0; i < node->slice_count; i++) {
		const struct mig_profile *profile = gpu_model_profile(gpu, node->slices[i].profile);

		if (profile == NULL) {
			field_refuse(reading, "%s has no MIG profile %s; copy it from a node",
				     gpu->products[0], node->slices[i].profile);
			return;
		}
		compute_slices += node->slices[i].count * profile->compute_slices;
		memory_slices += node->slices[i].count * profile->memory_slices;
	}
	if (compute_slices > gpu->compute_slices || memory_slices > gpu->memory_slices)
		field_refuse(reading, "those slices do not fit one %s; mig is for each card",
			     gpu->products[0]);
	if (node->slice_count > 1 && node->resource[0] != '\0')
		field_refuse(reading, "one resource cannot name several profiles; remove it");
}

static void check_gpu(const struct reading *reading, const struct catalogue *catalogue,
		      struct new_node *node)
{
	const struct gpu_model *gpu = gpus_named(
		catalogue, node->gpu, node->slice_count > 0 ? node->slices->profile : NULL);

	if (gpu == NULL)
		gpu = catalogue_guess(catalogue, node->gpu, 0);
	if (gpu == NULL) {
		gpus_refuse(&(struct reading){ reading->field, YAML_AT(reading->value, "gpu"), NULL,
					       reading->faults },
			    catalogue);
		return;
	}
	free(node->gpu);
	node->gpu = xstrdup(gpu->products[0]);
	check_slices(reading, node, gpu);
}

/* Its own labels join those that the pool selects by. */
static void check_labels(const struct reading *reading, const struct policy *policy,
			 struct pool *pool)
{
	struct labels *labels = &pool->new_node.labels;

	for (struct label label = { 0 }; labels_next(&pool->node_selector, &label);) {
		if (labels_get(labels, label.key) == NULL)
			labels_add(labels, label.key, label.value);
	}
	if (policy_pool(policy, labels) != pool)
		field_refuse(reading, "by its labels, such a node would join the pool %s instead",
			     policy_pool(policy, labels)->name);
}

void new_node_check(const struct reading *entry, const struct policy *policy, struct pool *pool)
{
	const struct reading reading = { &(struct field){ .key = "newNode" },
					 YAML_AT(entry->value, "newNode"), NULL, entry->faults };
	struct new_node *node = &pool->new_node;

	if (node->gpu == NULL)
		return;
	if (node->gpus == 0 && YAML_AT(reading.value, "gpus") != NULL)
		field_refuse(&reading, "gpus is 0; say how many cards a node has");
	if (node->sharing != MODE_NONE && node->replicas < 2)
		field_refuse(&reading, "sharing needs replicas; say how many each device has");
	node->gpus = MAX(1, node->gpus);
	node->replicas = MAX(1, node->replicas);
	check_gpu(&reading, &policy->catalogue, node);
	check_labels(&reading, policy, pool);
}
