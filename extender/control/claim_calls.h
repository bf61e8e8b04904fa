/*
 * The calls on ResourceClaims, made without the lock.
 *
 * A claim that slicefit makes for a pod is allocated once, by the bind that created it, and is
 * never used again: a later bind deletes it and makes another. So its UID stands for one attempt,
 * and no late write of an earlier attempt, or of an earlier leader, can reach the claim of a pod
 * that runs.
 */
#ifndef EXTENDER_CONTROL_CLAIM_CALLS_H
#define EXTENDER_CONTROL_CLAIM_CALLS_H

#include "kubeclient/list.h"
#include "kubeclient/objects.h"

struct kube_place claim_place(const char *namespace, const char *name, const char *subresource);
/* Of all namespaces, as they are now. The selector may be NULL. */
struct kube_reply claim_list(struct kube *kube, const char *label_selector, kube_visitor *visit,
			     void *context);
/* These three are for a claim that has been read. The first takes the patch. */
struct kube_reply claim_patch(struct kube *kube, const json_t *claim, const char *subresource,
			      json_t *patch);
/* Clears its allocation, unless it has changed since. */
struct kube_reply claim_release(struct kube *kube, const json_t *claim);
struct kube_reply claim_touch_object(struct kube *kube, const json_t *claim);

struct kube_reply claim_create(struct kube *kube, const struct kube_pod *pod, const json_t *claim);
/* Takes one from claim_allocated() to the cluster, in place of any that the pod has. */
struct kube_reply claim_allocate(struct kube *kube, const struct kube_pod *pod, json_t *claim);
/* It is a success if the claim with that UID is gone already. */
struct kube_reply claim_delete(struct kube *kube, const char *namespace, const char *name,
			       const char *uid);
/* Voids every allocation sent for the pod's claim so far. It is a 404 if the pod owns none. */
struct kube_reply claim_touch(struct kube *kube, const struct kube_pod *pod, const char *name);
/* Whether a reply says that a ResourceQuota has no room for the claim. */
bool claim_is_over_quota(const struct kube_reply *reply);

#endif
