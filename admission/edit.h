/* What the webhook changes in a pod. Each edit, made a second time, changes nothing. */
#ifndef ADMISSION_EDIT_H
#define ADMISSION_EDIT_H

#include "common/json.h"
#include "scoring/delivery/delivery.h"

/* In the order they start, as a GPU request counts them. NULL past the last. */
json_t *container_at(const json_t *pod, size_t position);

/* Puts the item, which it takes, in an object's list, in place of one with the same key. */
void edit_put(json_t *object, const char *list_key, const char *key, json_t *item);

/* CUDA images preset NVIDIA_VISIBLE_DEVICES to "all", and NVIDIA's runtime would obey. */
void edit_hide_cards(json_t *container);
/* Takes the value. */
void edit_annotate(json_t *pod, const char *key, json_t *value);
/* Sets both the request and the limit, as a device needs. */
void edit_resource(json_t *container, const char *resource, int64_t units);
/* Drops what a scheduler wrote on the pod of which this one is a copy. */
void edit_forget_placement(json_t *pod);
void edit_scheduler(json_t *pod, const char *name);
void edit_gate(json_t *pod, const char *name);
/* For a toleration that the spec lacks. */
void edit_tolerate(json_t *spec, const struct toleration *toleration);
/* The request is the pod's, as it was when the delivery was chosen. */
void edit_deliver(json_t *pod, const struct request *request, const struct delivery *delivery,
		  const char *cap_image);

#endif
