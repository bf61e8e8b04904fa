#include "extender/control/reload.h"

#include <string.h>

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "policies/load.h"

static bool same_bytes(const struct buffer *a, const struct buffer *b)
{
	return a->length == b->length && memcmp(buffer_text(a), buffer_text(b), a->length) == 0;
}

/* A file that cannot be read is known by its error, so that this too is judged only once. */
static int poll_file(struct reload *reload)
{
	struct error err;

	buffer_clear(&reload->polled);
	if (file_read(reload->path, POLICY_BYTES_MAX, &reload->polled, &err) == 0)
		return 0;
	buffer_clear(&reload->polled);
	buffer_printf(&reload->polled, "%s\n", err.text);
	return -1;
}

static struct policy *judge(struct reload *reload, bool is_readable, struct buffer *faults)
{
	const struct buffer *polled = &reload->polled;

	buffer_clear(&reload->judged);
	buffer_append(&reload->judged, polled->bytes, polled->length);
	if (is_readable)
		return policy_parse(reload->path, buffer_text(polled), polled->length, faults);
	buffer_add(faults, buffer_text(polled));
	return NULL;
}

struct policy *reload_first(struct reload *reload, struct buffer *faults)
{
	if (reload->path == NULL)
		return policy_load(NULL, faults);

	struct policy *policy = judge(reload, poll_file(reload) == 0, faults);

	/* A pipe can be read only once. */
	if (!file_is_regular(reload->path))
		reload->path = NULL;
	return policy;
}

static void apply(struct reload *reload, bool is_readable, struct state *state)
{
	struct buffer faults = { 0 };
	struct policy *policy = judge(reload, is_readable, &faults);

	state_lock(state);
	state->counters.is_policy_rejected = policy == NULL;
	state->counters.policy_rejections += policy == NULL;
	state->counters.policy_reloads += policy != NULL;
	if (policy != NULL)
		state_set_policy(state, policy);
	state_unlock(state);
	if (policy != NULL)
		log_info("policy reloaded", "file", reload->path);
	for (char *rest = faults.bytes, *fault; (fault = text_next_item(&rest, "\n")) != NULL;)
		log_error("policy not reloaded; the old one stays", "fault", fault);
	buffer_free(&faults);
}

void reload_poll(struct reload *reload, struct state *state)
{
	struct buffer before = reload->polled;

	if (reload->path == NULL)
		return;
	reload->polled = (struct buffer){ 0 };

	bool is_readable = poll_file(reload) == 0;

	/* Half a file can be a valid policy, so wait until it has stopped changing. */
	if (same_bytes(&reload->polled, &before) && !same_bytes(&reload->polled, &reload->judged))
		apply(reload, is_readable, state);
	buffer_free(&before);
}

void reload_free(struct reload *reload)
{
	buffer_free(&reload->judged);
	buffer_free(&reload->polled);
}
