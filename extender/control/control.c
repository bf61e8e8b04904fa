#include "extender/control/control.h"

#include "extender/control/advice.h"
#include "extender/control/binder.h"
#include "extender/control/claim_check.h"
#include "extender/control/claims.h"
#include "extender/control/departures.h"
#include "extender/control/dra_fence.h"
#include "extender/control/fence.h"
#include "extender/control/gates.h"
#include "extender/control/hold_sweep.h"
#include "extender/control/holders.h"
#include "extender/control/moves.h"
#include "extender/control/notices.h"
#include "extender/control/oversize.h"
#include "extender/control/preemption.h"
#include "extender/control/recuts.h"
#include "extender/control/scale_up.h"
#include "extender/control/scale_up_delay.h"
#include "extender/control/wake.h"

/* How long a controller may keep the scheduler's calls waiting. */
#define SLICE_US 500
#define SWEEP_NOTES_MS 60000

/* They are tended, and told of events, in this order. */
static const struct controller_type *const types[] = {
	&notices_controller,    &holders_controller,        &departures_controller,
	&wake_controller,       &preemption_controller,     &binder_controller,
	&claims_controller,     &dra_fence_controller,      &advice_controller,
	&recuts_controller,     &moves_controller,          &oversize_controller,
	&scale_up_controller,   &scale_up_delay_controller, &gates_controller,
	&hold_sweep_controller,
};

static struct controller *enter(struct control *control, size_t index)
{
	struct controller *controller = &control->controllers[index];

	controller->now_ms = control->clock_us() / 1000;
	return controller;
}

/* Controllers call each other, which must not lengthen the slice of either. */
static struct controller *begin_slice(struct control *control, size_t index)
{
	struct controller *controller = enter(control, index);

	controller->slice_ends_us = control->clock_us() + SLICE_US;
	controller->steps_before_yield = 0;
	return controller;
}

struct controller *control_enter(struct control *control, const struct controller_type *type)
{
	size_t index = 0;

	while (control->controllers[index].type != type)
		index++;
	return enter(control, index);
}

void control_tell(struct control *control, enum pod_event event, struct pod *pod)
{
	for (size_t i = 0; control->state->role == ROLE_ACTIVE && i < COUNT_OF(types); i++) {
		if (types[i]->on[event] != NULL)
			types[i]->on[event](begin_slice(control, i), pod);
	}
}

static void tell_of_arrival(struct control *control, struct pod *pod)
{
	control_tell(control, POD_EVENT_NEW, pod);
}

static void tell_of_end(struct control *control, struct pod *pod)
{
	control_tell(control, POD_EVENT_GONE, pod);
}

struct control *control_new(struct state *state, struct kube *kube, int64_t (*clock_us)(void))
{
	struct control *control =
		xcalloc(1, sizeof(*control) + COUNT_OF(types) * sizeof(struct controller));

	control->state = state;
	control->clock_us = clock_us;
	control->fence = fence_new(control, kube);
	control->claim_checker = claim_checker_new(state, kube);
	jobs_init(&control->jobs);
	for (size_t i = 0; i < COUNT_OF(types); i++)
		control->controllers[i] = (struct controller){
			.type = types[i],
			.control = control,
			.state = state,
			.fleet = state->fleet,
			.own = xcalloc(1, types[i]->own_size),
		};
	state->control = control;
	state->on_pod_new = tell_of_arrival;
	state->on_pod_gone = tell_of_end;
	return control;
}

void control_end_term(struct control *control)
{
	jobs_discard(&control->jobs);
	for (size_t i = 0; i < COUNT_OF(types); i++)
		controller_reset(enter(control, i));
}

void control_free(struct control *control)
{
	if (control == NULL)
		return;
	control_end_term(control);
	for (size_t i = 0; i < COUNT_OF(types); i++)
		free(control->controllers[i].own);
	jobs_destroy(&control->jobs);
	claim_checker_free(control->claim_checker);
	fence_free(control->fence);
	free(control);
}

/* Returns whether it had to yield. */
static bool tend(struct controller *controller)
{
	if (!state_may_act(controller->state) || jobs_are_backed_up(&controller->control->jobs) ||
	    controller->now_ms < controller->due_ms)
		return false;
	controller->due_ms = controller->now_ms + MAX(1, controller->type->period_ms);
	controller->type->tend(controller);
	return controller->due_ms == 0;
}

bool control_tend(struct control *control)
{
	int64_t now_ms = control->clock_us() / 1000;
	bool sweeps = now_ms - control->notes_swept_ms >= SWEEP_NOTES_MS;
	bool has_more = false;

	if (sweeps)
		control->notes_swept_ms = now_ms;
	for (size_t i = 0; i < COUNT_OF(types); i++) {
		state_lock(control->state);
		if (sweeps)
			controller_visit_notes(&control->controllers[i], NULL);

		bool has_yielded = types[i]->tend != NULL && tend(begin_slice(control, i));

		state_unlock(control->state);
		if (has_yielded && control->pause != NULL)
			control->pause();
		has_more |= has_yielded;
	}
	return has_more;
}
