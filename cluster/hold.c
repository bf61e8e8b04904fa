#include "cluster/hold.h"

#include <inttypes.h>
#include <string.h>

#include "common/text.h"

#define PREFIX "slicefit.io/hold-"

/* Twice the time that the API server gives a request. */
#define HOLD_S 120
/*
 * Between choosing a device and writing that, kube-scheduler can wait 15 minutes for a Permit
 * plugin, and by default 10 more for the pod's volumes.
 */
#define RIVAL_EXTRA_S (28 * 60)

#define CROWDED_BYTES ((size_t)192 * 1024)

static const char *uid_of(const json_t *claim)
{
	return JSON_TEXT(claim, "metadata", "uid");
}

json_t *holds_new(const struct allocations *allocations, const json_t *claim, int64_t now_s,
		  struct random *random)
{
	json_t *holds = json_object();
	const char *device;
	json_t *uses;

	json_object_foreach(allocations->uses, device, uses) {
		struct buffer banned = { 0 };
		char *key = xasprintf(PREFIX "%s%s%016" PRIx64, uid_of(claim),
				      claim != NULL ? "-" : "", random_next(random));

		allocations_write_excluded(allocations, device, &banned);
		if (banned.length > 0 && claim != NULL)
			buffer_printf(&banned, " %s",
				      JSON_TEXT(claim, "metadata", "resourceVersion"));
		if (banned.length > 0)
			json_object_set_new(holds, key,
					    json_sprintf("%" PRId64 "%s ", now_s + HOLD_S,
							 buffer_text(&banned)));
		buffer_free(&banned);
		free(key);
	}
	return holds;
}

json_t *holds_decode(const json_t *limit_range)
{
	json_t *holds = json_object();
	const char *key;
	json_t *text;

	json_object_foreach(JSON_AT(limit_range, "metadata", "annotations"), key, text) {
		if (text_after(key, PREFIX) != NULL)
			json_object_set(holds, key, text);
	}
	return holds;
}

static bool is_for(const char *key, const json_t *claim)
{
	const char *rest = text_after(key + strlen(PREFIX), uid_of(claim));

	return rest != NULL && *rest == '-';
}

bool holds_are_for(json_t *holds, const json_t *claim)
{
	const char *key;
	json_t *text;

	json_object_foreach(holds, key, text) {
		if (is_for(key, claim))
			return true;
	}
	return false;
}

bool holds_ban(json_t *holds, const json_t *claim, const char *device)
{
	char *word = xasprintf(" %s ", device);
	bool is_banned = false;
	const char *key;
	json_t *text;

	json_object_foreach(holds, key, text)
		is_banned |= !is_for(key, claim) && strstr(json_text(text), word) != NULL;
	free(word);
	return is_banned;
}

bool holds_are_crowded(json_t *holds)
{
	size_t bytes = 0;
	const char *key;
	json_t *text;

	json_object_foreach(holds, key, text)
		bytes += strlen(key) + json_string_length(text);
	return bytes > CROWDED_BYTES;
}

/* Whether the hold's claim is unchanged, so that the write which it is for can still land. */
static bool awaits_write(const char *key, const char *text, const json_t *versions)
{
	const char *uid = key + strlen(PREFIX);
	const char *dash = strrchr(uid, '-');
	const json_t *version =
		dash != NULL ? json_object_getn(versions, uid, (size_t)(dash - uid)) : NULL;
	char *word = xasprintf(" %s ", json_text(version));
	bool is_unchanged = version != NULL && text_ends_with(text, word);

	free(word);
	return is_unchanged;
}

enum hold_need hold_need(const char *key, const char *text, const struct hold_facts *facts)
{
	char *copy = xstrdup(text);
	char *rest = copy;
	const char *end = text_next_item(&rest, " ");
	const char *device = text_next_item(&rest, " ");
	int64_t end_s = 0;
	enum hold_need need = HOLD_IS_OVER;

	if (device == NULL || !text_parse_count(end, INT64_MAX / 10, &end_s))
		goto done;
	if (allocations_count(facts->allocations, device) == 0) {
		if (facts->now_s < end_s && awaits_write(key, text, facts->versions))
			need = HOLD_AWAITS_WRITE;
	} else if (facts->now_s < end_s + (facts->has_rival_pods ? RIVAL_EXTRA_S : 0) ||
		   JSON_AT(facts->reminded, device) != NULL) {
		need = HOLD_GUARDS_CLAIM;
	}
done:
	free(copy);
	return need;
}
