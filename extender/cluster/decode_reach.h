/* Where a pod may run, from JSON to the core's type. */
#ifndef EXTENDER_CLUSTER_DECODE_REACH_H
#define EXTENDER_CLUSTER_DECODE_REACH_H

#include "common/json.h"
#include "scoring/requests/reach.h"

/* From a pod or a workload's template. The caller frees the result with reach_free(). */
void decode_reach(const json_t *pod, struct reach *out);

#endif
