/* What watches need of lists, beyond list.h. This header is kubeclient's own. */
#ifndef KUBECLIENT_PAGES_H
#define KUBECLIENT_PAGES_H

#include "kubeclient/list.h"

#define STATUS_NOT_FOUND 404

struct kube_version {
	char text[64];
};

struct kube_listing {
	const struct kube_collection *collection;
	kube_visitor *visit;
	void *context;
	int interrupt_fd;
	struct kube_version version; /* the result: where a watch takes over */
	char path[128];              /* and the path that was served, or "" */
	long status;                 /* of the last request */
};

int kube_list_pages(struct kube *kube, struct kube_listing *listing, struct error *err);
/* Finds the version that the store has reached at the probe's path, at the cost of one object. */
int kube_probe_version(struct kube *kube, struct kube_listing *probe, struct error *err);

/* Appends one of its paths and its selectors, leaving the URL ready for one more `key=value`. */
void kube_add_collection(struct buffer *url, const char *path,
			 const struct kube_collection *collection);

#endif
