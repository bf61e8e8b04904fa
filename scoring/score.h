/* What a placement costs, by each strategy. Lower is better; strategies do not compare. */
#ifndef SCORING_SCORE_H
#define SCORING_SCORE_H

#include "scoring/fit.h"

double score_cost(enum strategy strategy, const struct node *node, const struct usage *usage,
		  const struct request *request, const struct placement *placement);

#endif
