#include "scoring/ledger/fractions.h"

#include <string.h>

#include "common/text.h"

struct candidate {
	int16_t card;
	enum reason readiness; /* FITS, REASON_CARD_OPENING or REASON_CARD_NEEDED */
	int64_t mib;
	int64_t order; /* lowest first */
};

struct search {
	const struct node *node;
	const struct usage *usage;
	const struct offer *offer;
	struct ask ask;
	size_t wanted;
	enum mode mode;
	struct candidate candidates[2 * CARDS_MAX]; /* best first */
	size_t candidate_count;
	size_t large_enough_count;
	enum reason obstacle;
};

enum reason fractions_suit(const struct offer *offer, const struct settings *settings,
			   struct ask ask, const struct gpu_request *gpu_request)
{
	bool is_capped = offer_kind(offer)->is_capped;

	if (!need_is_declared(ask_need(ask, gpu_request)))
		return REASON_NO_SIZE;
	if (is_capped != ask.request->is_capped)
		return is_capped ? REASON_NO_CAP : REASON_CAP_OFF;
	if (!is_capped && strlen(gpu_request->container) > FRACTION_CONTAINER_LENGTH_MAX)
		return REASON_CONTAINER_NAME;
	if (settings->runtime_class[0] != '\0' &&
	    !text_equal(settings->runtime_class, ask.request->runtime_class))
		return REASON_RUNTIME_CLASS;
	return FITS;
}

int64_t fractions_booked_mib(const struct offer *offer, const struct settings *settings,
			     struct need need)
{
	(void)settings;
	return offer_need_mib(offer, need);
}

int64_t fractions_peak_mib(struct ask ask, int64_t card_usable_mib)
{
	struct peak peak = { 0 };

	for (size_t i = 0; i < ask.request->gpu_request_count; i++) {
		const struct gpu_request *gpu_request = &ask.request->gpu_requests[i];

		peak_add(&peak, gpu_request->role,
			 need_mib(ask_need(ask, gpu_request), card_usable_mib));
	}
	return peak.highest;
}

int64_t fractions_openable_cards(const struct node *node, const struct usage *usage)
{
	const struct offer *whole = inventory_offer(&node->inventory, RESOURCE_GPU);

	if (node->inventory.is_dedicated || whole == NULL || usage->was_reconfigured ||
	    (node->inventory.findings & FINDING_CAP_FAILED))
		return 0;
	return MAX(0, MIN(whole->units - usage->offers[whole - node->inventory.offers].units,
			  CARDS_MAX - (int64_t)usage->card_count));
}

bool fractions_are_unguarded(const struct node *node, const struct usage *usage)
{
	return node->inventory.is_dedicated ? usage->has_unguarded_card : usage->bypasses_plugin;
}

static bool is_within_limits(struct ask ask, int64_t card_usable_mib)
{
	for (size_t i = 0; i < ask.request->gpu_request_count; i++) {
		const struct gpu_request *gpu_request = &ask.request->gpu_requests[i];

		if (need_is_declared(gpu_request->limit) &&
		    need_mib(gpu_request->limit, card_usable_mib) <
			    need_mib(ask_need(ask, gpu_request), card_usable_mib))
			return false;
	}
	return true;
}

/* How far from ready a card is. */
static int delay(enum reason readiness)
{
	if (readiness == FITS)
		return 0;
	return readiness == REASON_CARD_OPENING ? 1 : 2;
}

static bool is_better(const struct candidate *a, const struct candidate *b)
{
	if (a->readiness != b->readiness)
		return delay(a->readiness) < delay(b->readiness);
	return a->order < b->order;
}

static enum reason check_card(const struct search *search, const struct card *card, int64_t mib)
{
	if (!is_within_limits(search->ask, card->usable_mib))
		return REASON_LIMIT;
	if (card->state == CARD_CLOSED || mib > card_free_mib(card))
		return REASON_MEMORY_TAKEN;
	if ((card->modes & ~(unsigned)search->mode) != 0 ||
	    card->capped_count != (search->ask.request->is_capped ? card->tenant_count : 0))
		return REASON_MODE_TAKEN;
	if (search->ask.request->is_capped && card->holder != NULL &&
	    card->holder->holder->lacks_check)
		return REASON_MODE_TAKEN;
	if (search->mode == MODE_MPS && card->tenant_count > 0 &&
	    node_settings(search->node)->trust == TRUST_NAMESPACE &&
	    !text_equal(card->namespace, search->ask.request->namespace))
		return REASON_OTHER_NAMESPACE;
	return FITS;
}

static void consider(struct search *search, const struct card *card, int16_t index)
{
	int64_t mib = fractions_peak_mib(search->ask, card->usable_mib);

	if (mib > card->usable_mib)
		return;
	search->large_enough_count++;

	enum reason reason = check_card(search, card, mib);

	if (reason != FITS) {
		if (reason != REASON_MEMORY_TAKEN)
			search->obstacle = reason;
		return;
	}

	bool spreads = node_settings(search->node)->strategy == STRATEGY_SPREAD;
	int64_t left_mib = card_free_mib(card) - mib;
	struct candidate added = { index, FITS, mib, spreads ? -left_mib : left_mib };
	size_t at = search->candidate_count++;

	if (card->state == CARD_OPENING)
		added.readiness = index == NEW_CARD ? REASON_CARD_NEEDED : REASON_CARD_OPENING;
	for (; at > 0 && is_better(&added, &search->candidates[at - 1]); at--)
		search->candidates[at] = search->candidates[at - 1];
	search->candidates[at] = added;
}

/* The operator gives a container one size for all its cards, so they must agree on it. */
static enum reason pick(const struct search *search, struct placement *out)
{
	for (size_t first = 0; first + search->wanted <= search->candidate_count; first++) {
		out->count = 0;
		for (size_t i = first; i < search->candidate_count; i++) {
			const struct candidate *candidate = &search->candidates[i];

			if (candidate->mib != search->candidates[first].mib)
				continue;
			out->takes[out->count++] = (struct take){
				.offer = (uint16_t)(search->offer - search->node->inventory.offers),
				.card = candidate->card,
				.mode = search->mode,
				.units = 1,
				.mib = candidate->mib,
			};
			if (out->count == search->wanted)
				return candidate->readiness;
		}
	}
	out->count = 0;
	if (search->node->inventory.is_dedicated && search->large_enough_count < search->wanted)
		return REASON_TOO_FEW_DEVICES;
	return search->obstacle;
}

static enum reason fit_in_mode(struct search *search, enum mode mode, struct placement *out)
{
	const struct card unopened = { .state = CARD_OPENING,
				       .usable_mib = search->offer->usable_mib };
	size_t openable = (size_t)fractions_openable_cards(search->node, search->usage);

	search->mode = mode;
	search->candidate_count = search->large_enough_count = 0;
	search->obstacle = REASON_MEMORY_TAKEN;
	for (size_t i = 0; i < search->usage->card_count; i++)
		consider(search, &search->usage->cards[i], (int16_t)i);
	for (size_t i = 0; i < MIN(openable, search->wanted); i++)
		consider(search, &unopened, NEW_CARD);
	return pick(search, out);
}

static bool has_only_closed_cards(const struct usage *usage)
{
	for (size_t i = 0; i < usage->card_count; i++) {
		if (usage->cards[i].state != CARD_CLOSED)
			return false;
	}
	return true;
}

enum reason fractions_fit(struct stock stock, struct ask ask, struct placement *out)
{
	const struct node *node = stock.node;
	const struct usage *usage = stock.usage;
	const struct offer *offer = stock.offer;
	const struct gpu_request *gpu_requests = ask.request->gpu_requests;

	if (offer->withheld == FITS && offer->units == 0)
		return REASON_TOO_FEW_DEVICES;
	for (size_t i = 0; i < ask.request->gpu_request_count; i++) {
		enum reason reason = offer_suits(offer, node->pool, ask, &gpu_requests[i]);

		if (reason != FITS)
			return reason;
	}
	if (fractions_peak_mib(ask, offer->usable_mib) > offer->usable_mib)
		return REASON_TOO_SMALL;
	if (fractions_are_unguarded(node, usage))
		return REASON_CARD_UNKNOWN;
	if ((node->inventory.findings & FINDING_CAP_FAILED) && has_only_closed_cards(usage))
		return REASON_CAP_FAILED;

	unsigned modes = ask_modes(ask, gpu_requests, offer, node->pool);
	struct search search; /* large, and on the hot path: only what is read gets set */

	search.node = node;
	search.usage = usage;
	search.offer = offer;
	search.ask = ask;
	search.wanted = (size_t)gpu_requests->units;
	if (modes != (MODE_TIME_SLICING | MODE_MPS))
		return fit_in_mode(&search, (enum mode)modes, out);

	/* A pod that takes either gets the mode that isolates faults, unless that means waiting. */
	struct placement as_mps;
	enum reason reason = fit_in_mode(&search, MODE_TIME_SLICING, out);
	enum reason mps_reason = fit_in_mode(&search, MODE_MPS, &as_mps);

	if (as_mps.count == 0 || (out->count > 0 && delay(reason) <= delay(mps_reason)))
		return reason;
	*out = as_mps;
	return mps_reason;
}

int64_t fractions_largest_gap_mib(struct stock stock)
{
	int64_t gap_mib = 0;

	if (fractions_openable_cards(stock.node, stock.usage) > 0)
		return stock.offer->usable_mib;
	for (size_t i = 0; i < stock.usage->card_count; i++) {
		if (stock.usage->cards[i].state != CARD_CLOSED)
			gap_mib = MAX(gap_mib, card_free_mib(&stock.usage->cards[i]));
	}
	return gap_mib;
}
