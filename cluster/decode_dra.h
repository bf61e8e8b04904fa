/* DRA's objects, from JSON. The caller owns each result, which is NULL if it is of no concern. */
#ifndef CLUSTER_DECODE_DRA_H
#define CLUSTER_DECODE_DRA_H

#include "common/json.h"
#include "scoring/ledger/pod.h"
#include "scoring/model/dra.h"

/* On each claim that slicefit makes. */
#define LABEL_CLAIM "slicefit.io/claim"
/* That label's value on a claim which is for no pod, and repeats another claim's device. */
#define CLAIM_REMINDER "reminder"
/* What a pod's spec calls that claim. */
#define POD_CLAIM "slicefit-gpu"

struct resource_slice *decode_slice(const json_t *object);
struct resource_claim *decode_claim(const json_t *object);
struct taint_rule *decode_taint_rule(const json_t *object);
bool decode_is_reminder(const json_t *claim);
/* A list of the names of all of a pod's claims, with "" for one that has not been made. */
json_t *decode_claim_names(const json_t *pod);

/* The entry for that claim in a pod's spec. It is borrowed; NULL if there is none. */
json_t *decode_pod_claim(const json_t *pod);
/* A container that uses that claim is taken to request one of RESOURCE_DRA. */
void decode_container_claim(const json_t *resources, struct container_spec *out);
/* For a pod whose request has been read. */
void decode_pod_claims(const json_t *object, struct pod *pod);

#endif
