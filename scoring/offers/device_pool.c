#include "scoring/offers/device_pool.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "common/alloc.h"
#include "common/text.h"

struct builder {
	struct device_pool *pool;
	const struct resource_slice **slices; /* of the newest generation, by name */
	size_t slice_count;
	struct taint_rule *const *rules;
	size_t rule_count;
	/* Beside each card's devices. */
	const struct device_type *types[POOL_CARDS_MAX][CARD_DEVICES_MAX];
	bool is_overfull[POOL_CARDS_MAX];
};

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(const struct resource_slice *const *)a)->name,
		      (*(const struct resource_slice *const *)b)->name);
}

static void keep_newest(struct builder *builder, struct resource_slice *const *slices, size_t count)
{
	int64_t generation = INT64_MIN;

	for (size_t i = 0; i < count; i++)
		generation = MAX(generation, slices[i]->generation);
	builder->slices = xcalloc(count, sizeof(struct resource_slice *));
	for (size_t i = 0; i < count; i++) {
		if (slices[i]->generation == generation)
			builder->slices[builder->slice_count++] = slices[i];
	}
	qsort(builder->slices, builder->slice_count, sizeof(struct resource_slice *),
	      compare_names);
	builder->pool->is_complete =
		builder->slices[0]->slice_count == (int64_t)builder->slice_count;
}

/* Before Kubernetes 1.35 it is in the devices' own slice, and from then on in another. */
static const struct counter_set *find_counters(const struct builder *builder, const char *name)
{
	for (size_t i = 0; i < builder->slice_count; i++) {
		const struct resource_slice *slice = builder->slices[i];

		for (size_t j = 0; j < slice->counter_set_count; j++) {
			if (text_equal(slice->counter_sets[j].name, name))
				return &slice->counter_sets[j];
		}
	}
	return NULL;
}

static void note_flaw(struct device_pool *pool, const char *flaw)
{
	if (pool->flawed_count++ == 0)
		pool->flaw = flaw;
}

static void add_device(struct builder *builder, const struct published_device *device,
		       const struct device_type *type)
{
	struct device_pool *pool = builder->pool;
	size_t at = 0;

	while (at < pool->card_count && !text_equal(pool->cards[at].uuid, device->card))
		at++;
	if (at == POOL_CARDS_MAX) {
		note_flaw(pool, "devices");
		return;
	}
	if (at == pool->card_count)
		ARRAY_PUSH(pool->cards, pool->card_count)->uuid = device->card;

	struct pool_card *card = &pool->cards[at];

	if (card->device_count == CARD_DEVICES_MAX) {
		builder->is_overfull[at] = true;
		return;
	}
	if (card->counters == NULL && device->consumes.name != NULL)
		card->counters = find_counters(builder, device->consumes.name);
	builder->types[at][card->device_count] = type;
	*ARRAY_PUSH(card->devices, card->device_count) = device;
}

static size_t find_type(const struct device_pool *pool, const struct device_type *type)
{
	size_t at = 0;

	while (at < pool->type_count && !device_type_equal(&pool->types[at], type))
		at++;
	return at;
}

/* A whole card comes before the slice that fills it, which would need MIG to be turned on. */
static int compare_types(const void *a, const void *b)
{
	const struct device_type *first = a;
	const struct device_type *second = b;
	const int64_t differences[] = {
		first->memory_mib - second->memory_mib,
		(int64_t)first->compute_slices - second->compute_slices,
		__builtin_popcount(first->engines) - __builtin_popcount(second->engines),
		strcmp(first->profile, second->profile),
	};

	for (size_t i = 0; i < COUNT_OF(differences); i++) {
		if (differences[i] != 0)
			return differences[i] < 0 ? -1 : 1;
	}
	return strcmp(first->model, second->model);
}

static void add_devices(struct builder *builder)
{
	struct device_pool *pool = builder->pool;

	for (size_t i = 0; i < builder->slice_count; i++) {
		const struct resource_slice *slice = builder->slices[i];

		for (size_t j = 0; j < slice->device_count; j++) {
			const struct published_device *device = &slice->devices[j];
			const struct device_type *type = &slice->types[device->type];

			add_device(builder, device, type);
			if (device->flaw == NULL && pool->type_count < DEVICE_TYPES_MAX &&
			    find_type(pool, type) == pool->type_count)
				pool->types[pool->type_count++] = *type;
		}
	}
	qsort(pool->types, pool->type_count, sizeof(pool->types[0]), compare_types);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* A claim knows a device by its name alone, and the API server checks only within one slice. */
static void refuse_repeated_names(const struct builder *builder)
{
	const char **names = NULL;
	size_t count = 0;

	for (size_t i = 0; i < builder->slice_count; i++) {
		for (size_t j = 0; j < builder->slices[i]->device_count; j++)
			*ARRAY_PUSH(names, count) = builder->slices[i]->devices[j].name;
	}
	if (count > 0)
		qsort(names, count, sizeof(*names), compare_texts);
	for (size_t i = 1; i < count; i++) {
		if (strcmp(names[i - 1], names[i]) != 0)
			continue;
		note_flaw(builder->pool, "name");
		builder->pool->is_complete = false;
	}
	free(names);
}

static bool shares_counters(const struct device_pool *pool, const struct pool_card *card)
{
	for (size_t i = 0; card->counters != NULL && i < pool->card_count; i++) {
		if (&pool->cards[i] != card && pool->cards[i].counters == card->counters)
			return true;
	}
	return false;
}

/* Fails unless the card has all that the device takes. */
static bool read_consumption(const struct counter_set *has, const struct counter_set *takes,
			     int64_t consumes[static COUNTERS_MAX])
{
	if (has == NULL || takes->name == NULL)
		return has == NULL && takes->name == NULL;
	for (size_t i = 0; i < takes->count; i++) {
		size_t at = 0;

		while (at < has->count &&
		       !text_equal(has->counters[at].name, takes->counters[i].name))
			at++;
		if (at == has->count || takes->counters[i].amount > has->counters[at].amount)
			return false;
		consumes[at] = takes->counters[i].amount;
	}
	return text_equal(has->name, takes->name);
}

static bool is_tainted(const struct builder *builder, const struct published_device *device)
{
	for (size_t i = 0; i < builder->rule_count; i++) {
		const struct taint_rule *rule = builder->rules[i];

		if ((rule->pool == NULL || text_equal(rule->pool, builder->slices[0]->node)) &&
		    (rule->device == NULL || text_equal(rule->device, device->name)))
			return true;
	}
	return device->is_tainted;
}

static void measure_card(const struct builder *builder, size_t index, struct geometry *out)
{
	struct device_pool *pool = builder->pool;
	const struct pool_card *card = &pool->cards[index];
	bool is_shared = shares_counters(pool, card);

	out->device_count = card->device_count;
	out->counter_count = card->counters != NULL ? card->counters->count : 0;
	for (size_t i = 0; i < out->counter_count; i++)
		out->counters[i] = card->counters->counters[i].amount;
	for (size_t i = 0; i < card->device_count; i++) {
		const struct published_device *device = card->devices[i];
		size_t type = find_type(pool, builder->types[index][i]);
		const char *flaw = device->flaw;

		if (flaw == NULL && (type == pool->type_count || builder->is_overfull[index]))
			flaw = "devices";
		if (flaw == NULL &&
		    (is_shared ||
		     !read_consumption(card->counters, &device->consumes, out->consumes[i])))
			flaw = "consumesCounters";
		if (flaw != NULL) {
			note_flaw(pool, flaw);
			out->flawed |= DEVICE_BIT(i);
			continue;
		}
		out->of_type[type] |= DEVICE_BIT(i);
		if (is_tainted(builder, device))
			pool->tainted_count++;
		else
			out->offered |= DEVICE_BIT(i);
	}
}

static void add_geometry(const struct builder *builder, size_t index)
{
	struct pool_card *cards = builder->pool->cards;
	struct geometry *geometry = xcalloc(1, sizeof(*geometry));

	measure_card(builder, index, geometry);
	if (index > 0 &&
	    memcmp(cards[index - 1].geometry, geometry, offsetof(struct geometry, excludes)) == 0) {
		free(geometry);
		geometry = cards[index - 1].geometry;
	} else {
		geometry_find_exclusions(geometry);
	}
	cards[index].geometry = geometry;
}

/* Below 1, so that a type that is rarely asked for still has a place kept. */
#define DEMAND_POWER 0.75

/*
 * A device is worth its demand times the square of its size: once for what a refusal loses, and
 * once more since room for a large one comes back so much more slowly.
 */
void device_pool_set_demand(struct device_pool *pool, const double wanted[static DEVICE_TYPES_MAX])
{
	double all = 0;

	for (size_t type = 0; type < pool->type_count; type++) {
		double mib = (double)pool->types[type].memory_mib;

		/* One pod that is yet to be seen could want any type. */
		pool->worths[type] =
			pow(wanted[type] + 1 / (double)pool->type_count, DEMAND_POWER) * mib * mib;
		for (size_t i = 0; i < pool->card_count; i++)
			all += pool->worths[type] *
			       __builtin_popcountll(pool->cards[i].geometry->of_type[type]);
	}
	for (size_t type = 0; all > 0 && type < pool->type_count; type++)
		pool->worths[type] *= (double)pool->card_count / all;
}

struct device_pool *device_pool_new(struct resource_slice *const *slices, size_t slice_count,
				    struct taint_rule *const *rules, size_t rule_count)
{
	if (slice_count == 0)
		return NULL;

	struct device_pool *pool = xcalloc(1, sizeof(*pool));
	struct builder builder = { pool, .rules = rules, .rule_count = rule_count };

	keep_newest(&builder, slices, slice_count);
	add_devices(&builder);
	refuse_repeated_names(&builder);
	for (size_t i = 0; i < pool->card_count; i++)
		add_geometry(&builder, i);
	device_pool_set_demand(pool, (const double[DEVICE_TYPES_MAX]){ 0 });
	free(builder.slices);
	return pool;
}

void device_pool_free(struct device_pool *pool)
{
	if (pool == NULL)
		return;
	for (size_t i = 0; i < pool->card_count; i++) {
		if (i + 1 == pool->card_count ||
		    pool->cards[i + 1].geometry != pool->cards[i].geometry)
			free(pool->cards[i].geometry);
		free(pool->cards[i].devices);
	}
	free(pool->cards);
	free(pool);
}

/* The driver names each device of a card gpu-MINOR, or that and -mig-... */
static bool is_named_alike(const char *a, const char *b)
{
	const char *minor = text_after(a, "gpu-");
	size_t length = minor != NULL ? strlen("gpu-") + strcspn(minor, "-") : 0;

	return length > 0 && strncmp(a, b, length) == 0 && (b[length] == '\0' || b[length] == '-');
}

bool device_pool_find(const struct device_pool *pool, const char *name, struct device_place *out)
{
	/* The card that it is named after first, as this is done for each pod of a node. */
	for (int pass = 0; pass < 2; pass++) {
		for (uint16_t i = 0; i < pool->card_count; i++) {
			const struct pool_card *card = &pool->cards[i];

			if (is_named_alike(name, card->devices[0]->name) != (pass == 0))
				continue;
			for (uint16_t j = 0; j < card->device_count; j++) {
				*out = (struct device_place){ i, j };
				if (strcmp(card->devices[j]->name, name) == 0)
					return true;
			}
		}
	}
	return false;
}

static uint64_t all_devices(const struct pool_card *card)
{
	return card->device_count > 0 ? UINT64_MAX >> (CARD_DEVICES_MAX - card->device_count) : 0;
}

void device_pool_allocate(const struct device_pool *pool, const char *name, uint64_t *allocated)
{
	struct device_place place;
	bool is_known = device_pool_find(pool, name, &place);

	if (is_known && !pool->cards[place.card].devices[place.device]->takes_several_sets) {
		allocated[place.card] |= DEVICE_BIT(place.device);
		return;
	}
	/* Nobody can tell what it takes. One that the driver has withdrawn is still on its card. */
	for (size_t i = 0; i < pool->card_count; i++) {
		const struct pool_card *card = &pool->cards[i];

		if (is_known || (card->counters && is_named_alike(name, card->devices[0]->name)))
			allocated[i] = all_devices(card);
	}
}

const struct device_type *device_pool_type(const struct device_pool *pool,
					   struct device_place place)
{
	for (size_t i = 0; i < pool->type_count; i++) {
		if ((pool->cards[place.card].geometry->of_type[i] & DEVICE_BIT(place.device)) != 0)
			return &pool->types[i];
	}
	return NULL;
}

uint32_t pool_card_memory_slices(const struct pool_card *card)
{
	uint32_t slices = 0;

	for (size_t i = 0; i < card->device_count; i++)
		slices |= card->devices[i]->memory_slices;
	return slices;
}
