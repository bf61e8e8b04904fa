#include "kubeclient/pool.h"

#include <string.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/text.h"

/* Below the idle limits of cloud load balancers, some of which forget a connection silently. */
#define MAX_IDLE_MS 50000
#define CONNECT_TIMEOUT_MS 10000L
#define KEEPALIVE_S 15L

struct kube_pool {
	const struct kube_config *config;
	const char *proxy_url;
	char *base_url;
	char *host_header;
	struct curl_slist *connect_to;

	pthread_mutex_t lock;
	struct kube_connection *idle; /* the last used first */
};

static void set_pem(CURL *easy, CURLoption option, char *text)
{
	if (text != NULL)
		curl_easy_setopt(easy, option,
				 (&(struct curl_blob){ text, strlen(text), CURL_BLOB_NOCOPY }));
}

static void set_up_tls(CURL *easy, const struct kube_config *config, char *const *secrets)
{
	if (secrets[KUBE_AUTHORITY] != NULL) {
		/* Or the system's authorities would be trusted as well. */
		curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
		curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
	}
	set_pem(easy, CURLOPT_CAINFO_BLOB, secrets[KUBE_AUTHORITY]);
	set_pem(easy, CURLOPT_SSLCERT_BLOB, secrets[KUBE_CERTIFICATE]);
	set_pem(easy, CURLOPT_SSLKEY_BLOB, secrets[KUBE_KEY]);
	curl_easy_setopt(easy, CURLOPT_KEYPASSWD, ""); /* never prompt */
	curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (config->skips_verification) {
		curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
		curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
	}
}

static struct kube_connection *connection_new(const struct kube_pool *pool,
					      struct kube_identity *identity)
{
	struct kube_connection *connection = xcalloc(1, sizeof(*connection));
	CURL *easy = curl_easy_init();

	*connection = (struct kube_connection){
		.easy = easy,
		.multi = curl_multi_init(),
		.identity = identity,
		.base_url = pool->base_url,
		.host_header = pool->host_header,
	};
	if (easy == NULL || connection->multi == NULL)
		out_of_memory();
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(easy, CURLOPT_USERAGENT, "slicefit/" SLICEFIT_VERSION);
	curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
	curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
	curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_S);
	curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_S);
	curl_easy_setopt(easy, CURLOPT_CONNECT_TO, pool->connect_to);
	curl_easy_setopt(easy, CURLOPT_PROXY, pool->proxy_url);
	if (pool->proxy_url != NULL)
		curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
	if (pool->config->wants_compression)
		curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "gzip");
	set_up_tls(easy, pool->config, identity->secrets);
	return connection;
}

static void close_all(struct kube_connection *connection)
{
	while (connection != NULL) {
		struct kube_connection *next = connection->next;

		curl_easy_cleanup(connection->easy);
		curl_multi_cleanup(connection->multi);
		kube_identity_release(connection->identity);
		free(connection);
		connection = next;
	}
}

struct kube_connection *kube_pool_take(struct kube_pool *pool, struct kube_identity *identity)
{
	int64_t oldest_ms = clock_now_ms() - MAX_IDLE_MS;
	struct kube_connection **link = &pool->idle;

	pthread_mutex_lock(&pool->lock);
	while (*link != NULL && (*link)->identity == identity && (*link)->idle_since_ms > oldest_ms)
		link = &(*link)->next;

	struct kube_connection *outdated = *link;

	*link = NULL;

	struct kube_connection *connection = pool->idle;

	if (connection != NULL)
		pool->idle = connection->next;
	pthread_mutex_unlock(&pool->lock);

	close_all(outdated);
	if (connection == NULL)
		return connection_new(pool, identity);
	kube_identity_release(identity);
	return connection;
}

void kube_pool_give(struct kube_pool *pool, struct kube_connection *connection)
{
	connection->idle_since_ms = clock_now_ms();
	pthread_mutex_lock(&pool->lock);
	LL_PREPEND(pool->idle, connection);
	pthread_mutex_unlock(&pool->lock);
}

void kube_pool_drain(struct kube_pool *pool)
{
	pthread_mutex_lock(&pool->lock);

	struct kube_connection *idle = pool->idle;

	pool->idle = NULL;
	pthread_mutex_unlock(&pool->lock);
	close_all(idle);
}

static bool is_loopback(const char *host)
{
	return text_equal(host, "localhost") || text_equal(host, "[::1]") ||
	       (text_after(host, "127.") != NULL && host[strspn(host, ".0123456789")] == '\0');
}

/* libcurl verifies the name in the URL. So put the wanted name there, and redirect the socket. */
static CURLUcode use_server_name(struct kube_pool *pool, CURLU *url, const char *host,
				 const char *port)
{
	char *redirection = xasprintf("::%s:%s", host, port);

	pool->connect_to = curl_slist_append(NULL, redirection);
	pool->host_header = xasprintf("Host: %s:%s", host, port);
	free(redirection);
	return curl_url_set(url, CURLUPART_HOST, pool->config->tls_server_name, 0);
}

static int read_server(struct kube_pool *pool, struct error *err)
{
	const struct kube_config *config = pool->config;
	CURLU *url = curl_url();
	char *host = NULL;
	char *port = NULL;
	char *whole = NULL;
	int rc = 0;

	if (curl_url_set(url, CURLUPART_URL, config->server, 0) != CURLUE_OK ||
	    curl_url_get(url, CURLUPART_HOST, &host, 0) != CURLUE_OK ||
	    curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) != CURLUE_OK) {
		rc = error_set(err, "server \"%s\" is not a URL such as https://HOST:6443",
			       config->server);
	} else if ((config->tls_server_name != NULL &&
		    use_server_name(pool, url, host, port) != CURLUE_OK) ||
		   curl_url_get(url, CURLUPART_URL, &whole, 0) != CURLUE_OK) {
		rc = error_set(err, "tls-server-name is not a host name");
	} else {
		pool->base_url = xstrdup(whole);
		text_cut_suffix(pool->base_url, "/");
		/* Like kubectl, and unlike curl, keep loopback away from HTTPS_PROXY. */
		pool->proxy_url =
			config->proxy_url == NULL && is_loopback(host) ? "" : config->proxy_url;
	}
	curl_free(whole);
	curl_free(port);
	curl_free(host);
	curl_url_cleanup(url);
	return rc;
}

struct kube_pool *kube_pool_new(const struct kube_config *config, struct error *err)
{
	struct kube_pool *pool = xcalloc(1, sizeof(*pool));

	pool->config = config;
	pthread_mutex_init(&pool->lock, NULL);
	if (read_server(pool, err) == 0)
		return pool;
	kube_pool_free(pool);
	return NULL;
}

void kube_pool_free(struct kube_pool *pool)
{
	if (pool == NULL)
		return;
	close_all(pool->idle);
	pthread_mutex_destroy(&pool->lock);
	curl_slist_free_all(pool->connect_to);
	free(pool->host_header);
	free(pool->base_url);
	free(pool);
}
