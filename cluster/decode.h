/* Nodes and Pods, from JSON to the core's types. A field of the wrong type counts as absent. */
#ifndef CLUSTER_DECODE_H
#define CLUSTER_DECODE_H

#include "common/json.h"
#include "scoring/ledger/pod.h"

#define LABEL_HOLDER "slicefit.io/holder"
#define GATE_QUOTA "slicefit.io/quota"

/* False, with nothing to free, if it has no valid name. */
bool decode_node(const json_t *node, struct node_facts *out);

void decode_labels(const json_t *object, struct labels *out);

/* From a pod or a workload's template, into which the result points. */
void decode_pod_spec(const json_t *pod, struct pod_spec *out);
/* The caller owns the result. A pod with no UID gets NAMESPACE/NAME in its place. */
struct pod *decode_pod(const json_t *object);
/* The part of that which says whose the pod is, and whether it may be moved. */
void decode_ownership(const json_t *object, struct pod *pod);
/* The name of the pod's first scheduling gate that is not slicefit's; or NULL. */
const char *decode_other_gate(const json_t *pod);
/* A node's or a pod's condition of that type, or NULL. */
const json_t *decode_condition(const json_t *object, const char *type);
/* Whether it has succeeded or failed, and so uses nothing. */
bool decode_is_finished(const json_t *pod);

/* A string, or a number as manifests have it. 0 if it is neither. */
int64_t decode_quantity(const json_t *value, enum quantity_unit unit);

#endif
