/* What pods say to cluster-autoscaler and Karpenter, and what those read of them. */
#ifndef CLUSTER_AUTOSCALERS_H
#define CLUSTER_AUTOSCALERS_H

#include "common/json.h"
#include "scoring/ledger/fleet.h"

#define SAFE_TO_EVICT "cluster-autoscaler.kubernetes.io/safe-to-evict"
#define DO_NOT_DISRUPT "karpenter.sh/do-not-disrupt"
#define LABEL_SCALE_UP "slicefit.io/scale-up"
#define ANNOTATION_SCALE_UP_DELAY "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
/* As good as for ever. This very value marks a delay as slicefit's. */
#define SCALE_UP_DELAY_FOR_QUOTA "99999h"
#define SCALE_UP_REFUSAL "a scale-up pod only asks an autoscaler for a node, and never runs"

/* After its request has been read. A scale-up pod never runs, so it counts as asking nothing. */
void autoscalers_decode(const json_t *object, struct pod *pod);
/* Adds to the annotations of a Binding, if an autoscaler would misjudge where the pod could go. */
void autoscalers_keep_node(const struct fleet *fleet, const struct pod *pod, json_t *annotations);
/* Takes back all that slicefit has told them, from a copy of a pod. */
void autoscalers_forget(json_t *annotations);
/* Whether the pod's owner, and not slicefit, has asked that it not be evicted. */
bool autoscalers_are_told_to_spare(const json_t *annotations);

#endif
