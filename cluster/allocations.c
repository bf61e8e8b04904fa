#include "cluster/allocations.h"

#include <string.h>

#include "cluster/decode.h"
#include "common/text.h"

static json_t *table(json_t **member)
{
	if (*member == NULL)
		*member = json_object();
	return *member;
}

void allocations_add_claim(struct allocations *allocations, const json_t *claim)
{
	json_t *result;
	size_t i;

	json_array_foreach(JSON_AT(claim, "status", "allocation", "devices", "results"), i,
			   result) {
		/* An admin's access, as for monitoring, leaves the device free. */
		if (json_is_true(JSON_AT(result, "adminAccess")))
			continue;

		char *device = xasprintf("%s/%s/%s", JSON_TEXT(result, "driver"),
					 JSON_TEXT(result, "pool"), JSON_TEXT(result, "device"));

		json_array_append(json_ensure_array(table(&allocations->uses), device), result);
		free(device);
	}
}

void allocations_add_slice(struct allocations *allocations, const json_t *slice)
{
	const json_t *spec = JSON_AT(slice, "spec");
	char *name = xasprintf("%s/%s", JSON_TEXT(spec, "driver"), JSON_TEXT(spec, "pool", "name"));
	json_t *pool = json_ensure_object(table(&allocations->pools), name);
	json_int_t known = json_integer_value(JSON_AT(pool, "generation"));
	json_int_t generation = json_integer_value(JSON_AT(spec, "pool", "generation"));
	json_t *item;
	size_t i;

	if (generation < known)
		goto done;
	if (generation > known)
		json_object_clear(pool);
	json_object_set_new(pool, "generation", json_integer(generation));
	json_array_foreach(JSON_AT(spec, "sharedCounters"), i, item)
		json_object_set(json_ensure_object(pool, "sets"), JSON_TEXT(item, "name"), item);
	json_array_foreach(JSON_AT(spec, "devices"), i, item) {
		char *device = xasprintf("%s/%s", name, JSON_TEXT(item, "name"));

		json_object_set(json_ensure_object(pool, "devices"), device, item);
		free(device);
	}
done:
	free(name);
}

void allocations_free(struct allocations *allocations)
{
	json_decref(allocations->uses);
	json_decref(allocations->pools);
	*allocations = (struct allocations){ 0 };
}

size_t allocations_count(const struct allocations *allocations, const char *device)
{
	return json_array_size(JSON_AT(allocations->uses, device));
}

static const json_t *pool_of(const struct allocations *allocations, const char *device)
{
	const char *slash = strrchr(device, '/');

	return slash != NULL
		       ? json_object_getn(allocations->pools, device, (size_t)(slash - device))
		       : NULL;
}

/* What is left of a limit, in the finest unit that can hold it. */
struct budget {
	enum quantity_unit unit;
	int64_t left;
};

static struct budget budget_of(const json_t *limit)
{
	static const enum quantity_unit units[] = { QUANTITY_MILLI, QUANTITY_ONES, QUANTITY_MIB };

	for (size_t i = 0; limit != NULL && i < COUNT_OF(units); i++) {
		int64_t amount = decode_quantity(JSON_AT(limit, "value"), units[i]);

		if (amount < QUANTITY_MAX)
			return (struct budget){ units[i], amount };
	}
	return (struct budget){ QUANTITY_MIB, INT64_MAX };
}

static void spend(struct budget *budget, const json_t *amount)
{
	budget->left -= decode_quantity(amount, budget->unit);
}

static const json_t *counters_taken(const json_t *pool, const char *device, const char *set)
{
	const json_t *list = JSON_AT(pool, "devices", device, "consumesCounters");

	return JSON_AT(json_find(list, "counterSet", set), "counters");
}

/* Whether a device, with those that are keys of the others, overdraws a counter that it takes. */
static bool overdraws(const json_t *pool, const char *device, json_t *others)
{
	const json_t *taking;
	size_t i;

	json_array_foreach(JSON_AT(pool, "devices", device, "consumesCounters"), i, taking) {
		const char *set = JSON_TEXT(taking, "counterSet");
		const char *counter;
		json_t *amount;

		json_object_foreach(JSON_AT(taking, "counters"), counter, amount) {
			struct budget budget =
				budget_of(JSON_AT(pool, "sets", set, "counters", counter));
			const char *other;
			json_t *ignored;

			spend(&budget, JSON_AT(amount, "value"));
			json_object_foreach(others, other, ignored) {
				if (!text_equal(other, device))
					spend(&budget, JSON_AT(counters_taken(pool, other, set),
							       counter, "value"));
			}
			if (budget.left < 0)
				return true;
		}
	}
	return false;
}

static bool is_shared(const json_t *uses)
{
	for (size_t i = 0; i < json_array_size(uses); i++) {
		if (JSON_AT(json_array_get(uses, i), "shareID") == NULL)
			return false;
	}
	return json_array_size(uses) > 0;
}

static bool is_over_capacity(const json_t *device, const json_t *uses)
{
	const char *name;
	json_t *limit;

	json_object_foreach(JSON_AT(device, "capacity"), name, limit) {
		struct budget budget = budget_of(limit);

		for (size_t i = 0; i < json_array_size(uses); i++)
			spend(&budget, JSON_AT(json_array_get(uses, i), "consumedCapacity", name));
		if (budget.left < 0)
			return true;
	}
	return false;
}

enum clash allocations_clash(const struct allocations *allocations, const char *device)
{
	const json_t *uses = JSON_AT(allocations->uses, device);
	const json_t *pool = pool_of(allocations, device);

	if (json_array_size(uses) > 1 && !is_shared(uses))
		return CLASH_SAME;
	if (is_over_capacity(JSON_AT(pool, "devices", device), uses) ||
	    overdraws(pool, device, allocations->uses))
		return CLASH_OVERLAP;
	return CLASH_NONE;
}

void allocations_write_excluded(const struct allocations *allocations, const char *device,
				struct buffer *out)
{
	const json_t *pool = pool_of(allocations, device);
	const char *other;
	json_t *ignored;

	if (is_shared(JSON_AT(allocations->uses, device)))
		return;
	buffer_printf(out, " %s", device);
	json_object_foreach(JSON_AT(pool, "devices"), other, ignored) {
		json_t *alone = json_pack("{sn}", other);

		if (!text_equal(other, device) && overdraws(pool, device, alone))
			buffer_printf(out, " %s", other);
		json_decref(alone);
	}
}
