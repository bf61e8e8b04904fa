/* The ResourceClaims that slicefit makes, and their allocations. The caller owns results. */
#ifndef CLUSTER_CLAIM_H
#define CLUSTER_CLAIM_H

#include "common/json.h"
#include "scoring/ledger/fleet.h"

/* For a pod that is charged to its node: the claim, with the status that it is to be given. */
json_t *claim_allocated(const struct pod *pod);
/* For a pod that waits: what it needs, in terms that an autoscaler can simulate. */
json_t *claim_wanted(const struct fleet *fleet, const struct pod *pod);

/* The DeviceClass of one that claim_allocated() made. */
const char *claim_device_class(const json_t *claim);
/* The driver reads a class's configuration from the allocation, not from the class. */
void claim_add_class_config(json_t *claim, const json_t *device_class);
bool claim_is_owned_by(const json_t *claim, const char *pod_uid);
/* Whether an unbound pod names it, or it was made for that pod. */
bool claim_is_for(const json_t *claim, const struct pod *pod);
/* A scheduler adds its finalizer before it writes an allocation. */
bool claim_is_being_allocated(const json_t *claim);
/* Of its allocation. It is empty if several nodes can reach all of the devices. */
const char *claim_node_name(const json_t *claim);

/* A claim that only tells schedulers that DRIVER/POOL/DEVICE is in use, and the status for it. */
json_t *claim_reminder(const char *device);
json_t *claim_reminder_status(const json_t *reminder);
const char *claim_reminder_device(const json_t *reminder);

#endif
