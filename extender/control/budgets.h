/* Disruption budgets, read when a preemption first looks into a namespace. */
#ifndef EXTENDER_CONTROL_BUDGETS_H
#define EXTENDER_CONTROL_BUDGETS_H

#include "kubeclient/client.h"
#include "scoring/waiting/victims.h"

/* Start from { 0 }. */
struct budgets {
	struct budget *items;
	size_t count;
	struct labels namespaces; /* as keys: those that have been read */
	struct labels wanted;     /* and those to read next */
};

/* Whether the victims' namespaces have all been read. Notes those that have not. */
bool budgets_cover(struct budgets *budgets, const struct victims *victims);
/* Reads the namespaces that were noted. */
int budgets_read(struct budgets *budgets, struct kube *kube, struct error *err);
/* Adds a budget that allows nothing, for one pod. */
void budgets_spare(struct budgets *budgets, const char *uid);
void budgets_free(struct budgets *budgets);

#endif
