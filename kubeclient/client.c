#include "kubeclient/client.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/log.h"
#include "kubeclient/request.h"

int kube_open(const char *kubeconfig_path, struct kube **out, struct error *err)
{
	return kube_open_context(kubeconfig_path, NULL, out, err);
}

int kube_open_context(const char *kubeconfig_path, const char *context, struct kube **out,
		      struct error *err)
{
	*out = NULL;
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return error_set(err, "libcurl could not start");
	signal(SIGPIPE, SIG_IGN);

	struct kube *kube = xcalloc(1, sizeof(*kube));

	kube->cancel_fd = eventfd(0, EFD_CLOEXEC);
	if (kube->cancel_fd < 0) {
		error_set(err, "eventfd: %s", strerror(errno));
		goto fail;
	}
	if (kube_config_find(kubeconfig_path, context != NULL ? context : "", &kube->config, err) <
	    0)
		goto fail;
	kube->pool = kube_pool_new(&kube->config, err);
	if (kube->pool == NULL)
		goto fail;
	kube->credentials = kube_credentials_new(&kube->config, kube->cancel_fd, err);
	if (kube->credentials == NULL)
		goto fail;
	if (kube->config.skips_verification)
		log_warn("the API server is not verified: the kubeconfig has "
			 "insecure-skip-tls-verify");
	*out = kube;
	return 0;
fail:
	kube_close(kube);
	return -1;
}

struct kube *kube_open_through(kube_sender *send, void *context)
{
	return xmemdup(&(struct kube){ .send = send, .context = context }, sizeof(struct kube));
}

const char *kube_namespace(const struct kube *kube)
{
	return kube->config.namespace != NULL ? kube->config.namespace : "default";
}

void kube_cancel(struct kube *kube)
{
	eventfd_write(kube->cancel_fd, 1);
}

void kube_close(struct kube *kube)
{
	if (kube == NULL)
		return;
	if (kube->send != NULL) {
		free(kube->context);
		free(kube);
		return;
	}
	kube_cancel(kube);
	kube_pool_free(kube->pool);
	kube_credentials_free(kube->credentials);
	kube_config_free(&kube->config);
	if (kube->cancel_fd >= 0)
		close(kube->cancel_fd);
	free(kube);
	curl_global_cleanup();
}

void kube_reply_free(struct kube_reply *reply)
{
	json_decref(reply->body);
	reply->body = NULL;
}

int kube_reply_check(struct kube_reply reply, const char *what, struct error *err)
{
	kube_reply_free(&reply);
	return reply.outcome == KUBE_OK ? 0
					: error_set(err, "cannot %s: %s", what, reply.error.text);
}
