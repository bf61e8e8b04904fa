/*
 * A thread that follows a collection for as long as it runs: it lists, watches, resumes, lists
 * again after a 410, and backs off through outages.
 */
#ifndef KUBECLIENT_WATCH_H
#define KUBECLIENT_WATCH_H

#include "kubeclient/list.h"

struct kube_watch;

/* All are called on the watch's thread. */
struct kube_watch_handlers {
	/* Before a list's first request. A list that fails begins again without ending. */
	void (*list_begin)(void *context);
	/* Whatever was not put since list_begin is gone. */
	void (*list_end)(void *context);
	kube_visitor *put;
	kube_visitor *remove;
};

/*
 * Strings and handlers must outlive the watch. A quiet one is renewed every renew_s seconds, so a
 * healthy age reaches a little over that. One that falls silent is replaced within twice that.
 */
struct kube_watch *kube_watch_start(struct kube *kube, const struct kube_collection *collection,
				    const struct kube_watch_handlers *handlers, void *context,
				    int renew_s);
/* Drops the list, watch or back-off in progress, and lists again. Does not wait. */
void kube_watch_relist(struct kube_watch *watch);
/* How long ago the handlers were last known to be up to date; INT64_MAX before the first list. */
int64_t kube_watch_age_ms(const struct kube_watch *watch);
/* Ends the thread promptly, and frees the watch. */
void kube_watch_stop(struct kube_watch *watch);

#endif
