/*
 * Pods and nodes written as lines of key=value, which a fuzzer edits far more fruitfully than JSON.
 * They become JSON, and go through the server's own decoders.
 */
#ifndef TESTS_FUZZ_SCENE_H
#define TESTS_FUZZ_SCENE_H

#include "common/json.h"
#include "scoring/ledger/fleet.h"

/*
 * Each line is an annotation, or after a digit a resource of that container: 0 is an init
 * container, 1 a sidecar, and 2 and 3 the app's.
 */
json_t *scene_pod(const char *lines);
/* Each line is a label, or the list of cards, or after a + an allocatable resource. */
struct node *scene_add_node(struct fleet *fleet, const char *name, const char *lines);
/* Binds copies of the pod to the node while they fit, and checks what each was granted. */
void scene_fill(struct fleet *fleet, struct node *node, json_t *pod);
/* Puts a copy on the node, as another scheduler would. */
void scene_force(struct fleet *fleet, const struct node *node, json_t *pod);
/* Checks that every MiB is accounted for, and says how many cards are over-committed. */
int64_t scene_account(const struct fleet *fleet);

#endif
