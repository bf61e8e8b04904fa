#include "kubeclient/credentials.h"

#include <ctype.h>
#include <string.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "kubeclient/plugin.h"

#define SECRET_MAX_BYTES MIB
#define REREAD_FILES_MS 10000
#define RENEW_AHEAD_MS 60000
/* However often the server rejects them, credentials are fetched no faster than this. */
#define RENEW_PAUSE_MS 500
#define NEVER_MS (INT64_MAX / 2)

struct kube_credentials {
	const struct kube_config *config;
	int cancel_fd;

	pthread_mutex_t lock;
	pthread_cond_t renewed;
	pthread_t renewer;
	bool has_renewer;
	bool is_renewing;
	bool has_failed; /* the last renewal did, for this reason */
	struct error failure;
	struct kube_identity *current;
	int64_t renewed_ms;
	int64_t due_ms;
	int64_t expiry_ms;
};

void kube_identity_release(struct kube_identity *identity)
{
	if (identity == NULL || atomic_fetch_sub(&identity->references, 1) > 1)
		return;
	for (size_t i = 0; i < KUBE_SECRET_COUNT; i++)
		free(identity->secrets[i]);
	free(identity);
}

static bool are_alike(const struct kube_identity *a, const struct kube_identity *b)
{
	for (size_t i = 0; i < KUBE_SECRET_COUNT; i++) {
		if (a->secrets[i] != b->secrets[i] && !text_equal(a->secrets[i], b->secrets[i]))
			return false;
	}
	return true;
}

static int read_source(const struct kube_source *source, char **secret, struct error *err)
{
	struct buffer text = { 0 };
	int rc = 0;

	if (source->path != NULL)
		rc = file_read(source->path, SECRET_MAX_BYTES, &text, err);
	else if (source->text != NULL)
		buffer_add(&text, source->text);
	if (rc == 0 && text.length > 0)
		*secret = xstrdup(text_trim(text.bytes));
	else if (rc == 0 && source->path != NULL)
		rc = error_set(err, "%s: the file is empty", source->path);
	buffer_free(&text);
	return rc;
}

/* A token goes into a header. */
static int check_token(const char *token, struct error *err)
{
	for (; token != NULL && *token != '\0'; token++) {
		if (!isprint((unsigned char)*token))
			return error_set(err, "the token must be one line of ASCII text");
	}
	return 0;
}

static struct kube_identity *read_identity(const struct kube_config *config, struct error *err)
{
	struct kube_identity *identity = xcalloc(1, sizeof(*identity));
	int rc = 0;

	atomic_init(&identity->references, 1);
	for (size_t i = 0; i < KUBE_SECRET_COUNT && rc == 0; i++)
		rc = read_source(&config->sources[i], &identity->secrets[i], err);
	if (rc == 0 && check_token(identity->secrets[KUBE_TOKEN], err) == 0)
		return identity;
	kube_identity_release(identity);
	return NULL;
}

/* Takes the identity, which is NULL if renewal failed: the old one then serves until it expires. */
static void install(struct kube_credentials *credentials, struct kube_identity *identity,
		    int64_t lifetime_ms)
{
	int64_t now_ms = clock_now_ms();
	int64_t keep_ms = REREAD_FILES_MS;

	credentials->renewed_ms = now_ms;
	credentials->has_failed = identity == NULL;
	if (identity == NULL) {
		keep_ms = MIN(keep_ms, (credentials->expiry_ms - now_ms) / 2);
	} else {
		if (credentials->config->plugin.arguments != NULL)
			keep_ms = lifetime_ms - MIN(lifetime_ms / 2, RENEW_AHEAD_MS);
		/* By a clock that is off, new credentials can seem expired. The server judges. */
		credentials->expiry_ms = now_ms + MAX(lifetime_ms, RENEW_PAUSE_MS);
	}
	credentials->due_ms = now_ms + MAX(keep_ms, RENEW_PAUSE_MS);

	if (identity == NULL ||
	    (credentials->current != NULL && are_alike(credentials->current, identity))) {
		kube_identity_release(identity);
		return;
	}
	kube_identity_release(credentials->current);
	credentials->current = identity;
}

static void *renew(void *argument)
{
	struct kube_credentials *credentials = argument;
	const struct kube_plugin *plugin = &credentials->config->plugin;
	int64_t lifetime_ms = NEVER_MS;
	struct error err = { "" };
	struct kube_identity *identity = read_identity(credentials->config, &err);

	if (identity != NULL && plugin->arguments != NULL &&
	    (kube_plugin_run(plugin, credentials->cancel_fd, identity->secrets, &lifetime_ms,
			     &err) < 0 ||
	     check_token(identity->secrets[KUBE_TOKEN], &err) < 0)) {
		kube_identity_release(identity);
		identity = NULL;
	}

	pthread_mutex_lock(&credentials->lock);
	if (identity == NULL && clock_now_ms() < credentials->expiry_ms)
		log_warn("keeping the old credentials", "error", err.text);
	install(credentials, identity, lifetime_ms);
	credentials->failure = err;
	credentials->is_renewing = false;
	pthread_cond_broadcast(&credentials->renewed);
	pthread_mutex_unlock(&credentials->lock);
	return NULL;
}

static void renew_if_due(struct kube_credentials *credentials)
{
	if (credentials->is_renewing || clock_now_ms() < credentials->due_ms)
		return;
	if (credentials->has_renewer)
		pthread_join(credentials->renewer, NULL);
	if (pthread_create(&credentials->renewer, NULL, renew, credentials) != 0)
		out_of_memory();
	credentials->has_renewer = credentials->is_renewing = true;
}

struct kube_identity *kube_credentials_get(struct kube_credentials *credentials,
					   int64_t deadline_ms, struct error *err)
{
	struct kube_identity *identity = NULL;

	pthread_mutex_lock(&credentials->lock);
	for (;;) {
		int64_t now_ms = clock_now_ms();

		renew_if_due(credentials);
		if (now_ms < credentials->expiry_ms) {
			identity = credentials->current;
			atomic_fetch_add(&identity->references, 1);
			break;
		}
		if (credentials->has_failed && !credentials->is_renewing) {
			*err = credentials->failure;
			break;
		}
		if (now_ms >= deadline_ms) {
			error_set(err, "still waiting for new credentials");
			break;
		}
		clock_wait_until(&credentials->renewed, &credentials->lock,
				 credentials->is_renewing ? deadline_ms
							  : MIN(deadline_ms, credentials->due_ms));
	}
	pthread_mutex_unlock(&credentials->lock);
	return identity;
}

void kube_credentials_reject(struct kube_credentials *credentials,
			     const struct kube_identity *identity)
{
	pthread_mutex_lock(&credentials->lock);
	if (identity == credentials->current) {
		credentials->expiry_ms = 0;
		credentials->due_ms = credentials->renewed_ms + RENEW_PAUSE_MS;
	}
	pthread_mutex_unlock(&credentials->lock);
}

struct kube_credentials *kube_credentials_new(const struct kube_config *config, int cancel_fd,
					      struct error *err)
{
	struct kube_identity *identity = read_identity(config, err);

	if (identity == NULL)
		return NULL;

	struct kube_credentials *credentials = xcalloc(1, sizeof(*credentials));

	credentials->config = config;
	credentials->cancel_fd = cancel_fd;
	pthread_mutex_init(&credentials->lock, NULL);
	clock_condition_init(&credentials->renewed);
	if (config->plugin.arguments == NULL)
		install(credentials, identity, NEVER_MS);
	else
		kube_identity_release(identity);
	return credentials;
}

void kube_credentials_free(struct kube_credentials *credentials)
{
	if (credentials == NULL)
		return;
	if (credentials->has_renewer)
		pthread_join(credentials->renewer, NULL);
	kube_identity_release(credentials->current);
	pthread_cond_destroy(&credentials->renewed);
	pthread_mutex_destroy(&credentials->lock);
	free(credentials);
}
