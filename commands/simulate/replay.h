/* Plays a timeline on a fleet. A pod that fits is placed, and one that does not is dropped. */
#ifndef COMMANDS_SIMULATE_REPLAY_H
#define COMMANDS_SIMULATE_REPLAY_H

#include "commands/simulate/picker.h"
#include "commands/simulate/timeline.h"

enum figure {
	FIGURE_ALLOCATED, /* and needed; these three are percentages of the fleet's GPUs */
	FIGURE_OVERSIZE,  /* granted beyond what the pods need */
	FIGURE_STRANDED,  /* free at the end, on nodes without the CPU or memory to use it */
	FIGURE_REFUSED,   /* a percentage of the GPU demand that arrived */
	FIGURE_MOVES,     /* for 100 pods that were placed */
	FIGURE_COUNT,
};

/* The end of a fill, or the mean of a churn after its warm-up. */
struct outcome {
	double figures[FIGURE_COUNT];
	double curve[LOAD_PERCENT_MAX + 1]; /* of a fill: allocated, by the percentage arrived */
};

struct replay_setup {
	struct fleet *fleet; /* is left as it was found */
	const struct workload *workload;
	struct protocol protocol;
	enum contender contender;
	bool sees_only_gpu_pods;
	bool repacks;
	uint64_t seed;
	void (*on_progress)(void *context, double part_done); /* or NULL */
	void *context;
};

void replay(const struct replay_setup *setup, struct outcome *out);

#endif
