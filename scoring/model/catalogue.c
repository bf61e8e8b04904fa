#include "scoring/model/catalogue.h"

#include <string.h>

#include "common/alloc.h"
#include "common/text.h"

#define NAMED_GB_MAX 100000
#define WORD_BREAKS " \t-_\u00a0"

static bool is_called(const struct gpu_model *model, const char *product)
{
	for (size_t i = 0; i < model->product_count; i++) {
		if (strcasecmp(model->products[i], product) == 0)
			return true;
	}
	return false;
}

/* A resource name cannot hold a plus, so it has a dot there. */
static char *as_resource(char *name)
{
	for (char *plus = name; (plus = strchr(plus, '+')) != NULL;)
		*plus = '.';
	return text_lower(name);
}

/* Cuts 3g.40gb.me into "3g", 40 and ".me". */
static bool split_name(char *name, int64_t *gb, const char **suffix)
{
	char *dot = strchr(name, '.');
	char *unit = dot != NULL ? strstr(dot, "gb") : NULL;

	if (unit == NULL)
		return false;
	*dot = *unit = '\0';
	*suffix = unit + strlen("gb");
	return text_parse_count(dot + 1, NAMED_GB_MAX, gb);
}

static bool names_profile(const char *name, const struct mig_profile *profile, int64_t short_gb)
{
	char given[PROFILE_SIZE];
	char known[PROFILE_SIZE];
	const char *given_suffix;
	const char *known_suffix;
	int64_t given_gb;
	int64_t known_gb;

	return TEXT_SET(given, name) && TEXT_SET(known, profile->name) &&
	       split_name(as_resource(given), &given_gb, &given_suffix) &&
	       split_name(as_resource(known), &known_gb, &known_suffix) &&
	       text_equal(given, known) && given_gb + short_gb == known_gb &&
	       text_equal(given_suffix, known_suffix);
}

static const struct mig_profile *find_profile(const struct gpu_model *model, const char *name,
					      int64_t short_gb)
{
	for (size_t i = 0; i < model->profile_count; i++) {
		if (names_profile(name, &model->profiles[i], short_gb))
			return &model->profiles[i];
	}
	return NULL;
}

const struct mig_profile *gpu_model_profile(const struct gpu_model *model, const char *name)
{
	const struct mig_profile *exact = find_profile(model, name, 0);

	/* Some drivers round the other way, and call a 3g.40gb a 3g.39gb. */
	return exact != NULL ? exact : find_profile(model, name, 1);
}

const struct gpu_model *catalogue_find(const struct catalogue *catalogue, const char *product,
				       const char *profile)
{
	const struct gpu_model *first = NULL;

	for (size_t i = 0; i < catalogue->model_count; i++) {
		const struct gpu_model *model = &catalogue->models[i];

		if (!is_called(model, product))
			continue;
		if (profile == NULL || find_profile(model, profile, 0) != NULL)
			return model;
		if (first == NULL)
			first = model;
	}
	return first;
}

static bool has_word(const char *name, const char *word, size_t length)
{
	while (*(name += strspn(name, WORD_BREAKS)) != '\0') {
		size_t own_length = strcspn(name, WORD_BREAKS);

		if (own_length == length && strncasecmp(name, word, length) == 0)
			return true;
		name += own_length;
	}
	return false;
}

bool product_matches(const char *product, const char *list)
{
	while (*list != '\0') {
		size_t words = 0;
		size_t found = 0;

		while (strchr(",", *(list += strspn(list, WORD_BREAKS))) == NULL) {
			size_t length = strcspn(list, WORD_BREAKS ",");

			words++;
			found += has_word(product, list, length);
			list += length;
		}
		if (words > 0 && found == words)
			return true;
		list += *list == ',';
	}
	return false;
}

bool gpu_model_matches(const struct gpu_model *model, const char *list)
{
	for (size_t i = 0; i < model->product_count; i++) {
		if (product_matches(model->products[i], list))
			return true;
	}
	return false;
}

/* Clouds and admins put these before any card's name, whatever the driver calls it. */
static const char *without_brands(const char *name)
{
	static const char *const brands[] = { "nvidia-", "tesla-", "grid-" };

	for (size_t i = 0; i < COUNT_OF(brands); i++) {
		if (strncasecmp(name, brands[i], strlen(brands[i])) == 0)
			name += strlen(brands[i]);
	}
	return name;
}

static bool is_better_guess(int64_t mib, int64_t best_mib, int64_t nominal_mib)
{
	/* A card that is sold in decimal gigabytes has a little more than they come to. */
	int64_t most_mib = nominal_mib + nominal_mib / 10;

	if (mib == 0 || best_mib == 0)
		return mib > best_mib;
	return mib > best_mib ? mib <= most_mib : mib < best_mib && best_mib > most_mib;
}

const struct gpu_model *catalogue_guess(const struct catalogue *catalogue, const char *words,
					int64_t nominal_mib)
{
	const struct gpu_model *best = NULL;

	words = without_brands(words);
	for (size_t i = 0; strpbrk(words, "0123456789") && i < catalogue->model_count; i++) {
		const struct gpu_model *model = &catalogue->models[i];

		if (gpu_model_matches(model, words) &&
		    (best == NULL ||
		     is_better_guess(model->memory_mib, best->memory_mib, nominal_mib)))
			best = model;
	}
	return best;
}

const char *catalogue_nearest(const struct catalogue *catalogue, const char *product)
{
	const char *nearest = "";
	size_t least = SIZE_MAX;

	for (size_t i = 0; i < catalogue->model_count; i++) {
		const struct gpu_model *model = &catalogue->models[i];

		for (size_t j = 0; j < model->product_count; j++) {
			const char *name = model->products[j];
			/* People leave words out, so a name that holds theirs is the best guess. */
			size_t distance = strcasestr(name, product) != NULL
						  ? 0
						  : word_distance(name, product);

			if (distance < least) {
				least = distance;
				nearest = model->products[0];
			}
		}
	}
	return nearest;
}

void gpu_model_free(struct gpu_model *model)
{
	for (size_t i = 0; i < model->product_count; i++)
		free(model->products[i]);
	free(model->products);
	free(model->profiles);
}

void catalogue_free(struct catalogue *catalogue)
{
	for (size_t i = 0; i < catalogue->model_count; i++)
		gpu_model_free(&catalogue->models[i]);
	free(catalogue->models);
	*catalogue = (struct catalogue){ 0 };
}
