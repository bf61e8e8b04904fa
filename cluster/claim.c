#include "cluster/claim.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cluster/decode_dra.h"
#include "common/text.h"
#include "scoring/ledger/suit.h"

#define REQUEST "gpu"
#define FINALIZER "resource.kubernetes.io/delete-protection"
#define ANNOTATION_DEVICE "slicefit.io/device"
#define ATTRIBUTES "device.attributes['" DRA_DRIVER "']"
/* The API server takes an expression of up to 10 KiB. */
#define TYPE_LIST_BYTES_MAX 8192
#define CLASS_WHOLE DRA_DRIVER
#define CLASS_MIG "mig.nvidia.com"

/* Takes the request. */
static json_t *new_claim(const struct pod *pod, json_t *request)
{
	json_t *owner = json_pack("{ss ss ss ss sb}", "apiVersion", "v1", "kind", "Pod", "name",
				  pod->name, "uid", pod->uid, "controller", true);

	return json_pack("{ss ss s{ss ss s{ss} s[o]} s{s{s[o]}}}", "apiVersion",
			 "resource.k8s.io/v1", "kind", "ResourceClaim", "metadata", "name",
			 pod->claim_name, "namespace", pod->request.namespace, "labels",
			 LABEL_CLAIM, "true", "ownerReferences", owner, "spec", "devices",
			 "requests", request);
}

static json_t *devices_wanted(const char *device_class, int64_t count, int64_t mib)
{
	json_t *least = json_sprintf("device.capacity['" DRA_DRIVER
				     "'].memory.compareTo(quantity('%" PRId64 "Mi')) >= 0",
				     mib);

	return json_pack("{ss sI s[{s{so}}]}", "deviceClassName", device_class, "count",
			 (json_int_t)count, "selectors", "cel", "expression", least);
}

static json_t *allocation_of(const struct pod *pod)
{
	const char *node = pod->node->facts.name;
	json_t *results = json_array();

	for (size_t i = 0; i < pod->grant.count; i++)
		json_array_append_new(results, json_pack("{ss ss ss ss}", "request", REQUEST,
							 "driver", DRA_DRIVER, "pool", node,
							 "device", pod->grant.bookings[i].device));
	return json_pack("{s{so} s{s[{s[{ss ss s[s]}]}]}}", "devices", "results", results,
			 "nodeSelector", "nodeSelectorTerms", "matchFields", "key", "metadata.name",
			 "operator", "In", "values", node);
}

json_t *claim_allocated(const struct pod *pod)
{
	const struct booking *first = pod->grant.bookings;
	json_t *exactly = devices_wanted(first->mode == MODE_MIG ? CLASS_MIG : CLASS_WHOLE,
					 (int64_t)pod->grant.count, first->mib);
	json_t *claim = new_claim(pod, json_pack("{ss so}", "name", REQUEST, "exactly", exactly));

	/* With it, Kubernetes' own controller frees the devices when the pod ends. */
	json_object_set_new(JSON_AT(claim, "metadata"), "finalizers", json_pack("[s]", FINALIZER));
	json_object_set_new(claim, "status",
			    json_pack("{so s[{ss ss ss}]}", "allocation", allocation_of(pod),
				      "reservedFor", "resource", "pods", "name", pod->name, "uid",
				      pod->uid));
	return claim;
}

/* The driver has a plus where a resource has the dot after the size: 1g.10gb+me. */
static json_t *profile_selector(const char *profiles)
{
	struct buffer text = { 0 };

	buffer_add(&text, ATTRIBUTES ".profile in ['");
	for (const char *at = profiles; *at != '\0'; at++) {
		if (*at == ',')
			buffer_add(&text, "', '");
		else if (*at == '.' && at > profiles && at[-1] == 'b')
			buffer_add(&text, "+");
		else
			buffer_append(&text, at, 1);
	}
	buffer_add(&text, "']");

	json_t *selector = json_pack("{s{ss}}", "cel", "expression", buffer_text(&text));

	buffer_free(&text);
	return selector;
}

/* Whether the type of device fails the pod on a term that its claim has no other word for. */
static bool fails_terms(const struct node *node, struct offer offer, struct ask ask)
{
	offer.withheld = FITS;

	enum reason reason = offer_suits(&offer, node->pool, ask, ask.request->gpu_requests);

	return reason == REASON_MODEL || reason == REASON_COMPUTE || reason == REASON_ENGINES ||
	       (reason == REASON_TOO_SMALL && ask_need(ask, ask.request->gpu_requests).mib == 0);
}

/*
 * A device does not say what share of its card it is, so this names the cluster's types that
 * do not suit. NULL if there are none.
 */
static json_t *type_selector(const struct fleet *fleet, struct ask ask, enum offer_kind kind)
{
	json_t *types = json_object();
	struct buffer list = { 0 };

	for (size_t slot = 0; slot < fleet->slot_count; slot++) {
		const struct node *node = fleet->nodes[slot];

		for (size_t i = 0; node != NULL && i < node->inventory.offer_count; i++) {
			const struct offer *offer = &node->inventory.offers[i];
			char type[LABEL_SIZE + PROFILE_SIZE];

			if (offer->kind != kind)
				continue;
			snprintf(type, sizeof(type), "%s %s", offer->model, offer->profile);
			if (JSON_AT(types, type) != NULL)
				continue;
			json_object_set_new(types, type, json_true());
			if (list.length < TYPE_LIST_BYTES_MAX && fails_terms(node, *offer, ask)) {
				buffer_add_quoted(&list, type);
				buffer_add(&list, ",");
			}
		}
	}

	json_t *test = list.length == 0
			       ? NULL
			       : json_sprintf("!(" ATTRIBUTES
					      ".productName.replace(' ', '-') + ' '%s in [%s])",
					      kind == OFFER_DRA_MIG ? " + " ATTRIBUTES
								      ".profile.replace('+', '.')"
								    : "",
					      buffer_text(&list));

	buffer_free(&list);
	json_decref(types);
	return json_pack("{s{so}}", "cel", "expression", test);
}

json_t *claim_wanted(const struct fleet *fleet, const struct pod *pod)
{
	static const struct word classes[] = { { CLASS_MIG, MODE_MIG },
					       { CLASS_WHOLE, MODE_WHOLE } };
	const struct gpu_request *gpu_request = pod->request.gpu_requests;
	const struct terms *terms = &pod->request.terms;
	struct ask ask = fleet_ask(fleet, &pod->request);
	unsigned modes = (terms->modes != 0 ? terms->modes : MODES_ALL) & ask.rule->modes &
			 (terms->profiles != NULL ? MODE_MIG : MODES_ALL);
	bool needs_types = terms->models != NULL || terms->compute.parts > 0 ||
			   terms->engines != 0 || ask_need(ask, gpu_request).fraction.parts > 0;
	json_t *choices = json_array();

	for (size_t i = 0; i < COUNT_OF(classes); i++) {
		if ((modes & (unsigned)classes[i].value) == 0)
			continue;

		json_t *choice = devices_wanted(classes[i].name, gpu_request->units,
						ask_need(ask, gpu_request).mib);

		json_object_set_new(choice, "name",
				    json_string(word_name(mode_words, classes[i].value)));
		if (terms->profiles != NULL)
			json_array_append_new(JSON_AT(choice, "selectors"),
					      profile_selector(terms->profiles));
		if (needs_types)
			json_array_append_new(JSON_AT(choice, "selectors"),
					      type_selector(fleet, ask,
							    classes[i].value == MODE_MIG
								    ? OFFER_DRA_MIG
								    : OFFER_DRA_WHOLE));
		json_array_append_new(choices, choice);
	}
	return new_claim(pod, json_pack("{ss so}", "name", REQUEST, "firstAvailable", choices));
}

const char *claim_device_class(const json_t *claim)
{
	const json_t *requests = JSON_AT(claim, "spec", "devices", "requests");

	return JSON_TEXT(json_array_get(requests, 0), "exactly", "deviceClassName");
}

void claim_add_class_config(json_t *claim, const json_t *device_class)
{
	json_t *config = json_deep_copy(JSON_AT(device_class, "spec", "config"));
	json_t *entry;
	size_t i;

	json_array_foreach(config, i, entry)
		json_object_update_new(
			entry, json_pack("{ss s[s]}", "source", "FromClass", "requests", REQUEST));
	json_object_set_new(JSON_AT(claim, "status", "allocation", "devices"), "config", config);
}

bool claim_is_owned_by(const json_t *claim, const char *pod_uid)
{
	const json_t *owner = json_array_get(JSON_AT(claim, "metadata", "ownerReferences"), 0);

	return text_equal(JSON_TEXT(owner, "uid"), pod_uid);
}

bool claim_is_for(const json_t *claim, const struct pod *pod)
{
	if (!text_equal(JSON_TEXT(claim, "metadata", "namespace"), pod->request.namespace))
		return false;
	for (size_t i = 0; i < pod->own_claim_count; i++) {
		if (text_equal(JSON_TEXT(claim, "metadata", "name"), pod->own_claim_names[i]))
			return true;
	}
	return claim_is_owned_by(claim, pod->uid);
}

bool claim_is_being_allocated(const json_t *claim)
{
	const json_t *finalizers = JSON_AT(claim, "metadata", "finalizers");

	for (size_t i = 0; i < json_array_size(finalizers); i++) {
		if (text_equal(json_text(json_array_get(finalizers, i)), FINALIZER))
			return JSON_AT(claim, "status", "allocation") == NULL;
	}
	return false;
}

const char *claim_node_name(const json_t *claim)
{
	const json_t *selector = JSON_AT(claim, "status", "allocation", "nodeSelector");
	const json_t *term = json_array_get(JSON_AT(selector, "nodeSelectorTerms"), 0);
	const json_t *field = json_find(JSON_AT(term, "matchFields"), "key", "metadata.name");

	return json_text(json_array_get(JSON_AT(field, "values"), 0));
}

/* No pod names it, so its class need not exist. */
json_t *claim_reminder(const char *device)
{
	return json_pack("{ss ss s{ss s{ss} s{ss}} s{s{s[{ss s{ss}}]}}}", "apiVersion",
			 "resource.k8s.io/v1", "kind", "ResourceClaim", "metadata", "generateName",
			 "slicefit-reminder-", "labels", LABEL_CLAIM, CLAIM_REMINDER, "annotations",
			 ANNOTATION_DEVICE, device, "spec", "devices", "requests", "name", REQUEST,
			 "exactly", "deviceClassName", "slicefit-reminder");
}

const char *claim_reminder_device(const json_t *reminder)
{
	return JSON_TEXT(reminder, "metadata", "annotations", ANNOTATION_DEVICE);
}

/* Of the three names, only the pool's can have a slash. */
json_t *claim_reminder_status(const json_t *reminder)
{
	const char *driver = claim_reminder_device(reminder);
	const char *first = strchr(driver, '/');
	const char *last = strrchr(driver, '/');

	if (first == last)
		return json_object();
	return json_pack("{s{s{s[{ss ss% ss% ss}]}}}", "allocation", "devices", "results",
			 "request", REQUEST, "driver", driver, (size_t)(first - driver), "pool",
			 first + 1, (size_t)(last - first - 1), "device", last + 1);
}
