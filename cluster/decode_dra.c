#include "cluster/decode_dra.h"

#include <string.h>

#include "cluster/decode.h"
#include "common/text.h"
#include "scoring/model/profile.h"

static const struct word engine_capacities[] = {
	{ "copyEngines", ENGINE_COPY }, { "decoders", ENGINE_DECODER },
	{ "encoders", ENGINE_ENCODER }, { "jpegEngines", ENGINE_JPEG },
	{ "ofaEngines", ENGINE_OFA },   { 0 },
};

/* Any other field may change what an allocation means, and nothing but slicefit would check it. */
static const char *const spec_fields[] = { "driver",  "nodeName",       "pool",
					   "devices", "sharedCounters", NULL };
static const char *const device_fields[] = { "name",   "attributes",       "capacity",
					     "taints", "consumesCounters", NULL };
static const char *const consumption_fields[] = { "counterSet", "counters", NULL };
static const char *const set_fields[] = { "name", "counters", NULL };
static const char *const amount_fields[] = { "value", NULL };

static const char *unknown_field(json_t *object, const char *const *known)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		const char *const *field = known;

		while (*field != NULL && !text_equal(*field, key))
			field++;
		if (*field == NULL && !json_is_false(value) && !json_is_null(value))
			return key;
	}
	return NULL;
}

/* A name with no domain is in the driver's. */
static const json_t *qualified(const json_t *map, const char *name)
{
	const json_t *value = JSON_AT(map, name);

	if (value == NULL) {
		char *full = xasprintf(DRA_DRIVER "/%s", name);

		value = JSON_AT(map, full);
		free(full);
	}
	return value;
}

static const char *attribute(const json_t *device, const char *name)
{
	return JSON_TEXT(qualified(JSON_AT(device, "attributes"), name), "string");
}

/* Fails unless every counter is a plain whole number. */
static bool decode_counters(struct resource_slice *slice, const char *name, json_t *counters,
			    struct counter_set *out)
{
	const char *key;
	json_t *counter;

	if (json_object_size(counters) > COUNTERS_MAX)
		return false;
	out->name = resource_slice_word(slice, name);
	out->counters = xcalloc(json_object_size(counters), sizeof(struct counter));
	json_object_foreach(counters, key, counter) {
		int64_t amount = 0;

		if (unknown_field(counter, amount_fields) != NULL ||
		    !quantity_parse(JSON_TEXT(counter, "value"), QUANTITY_ONES, &amount) ||
		    amount == QUANTITY_MAX)
			return false;
		if (amount > 0)
			out->counters[out->count++] =
				(struct counter){ resource_slice_word(slice, key), amount };
	}
	return true;
}

static uint32_t memory_slices(json_t *amounts, const char *prefix)
{
	uint32_t bits = 0;
	const char *key;
	json_t *amount;

	json_object_foreach(amounts, key, amount) {
		const char *number = text_after(key, prefix);
		int64_t index = 0;

		if (number != NULL && text_parse_count(number, 31, &index))
			bits |= 1U << index;
	}
	return bits;
}

/* Each of these gives the device's flaw, or NULL. */
static const char *decode_type(const json_t *device, struct device_type *out)
{
	json_t *capacity = JSON_AT(device, "capacity");
	const char *type = attribute(device, "type");
	struct profile_name profile = { 0 };
	const char *key;
	json_t *amount;

	if (!text_equal(type, "gpu") && !text_equal(type, "mig"))
		return "type";
	if (text_equal(type, "mig") &&
	    (!profile_name_parse(attribute(device, "profile"), &profile) || profile.shares_memory))
		return "profile";
	TEXT_SET(out->profile, profile.text);
	out->compute_slices = profile.compute_slices;
	TEXT_SET(out->model, attribute(device, "productName"));
	for (char *space = out->model; (space = strchr(space, ' ')) != NULL;)
		*space = '-';
	out->memory_mib =
		decode_quantity(JSON_AT(qualified(capacity, "memory"), "value"), QUANTITY_ONES) >>
		20;
	for (const struct word *engine = engine_capacities; engine->name != NULL; engine++) {
		if (decode_quantity(JSON_AT(capacity, engine->name, "value"), QUANTITY_ONES) > 0)
			out->engines |= (unsigned)engine->value;
	}
	json_object_foreach(capacity, key, amount) {
		if (unknown_field(amount, amount_fields) != NULL)
			return unknown_field(amount, amount_fields);
	}
	return out->memory_mib > 0 ? NULL : "memory";
}

static const char *decode_consumption(struct resource_slice *slice, const json_t *device,
				      struct published_device *out)
{
	const json_t *list = JSON_AT(device, "consumesCounters");
	json_t *first = json_array_get(list, 0);

	out->memory_slices = memory_slices(JSON_AT(device, "capacity"), "memorySlice") |
			     memory_slices(JSON_AT(first, "counters"), "memory-slice-");
	out->takes_several_sets = json_array_size(list) > 1;
	if (first == NULL)
		return NULL;
	if (!decode_counters(slice, JSON_TEXT(first, "counterSet"), JSON_AT(first, "counters"),
			     &out->consumes) ||
	    out->takes_several_sets)
		return "consumesCounters";
	return unknown_field(first, consumption_fields);
}

/* An effect that is new to us is taken to keep pods off, too. */
static bool repels(const json_t *taint)
{
	return !text_equal(JSON_TEXT(taint, "effect"), "None");
}

static void decode_device(struct resource_slice *slice, json_t *device, const char *slice_flaw)
{
	struct published_device *out = ARRAY_PUSH(slice->devices, slice->device_count);
	const json_t *taints = JSON_AT(device, "taints");
	const char *card = attribute(device, "parentUUID");
	struct device_type type = { 0 };

	card = *card != '\0' ? card : attribute(device, "uuid");
	out->name = xstrdup(JSON_TEXT(device, "name"));
	out->card = resource_slice_word(slice, *card != '\0' ? card : out->name);

	const char *flaws[] = {
		slice_flaw,
		unknown_field(device, device_fields),
		decode_type(device, &type),
		decode_consumption(slice, device, out),
		*out->name == '\0' || strlen(out->name) >= LABEL_SIZE ? "name" : NULL,
	};

	for (size_t i = 0; i < COUNT_OF(flaws) && out->flaw == NULL; i++)
		out->flaw = flaws[i] != NULL ? resource_slice_word(slice, flaws[i]) : NULL;
	for (size_t i = 0; i < json_array_size(taints); i++)
		out->is_tainted |= repels(json_array_get(taints, i));
	while (out->type < slice->type_count && !device_type_equal(&slice->types[out->type], &type))
		out->type++;
	if (out->type == slice->type_count)
		*ARRAY_PUSH(slice->types, slice->type_count) = type;
}

/* One that is not understood is left out, which flaws the devices that take from it. */
static void decode_counter_set(struct resource_slice *slice, json_t *set)
{
	struct counter_set decoded = { 0 };

	if (unknown_field(set, set_fields) == NULL &&
	    decode_counters(slice, JSON_TEXT(set, "name"), JSON_AT(set, "counters"), &decoded))
		*ARRAY_PUSH(slice->counter_sets, slice->counter_set_count) = decoded;
	else
		free(decoded.counters);
}

static bool is_node_name(const char *text)
{
	return *text != '\0' && strlen(text) < NAME_SIZE;
}

struct resource_slice *decode_slice(const json_t *object)
{
	json_t *spec = JSON_AT(object, "spec");
	const char *pool = JSON_TEXT(spec, "pool", "name");
	const char *node = JSON_TEXT(spec, "nodeName");
	const json_t *devices = JSON_AT(spec, "devices");
	const json_t *sets = JSON_AT(spec, "sharedCounters");
	const char *flaw = unknown_field(spec, spec_fields);

	node = *node != '\0' ? node : pool;
	if (!text_equal(JSON_TEXT(spec, "driver"), DRA_DRIVER) || !is_node_name(node))
		return NULL;
	/* A claim names a pool, and the driver names each after its node. */
	if (flaw == NULL && !text_equal(pool, JSON_TEXT(spec, "nodeName")))
		flaw = "pool";
	if (json_array_size(devices) > SLICE_DEVICES_MAX)
		flaw = "devices";

	struct resource_slice *slice = xcalloc(1, sizeof(*slice));

	slice->name = xstrdup(JSON_TEXT(object, "metadata", "name"));
	slice->node = xstrdup(node);
	slice->generation = json_integer_value(JSON_AT(spec, "pool", "generation"));
	slice->slice_count = json_integer_value(JSON_AT(spec, "pool", "resourceSliceCount"));
	for (size_t i = 0; i < MIN(json_array_size(sets), SLICE_DEVICES_MAX); i++)
		decode_counter_set(slice, json_array_get(sets, i));
	for (size_t i = 0; i < MIN(json_array_size(devices), SLICE_DEVICES_MAX); i++)
		decode_device(slice, json_array_get(devices, i), flaw);
	return slice;
}

static char *text_or_null(const char *text)
{
	return *text != '\0' ? xstrdup(text) : NULL;
}

bool decode_is_reminder(const json_t *claim)
{
	return text_equal(JSON_TEXT(claim, "metadata", "labels", LABEL_CLAIM), CLAIM_REMINDER);
}

struct resource_claim *decode_claim(const json_t *object)
{
	const json_t *metadata = JSON_AT(object, "metadata");
	const json_t *owner = json_array_get(JSON_AT(metadata, "ownerReferences"), 0);
	const json_t *results = JSON_AT(object, "status", "allocation", "devices", "results");
	struct resource_claim *claim = xcalloc(1, sizeof(*claim));
	const json_t *result;
	size_t i;

	claim->namespace = xstrdup(JSON_TEXT(metadata, "namespace"));
	claim->name = xstrdup(JSON_TEXT(metadata, "name"));
	claim->owner_name = xstrdup(JSON_TEXT(owner, "name"));
	claim->uid = xstrdup(JSON_TEXT(metadata, "uid"));
	if (JSON_AT(metadata, "labels", LABEL_CLAIM) && text_equal(JSON_TEXT(owner, "kind"), "Pod"))
		claim->owner_uid = text_or_null(JSON_TEXT(owner, "uid"));
	json_array_foreach(results, i, result) {
		const char *pool = JSON_TEXT(result, "pool");

		/* An admin's access, as for monitoring, leaves the device free. */
		if (!text_equal(JSON_TEXT(result, "driver"), DRA_DRIVER) || !is_node_name(pool) ||
		    json_is_true(JSON_AT(result, "adminAccess")))
			continue;
		if (claim->node == NULL)
			claim->node = xstrdup(pool);
		*ARRAY_PUSH(claim->devices, claim->device_count) =
			xstrdup(JSON_TEXT(result, "device"));
	}
	if (claim->node != NULL && !decode_is_reminder(object))
		return claim;
	resource_claim_free(claim);
	return NULL;
}

/* A class or an expression in its selector is taken to match. */
struct taint_rule *decode_taint_rule(const json_t *object)
{
	const json_t *selector = JSON_AT(object, "spec", "deviceSelector");
	const char *driver = JSON_TEXT(selector, "driver");

	if (!json_is_object(selector) || !repels(JSON_AT(object, "spec", "taint")) ||
	    (*driver != '\0' && !text_equal(driver, DRA_DRIVER)))
		return NULL;

	struct taint_rule rule = { text_or_null(JSON_TEXT(selector, "pool")),
				   text_or_null(JSON_TEXT(selector, "device")) };

	return xmemdup(&rule, sizeof(rule));
}

/* A scheduler makes this claim for a resource that a DeviceClass stands in for. */
static const char *extended_claim_name(const json_t *pod)
{
	return JSON_TEXT(pod, "status", "extendedResourceClaimStatus", "resourceClaimName");
}

json_t *decode_claim_names(const json_t *pod)
{
	const json_t *made = JSON_AT(pod, "status", "resourceClaimStatuses");
	json_t *names = json_pack("[s]", extended_claim_name(pod));
	const json_t *entry;
	size_t i;

	json_array_foreach(JSON_AT(pod, "spec", "resourceClaims"), i, entry) {
		if (JSON_AT(entry, "resourceClaimName") == NULL)
			entry = json_find(made, "name", JSON_TEXT(entry, "name"));
		json_array_append_new(names, json_string(JSON_TEXT(entry, "resourceClaimName")));
	}
	return names;
}

json_t *decode_pod_claim(const json_t *pod)
{
	return json_find(JSON_AT(pod, "spec", "resourceClaims"), "name", POD_CLAIM);
}

void decode_container_claim(const json_t *resources, struct container_spec *out)
{
	if (json_find(JSON_AT(resources, "claims"), "name", POD_CLAIM) != NULL)
		*ARRAY_PUSH(out->resources, out->resource_count) =
			(struct container_resource){ .name = RESOURCE_DRA, .units = 1 };
}

/* A claim that is not as admission leaves it counts as the pod's own. */
void decode_pod_claims(const json_t *object, struct pod *pod)
{
	const char *name = JSON_TEXT(decode_pod_claim(object), "resourceClaimName");
	const struct request *request = &pod->request;

	if (request->gpu_request_count == 1 &&
	    text_equal(request->gpu_requests->resource, RESOURCE_DRA))
		pod->claim_name = text_or_null(name);
	pod->has_own_claims = json_array_size(JSON_AT(object, "spec", "resourceClaims")) >
				      (pod->claim_name != NULL ? 1 : 0) ||
			      *extended_claim_name(object) != '\0';
	pod->is_in_dra_profile = text_ends_with(pod->scheduler_name, DRA_PROFILE_SUFFIX);
	if (!pod->has_own_claims || pod->node_name != NULL)
		return;

	json_t *names = decode_claim_names(object);

	for (size_t i = 0; i < json_array_size(names); i++)
		*ARRAY_PUSH(pod->own_claim_names, pod->own_claim_count) =
			xstrdup(json_text(json_array_get(names, i)));
	json_decref(names);
}
