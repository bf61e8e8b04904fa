/* Runs a kubeconfig's `exec` credential plugin, such as those of EKS, GKE and AKS. */
#ifndef KUBECLIENT_PLUGIN_H
#define KUBECLIENT_PLUGIN_H

#include <stdint.h>

#include "kubeclient/config.h"

/*
 * Sets those of the secrets that the plugin gives, and their lifetime if they have one. The plugin
 * is killed after a minute, or once cancel_fd is readable.
 */
int kube_plugin_run(const struct kube_plugin *plugin, int cancel_fd,
		    char *secrets[static KUBE_SECRET_COUNT], int64_t *lifetime_ms,
		    struct error *err);

#endif
