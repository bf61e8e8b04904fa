#include "scoring/waiting/refusal.h"

#include "scoring/ledger/place.h"

#define WORD_BITS 64

/* A node that passed more checks came nearer, and the quota is checked last of all. */
static bool is_nearer(enum reason a, enum reason b)
{
	return b != REASON_QUOTA && (a == REASON_QUOTA || a > b);
}

struct refusal *refusal_record(struct fleet *fleet, struct pod *pod, const uint32_t *slots,
			       const uint8_t *verdicts, size_t count, int64_t now_ms)
{
	struct refusal refusal = {
		.offered = xcalloc(fleet->slot_count / WORD_BITS + 1, sizeof(uint64_t)),
		.slot_count = fleet->slot_count,
		.at_ms = now_ms,
		.revision = fleet->revision,
		.checked_revision = fleet->revision,
		.quota_left_mib = place_quota_left_mib(fleet, pod),
	};

	for (size_t i = 0; i < count; i++) {
		if (slots[i] == NO_SLOT)
			refusal.met_unknown_node = true;
		else
			refusal.offered[slots[i] / WORD_BITS] |= (uint64_t)1
								 << slots[i] % WORD_BITS;
		if (is_nearer((enum reason)verdicts[i], refusal.nearest))
			refusal.nearest = (enum reason)verdicts[i];
	}
	fleet->highest_refused_priority = MAX(fleet->highest_refused_priority, pod->priority);
	pod_forget_refusal(pod);
	pod->history.refusal = xmemdup(&refusal, sizeof(refusal));
	pod->history.act_at_ms = 0;
	return pod->history.refusal;
}

bool refusal_was_offered(const struct refusal *refusal, const struct fleet *fleet, uint32_t slot)
{
	bool has_bit = slot < refusal->slot_count &&
		       (refusal->offered[slot / WORD_BITS] >> slot % WORD_BITS & 1) != 0;

	if (!has_bit && !refusal->met_unknown_node)
		return false;

	const struct node *node = fleet->nodes[slot];

	if (node == NULL || !node->is_present)
		return false;
	/* A node that came later may be one that the scheduler knew first. */
	return has_bit || node->added_revision > refusal->revision;
}

size_t refusal_offered(const struct refusal *refusal, const struct fleet *fleet, uint32_t *slots)
{
	size_t count = 0;

	for (uint32_t slot = 0; slot < fleet->slot_count; slot++) {
		if (refusal_was_offered(refusal, fleet, slot))
			slots[count++] = slot;
	}
	return count;
}
