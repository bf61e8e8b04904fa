#include "policies/gpus.h"

#include <ctype.h>
#include <string.h>

#include "common/embed.h"
#include "common/text.h"
#include "scoring/model/profile.h"

#define MODELS_MAX 500
#define PRODUCTS_MAX 32
#define PRODUCT_SIZE 128
#define GUESSES_MAX 10 /* each one reads the whole catalogue */

EMBED(gpus_built_in, "policies/catalogue.yaml");

static const struct word inferred_words[] = {
	{ "none", 0 },
	{ "memory", INFERRED_MEMORY },
	{ "profiles", INFERRED_PROFILES },
	{ "placements", INFERRED_PLACEMENTS },
	{ 0 },
};

/* nvidia-smi prints spaces where labels have hyphens. False if there is no room or no name. */
static bool as_product(const char *typed, char product[static PRODUCT_SIZE])
{
	bool complete = text_copy(product, PRODUCT_SIZE, typed);

	text_copy(product, PRODUCT_SIZE, text_trim(product));
	for (char *space = product; (space = strchr(space, ' ')) != NULL;)
		*space = '-';
	return complete && *product != '\0' &&
	       product[strspn(product, ALPHANUMERICS "-_.")] == '\0';
}

const struct gpu_model *gpus_named(const struct catalogue *catalogue, const char *typed,
				   const char *profile)
{
	char product[PRODUCT_SIZE];

	as_product(typed, product);
	return catalogue_find(catalogue, product, profile);
}

void gpus_refuse(const struct reading *reading, const struct catalogue *catalogue)
{
	char product[PRODUCT_SIZE];

	as_product(reading->value->text, product);
	if (faults_total(reading->faults) < GUESSES_MAX)
		field_refuse(reading,
			     "\"%s\" is not a known card; did you mean %s? If not, add it under "
			     "a policy's gpus",
			     EXCERPT(product), catalogue_nearest(catalogue, product));
	else
		field_refuse(reading, "\"%s\" is not a known card; add it under a policy's gpus",
			     EXCERPT(product));
}

static const struct gpu_model *find_sibling(const struct reading *like,
					    const struct catalogue *catalogue)
{
	if (like->value == NULL || !field_expect(like, YAML_SCALAR))
		return NULL;

	const struct gpu_model *sibling = gpus_named(catalogue, like->value->text, NULL);

	if (sibling == NULL)
		gpus_refuse(like, catalogue);
	return sibling;
}

static bool read_product(const struct reading *reading, char product[static PRODUCT_SIZE])
{
	return field_expect(reading, YAML_SCALAR) &&
	       (as_product(reading->value->text, product) ||
		field_refuse(reading,
			     "\"%s\" is not a product name; copy the node's label "
			     "nvidia.com/gpu.product",
			     EXCERPT(product)));
}

static void add_alias(const struct reading *reading)
{
	struct gpu_model *model = reading->to;
	char product[PRODUCT_SIZE];

	if (model->product_count == PRODUCTS_MAX)
		field_refuse(reading, "a card has at most %d names; add another card with like",
			     PRODUCTS_MAX);
	else if (read_product(reading, product))
		*ARRAY_PUSH(model->products, model->product_count) = xstrdup(product);
}

static void read_aliases(const struct reading *reading)
{
	field_each(reading, add_alias);
}

static void add_start(const struct reading *reading)
{
	uint32_t start = 0;

	field_read_into(reading, field_count, &start);
	*(unsigned *)reading->to |= 1U << start;
}

static void read_starts(const struct reading *reading)
{
	*(unsigned *)reading->to = 0;
	field_each(reading, add_start);
}

/* `inferred: none` is an empty set, which field_words() would refuse. */
static void read_inferred(const struct reading *reading)
{
	if (strcasecmp(reading->value->text, "none") == 0)
		*(unsigned *)reading->to = 0;
	else
		field_words(reading);
}

#define PROFILE(member) .offset = offsetof(struct mig_profile, member)
static const struct field profile_fields[] = {
	{ "name", .required = true },
	{ "memory", field_size, PROFILE(usable_mib) },
	{ "memorySlices", field_count, PROFILE(memory_slices), .max = SLICES_MAX },
	{ "starts", read_starts, PROFILE(starts), .max = SLICES_MAX - 1 },
	{ "engines", field_words, PROFILE(engines), .words = engine_words },
	{ "inferred", field_boolean, PROFILE(inferred) },
	{ 0 },
};

/* Only nvidia-smi's spelling will do, since MIG Manager takes no other. */
static bool parse_profile_name(const char *typed, struct mig_profile *profile)
{
	struct profile_name name;

	if (!profile_name_parse(typed, &name) || name.shares_memory ||
	    !TEXT_SET(profile->name, typed))
		return false;
	text_lower(text_drop_spaces(profile->name));
	profile->compute_slices = name.compute_slices;
	return isdigit((unsigned char)profile->name[0]) && strstr(profile->name, "gb.") == NULL;
}

/* The profile that an entry corrects or adds; NULL after a fault. */
static struct mig_profile *profile_for(const struct reading *entry, struct gpu_model *model)
{
	const struct yaml *name = YAML_AT(entry->value, "name");
	struct mig_profile named = { 0 };

	if (name == NULL)
		return NULL;
	if (!parse_profile_name(name->text, &named)) {
		faults_add(entry->faults, name->line,
			   "name: \"%s\" is not a MIG profile; write it like 3g.40gb or 1g.10gb+me",
			   EXCERPT(name->text));
		return NULL;
	}
	for (size_t i = 0; i < model->profile_count; i++) {
		if (text_equal(model->profiles[i].name, named.name))
			return &model->profiles[i];
	}
	if (model->profile_count == PROFILES_MAX) {
		field_refuse(entry, "a card has at most %d; remove some", PROFILES_MAX);
		return NULL;
	}
	*ARRAY_PUSH(model->profiles, model->profile_count) = named;
	return &model->profiles[model->profile_count - 1];
}

static void read_profile(const struct reading *entry)
{
	struct mig_profile *profile = profile_for(entry, entry->to);

	fields_read(entry, profile != NULL ? profile : &(struct mig_profile){ 0 });
}

static void read_profiles(const struct reading *reading)
{
	field_entries(reading, PROFILES_MAX, read_profile);
}

#define MODEL(member) .offset = offsetof(struct gpu_model, member)
const struct field gpu_fields[] = {
	{ "name", .required = true },
	{ "like", .read = NULL },
	{ "aliases", .read = read_aliases },
	{ "memory", field_size, MODEL(memory_mib) },
	{ "engines", field_words, MODEL(engines), .words = engine_words },
	{ "computeSlices", field_count, MODEL(compute_slices), .max = SLICES_MAX },
	{ "memorySlices", field_count, MODEL(memory_slices), .max = SLICES_MAX },
	{ "profiles", read_profiles, .fields = profile_fields },
	{ "inferred", read_inferred, MODEL(inferred), .words = inferred_words },
	{ 0 },
};

/* With no starts given, a profile may begin at any multiple of its size. */
static void settle_profile(const struct reading *entry, const struct gpu_model *model,
			   struct mig_profile *profile)
{
	uint32_t size = profile->memory_slices;

	if (size == 0) {
		field_refuse(entry, "%s has no memorySlices; say how many it takes", profile->name);
		return;
	}
	if (size > model->memory_slices || profile->compute_slices > model->compute_slices) {
		field_refuse(entry,
			     "%s does not fit a card of %u computeSlices and %u memorySlices; set "
			     "them, or correct the profile",
			     profile->name, model->compute_slices, model->memory_slices);
		return;
	}
	if (profile->starts == 0) {
		for (uint32_t start = 0; start + size <= model->memory_slices; start += size)
			profile->starts |= 1U << start;
	}
	if (profile->starts >> (model->memory_slices - size) > 1)
		field_refuse(entry, "%s would run off the card; give it starts from 0 to %u",
			     profile->name, model->memory_slices - size);
}

static void settle_model(const struct reading *entry, struct gpu_model *model)
{
	if ((model->compute_slices == 0) != (model->memory_slices == 0)) {
		field_refuse(entry,
			     "a MIG card needs both computeSlices and memorySlices; set both");
		return;
	}
	for (size_t i = 0; i < model->profile_count; i++)
		settle_profile(entry, model, &model->profiles[i]);
}

/* Everything but its names. */
static void copy_figures(struct gpu_model *model, const struct gpu_model *like)
{
	struct gpu_model copy = *like;

	copy.products = model->products;
	copy.product_count = model->product_count;
	copy.profiles = NULL;
	copy.profile_count = 0;
	for (size_t i = 0; i < like->profile_count; i++)
		*ARRAY_PUSH(copy.profiles, copy.profile_count) = like->profiles[i];
	free(model->profiles);
	*model = copy;
}

/* The card that an entry corrects or adds; NULL after a fault. */
static struct gpu_model *model_for(const struct reading *entry, struct catalogue *catalogue)
{
	struct reading name = { &gpu_fields[0], YAML_AT(entry->value, "name"), NULL,
				entry->faults };
	const struct gpu_model *known;
	struct gpu_model *added;
	char product[PRODUCT_SIZE];

	if (name.value == NULL || !read_product(&name, product))
		return NULL;
	known = catalogue_find(catalogue, product, NULL);
	if (known != NULL)
		return &catalogue->models[known - catalogue->models];
	added = ARRAY_PUSH(catalogue->models, catalogue->model_count);
	*ARRAY_PUSH(added->products, added->product_count) = xstrdup(product);
	return added;
}

static void read_model(const struct reading *entry)
{
	struct catalogue *catalogue = entry->to;
	struct reading like = { &gpu_fields[1], YAML_AT(entry->value, "like"), NULL,
				entry->faults };
	struct gpu_model *model = model_for(entry, catalogue);
	const struct gpu_model *sibling = find_sibling(&like, catalogue);
	size_t faults_before = faults_total(entry->faults);
	struct gpu_model unnamed = { 0 };

	if (model == NULL)
		model = &unnamed;
	if (sibling != NULL)
		copy_figures(model, sibling);
	fields_read(entry, model);
	/* After a fault, figures are missing that the user did give. */
	if (faults_total(entry->faults) == faults_before && (like.value == NULL || sibling != NULL))
		settle_model(entry, model);
	gpu_model_free(&unnamed);
}

void gpus_read(const struct reading *reading)
{
	field_entries(reading, MODELS_MAX, read_model);
}
