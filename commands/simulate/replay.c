#include "commands/simulate/replay.h"

#include <math.h>

#include "common/text.h"
#include "scoring/ledger/feasible.h"
#include "scoring/ranking/cards.h"
#include "scoring/repack/repack.h"

/* No real UID has a space in it. */
#define POD_PREFIX "pod "
#define SCHEDULER_NAME "slicefit"
/* With --repack, the planner looks over the whole fleet this often in a run. */
#define REPACK_ROUNDS 50
/* A run has no clock, so for `maxMovesPerHour` an hour is the time in which so many pods arrive. */
#define PODS_PER_HOUR 250

struct running_pod {
	const struct pod_type *type;
	struct pod *pod; /* NULL unless it is running */
	struct allotment allotment;
};

struct past_move {
	uint32_t arrival; /* the last before it */
	const struct pool *pool;
};

struct run {
	const struct replay_setup *setup;
	struct fleet *fleet;
	struct picker picker;
	struct repack *repack;       /* or NULL */
	struct running_pod *running; /* by the timeline's numbers */
	size_t holders_made;
	uint32_t arrival;
	struct past_move *past_moves;
	size_t past_move_count;
	struct allotment total;
	bool is_measured;

	/* Sums over the arrivals that are measured. */
	double arrived_cards;
	double refused_cards;
	struct allotment summed;
	size_t sample_count;
	size_t placed_count;
	size_t move_count;
	size_t curve_samples[LOAD_PERCENT_MAX + 1];
};

/* A move, in terms that outlast changes to the fleet. */
struct planned_move {
	struct running_pod *running;
	struct node *to;
	struct request request;
};

/* Takes what the request owns. Each pod is a workload of its own, and ready at once. */
static void add_pod(struct run *run, struct running_pod *running, struct request request)
{
	struct pod *pod = running->pod = xcalloc(1, sizeof(*pod));

	pod->uid = xasprintf(POD_PREFIX "%td", running - run->running);
	pod->is_admitted = true;
	pod->request = request;
	pod->constraints = running->type->node_set->constraints; /* borrowed */
	if (run->repack != NULL && running->type->is_movable) {
		pod->workload = xstrdup(pod->uid);
		pod->scheduler_name = request_wants_gpu(&request) ? xstrdup(SCHEDULER_NAME) : NULL;
		pod->mobility = (struct mobility){ .is_replica = true,
						   .is_ready = true,
						   .is_delivered = running->type->needs_admission };
	}
	fleet_put_pod(run->fleet, pod);
}

static void remove_pod(struct run *run, struct running_pod *running)
{
	running->pod->constraints = (struct node_constraints){ 0 };
	fleet_remove_pod(run->fleet, running->pod);
	running->pod = NULL;
}

/* Here a holder reports its card at once, and leaves with its last tenant. */
static void open_card(struct run *run, const struct node *node)
{
	char *name = xasprintf("holder %zu", run->holders_made++);
	struct pod *pod = pod_new_holder("", name, node->facts.name);

	*pod->holder = (struct holder){ .is_ready = true };
	TEXT_SET(pod->holder->uuid, name);
	fleet_put_pod(run->fleet, pod);
	free(name);
}

static void close_idle_cards(struct run *run, struct node *node)
{
	for (size_t i = node_usage(node)->card_count; i-- > 0;) {
		const struct card *card = &node_usage(node)->cards[i];

		if (card->holder != NULL && card->tenant_count == 0)
			fleet_remove_pod(run->fleet, fleet_pod(run->fleet, card->holder->uid));
	}
}

static void account(struct run *run, struct node *node, struct allotment allotment, double sign)
{
	run->total.granted_cards += sign * allotment.granted_cards;
	run->total.needed_cards += sign * allotment.needed_cards;
	run->picker.spare[node->slot].cards -= sign * allotment.granted_cards;
	picker_node_changed(&run->picker, node, sign < 0);
}

/* FGD picks the card too, unless the pod is a planner's replacement. */
static void bind_pod(struct run *run, struct running_pod *running, struct node *node,
		     bool is_chosen)
{
	struct pod *pod = running->pod;
	struct ask ask = fleet_ask(run->fleet, &pod->request);
	struct placement placement;
	struct grant grant;

	while (fit(node, node_usage(node), ask, &placement) == REASON_CARD_NEEDED)
		open_card(run, node);
	if (is_chosen && run->picker.fgd != NULL)
		fgd_choose_card(run->picker.fgd, &pod->request, node, &placement);
	running->allotment = allotment_of(ask, node, node_usage(node), &placement);
	fit_grant(node, node_usage(node), &placement, &grant);
	fleet_assign(run->fleet, pod, node, &grant, POD_BOUND);
	account(run, node, running->allotment, 1);
}

static void depart(struct run *run, struct running_pod *running)
{
	if (running->pod == NULL)
		return;

	struct node *node = running->pod->node;

	remove_pod(run, running);
	close_idle_cards(run, node);
	account(run, node, running->allotment, -1);
}

static struct running_pod *running_of(const struct run *run, const struct pod *pod)
{
	const char *digits = text_after(pod->uid, POD_PREFIX);
	int64_t number;

	return digits != NULL && text_parse_count(digits, UINT32_MAX, &number)
		       ? &run->running[number]
		       : NULL;
}

/* The pods that were in the cluster are part of the scenery. */
static enum hindrance keep_real_pods(void *run, const struct pod *pod)
{
	return running_of(run, pod) != NULL ? HINDRANCE_NONE : HINDRANCE_PART_OF_NODE;
}

static size_t count_recent_moves(void *context, const struct pool *pool)
{
	const struct run *run = context;
	size_t count = 0;

	for (size_t i = run->past_move_count;
	     i-- > 0 && run->arrival - run->past_moves[i].arrival < PODS_PER_HOUR;)
		count += run->past_moves[i].pool == pool;
	return count;
}

static void carry_out_step(struct run *run)
{
	size_t step_count;
	const struct step *step = repack_steps(run->repack, &step_count);
	size_t count = step->move_count;
	struct planned_move *moves = xcalloc(count, sizeof(*moves));

	for (size_t i = 0; i < count; i++) {
		moves[i].running = running_of(run, step->moves[i].pod);
		moves[i].to = step->moves[i].to;
		*ARRAY_PUSH(run->past_moves, run->past_move_count) =
			(struct past_move){ run->arrival, step->moves[i].pod->node->pool };
		request_copy(&step->moves[i].replacement->request, &moves[i].request);
	}
	for (size_t i = 0; i < count; i++) {
		depart(run, moves[i].running);
		add_pod(run, moves[i].running, moves[i].request);
		bind_pod(run, moves[i].running, moves[i].to, false);
	}
	run->move_count += run->is_measured ? count : 0;
	free(moves);
}

static bool arrive(struct run *run, const struct event *event)
{
	struct running_pod *running = &run->running[event->pod];
	struct request request;

	running->type = event->type;
	pod_type_request(event->type, run->fleet, &request);
	add_pod(run, running, request);

	struct node *node = picker_choose(&run->picker, event->type, running->pod);

	if (node == NULL && run->repack != NULL && request_wants_gpu(&request) &&
	    repack_make_room(run->repack, running->pod)) {
		carry_out_step(run);
		node = picker_choose(&run->picker, event->type, running->pod);
	}
	if (node != NULL)
		bind_pod(run, running, node, true);
	else
		remove_pod(run, running);
	return node != NULL;
}

static double percent_of_fleet(const struct run *run, double cards)
{
	return 100 * cards / run->setup->workload->fleet_cards;
}

/* As in FGD's paper, a point of the curve is the mean over the arrivals that round to it. */
static void sample(struct run *run, const struct pod_type *type, bool is_placed,
		   struct outcome *out)
{
	run->arrived_cards += type->cards;
	run->refused_cards += is_placed ? 0 : type->cards;
	run->summed.granted_cards += run->total.granted_cards;
	run->summed.needed_cards += run->total.needed_cards;
	run->sample_count++;
	run->placed_count += is_placed;
	if (run->setup->protocol.has_churn)
		return;

	long point = lround(percent_of_fleet(run, run->arrived_cards));

	out->curve[point] += percent_of_fleet(run, run->total.needed_cards);
	run->curve_samples[point]++;
}

static double stranded_if_short(const struct run *run, uint32_t slot, double cards)
{
	struct host per_card = run->setup->workload->host_per_card;
	struct amounts spare = run->picker.spare[slot];
	bool is_usable = run->picker.is_open[slot] &&
			 spare.cpu_milli >= cards * (double)per_card.cpu_milli &&
			 spare.memory_mib >= cards * (double)per_card.memory_mib;

	return is_usable ? 0 : cards;
}

/* Each free device, or free part of a card, that a pod of its size and the mean appetite can't use.
 */
static double stranded_cards(const struct run *run, struct node *node)
{
	const struct usage *usage = node_usage(node);
	double cards = 0;

	for (size_t i = 0; i < usage->card_count; i++)
		cards += stranded_if_short(run, node->slot,
					   (double)card_free_mib(&usage->cards[i]) /
						   (double)MAX(1, usage->cards[i].usable_mib));
	for (size_t i = 0; i < usage->offer_count; i++) {
		const struct offer *offer = &node->inventory.offers[i];

		if (!offer_kind(offer)->has_cards && offer->withheld == FITS && !offer->overlaps)
			cards += (double)MAX(0, offer->units - usage->offers[i].units) *
				 stranded_if_short(run, node->slot,
						   offer_card_share(offer) /
							   (double)offer->replicas);
	}
	return cards;
}

static void sum_up(const struct run *run, struct outcome *out)
{
	struct protocol protocol = run->setup->protocol;
	struct allotment mean = run->total;
	double stranded = 0;

	if (protocol.has_churn && run->sample_count > 0)
		mean = (struct allotment){ run->summed.granted_cards / (double)run->sample_count,
					   run->summed.needed_cards / (double)run->sample_count };
	for (size_t slot = 0; slot < run->fleet->slot_count; slot++) {
		if (run->picker.totals[slot].cards > 0)
			stranded += stranded_cards(run, run->fleet->nodes[slot]);
	}
	out->figures[FIGURE_ALLOCATED] = percent_of_fleet(run, mean.needed_cards);
	out->figures[FIGURE_OVERSIZE] =
		percent_of_fleet(run, fmax(0, mean.granted_cards - mean.needed_cards));
	out->figures[FIGURE_STRANDED] = percent_of_fleet(run, stranded);
	out->figures[FIGURE_REFUSED] =
		run->arrived_cards > 0 ? 100 * run->refused_cards / run->arrived_cards : 0;
	out->figures[FIGURE_MOVES] =
		100 * (double)run->move_count / (double)MAX(1, run->placed_count);

	/* On a small fleet one pod can leap several points, which then repeat the last. */
	for (int64_t point = 0; !protocol.has_churn && point <= protocol.percent; point++) {
		if (run->curve_samples[point] > 0)
			out->curve[point] /= (double)run->curve_samples[point];
		else if (point > 0)
			out->curve[point] = out->curve[point - 1];
	}
}

void replay(const struct replay_setup *setup, struct outcome *out)
{
	struct timeline timeline = timeline_draw(setup->workload, setup->protocol, setup->seed);
	struct run run = {
		.setup = setup,
		.fleet = setup->fleet,
		.running = xcalloc(timeline.pod_count, sizeof(struct running_pod)),
	};

	*out = (struct outcome){ 0 };
	picker_start(&run.picker, setup->fleet, setup->workload, setup->contender, setup->seed);
	run.picker.sees_only_gpu_pods = setup->sees_only_gpu_pods;
	/* With a name, the pods without a GPU are foreign, as they name no scheduler. */
	run.fleet->scheduler_name = setup->sees_only_gpu_pods ? SCHEDULER_NAME : NULL;
	if (setup->repacks)
		run.repack = repack_new(run.fleet,
					(struct repack_rules){ .hindrance = keep_real_pods,
							       .recent_moves = count_recent_moves,
							       .context = &run });
	for (size_t i = 0; i < timeline.event_count; i++) {
		const struct event *event = &timeline.events[i];

		if (event->type == NULL) {
			depart(&run, &run.running[event->pod]);
			continue;
		}

		run.arrival = event->pod;
		run.is_measured = event->time >= timeline.measured_from;
		while (setup->repacks &&
		       event->pod % (timeline.pod_count / REPACK_ROUNDS + 1) == 0 &&
		       repack_next(run.repack, REPACK_ALL_AT_ONCE) == REPACK_STEP)
			carry_out_step(&run);

		bool is_placed = arrive(&run, event);

		if (run.is_measured)
			sample(&run, event->type, is_placed, out);
		if (setup->on_progress != NULL)
			setup->on_progress(setup->context,
					   (double)i / (double)timeline.event_count);
	}
	sum_up(&run, out);
	for (size_t i = 0; i < timeline.pod_count; i++)
		depart(&run, &run.running[i]);
	repack_free(run.repack);
	picker_stop(&run.picker);
	free(run.running);
	free(run.past_moves);
	free(timeline.events);
}
