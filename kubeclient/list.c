#include "kubeclient/list.h"

#include <string.h>

#include "common/log.h"
#include "common/text.h"
#include "kubeclient/pages.h"
#include "kubeclient/request.h"
#include "kubeclient/stream.h"

/* Items are decoded as they arrive, so a page's size costs the server memory, not us. */
#define PAGE_ITEMS 500
#define PAGE_TIMEOUT_MS 65000 /* the server's own limit is a minute */
#define PROBE_TIMEOUT_MS 5000

static void add_parameter(struct buffer *url, const char *key, const char *value)
{
	if (value == NULL)
		return;
	buffer_printf(url, "%s=", key);
	kube_add_escaped(url, value);
	buffer_add(url, "&");
}

void kube_add_collection(struct buffer *url, const char *path,
			 const struct kube_collection *collection)
{
	buffer_printf(url, "%s?", path);
	add_parameter(url, "fieldSelector", collection->field_selector);
	add_parameter(url, "labelSelector", collection->label_selector);
}

static bool feed(void *stream, const char *bytes, size_t length)
{
	kube_stream_feed_list(stream, bytes, length);
	return true;
}

/* Replaces *next, the token of the page to read, with that of the page after it, or NULL. */
static int read_page(struct kube *kube, struct kube_listing *listing, int items, int64_t timeout_ms,
		     char **next, struct error *err)
{
	struct kube_stream stream = { .visit = listing->visit, .context = listing->context };
	struct buffer path = { 0 };
	json_t *page = NULL;

	kube_add_collection(&path, listing->path, listing->collection);
	add_parameter(&path, "continue", *next);
	buffer_printf(&path, "limit=%d", items);
	free(*next);
	*next = NULL;

	struct kube_request request = {
		.method = "GET",
		.path = buffer_text(&path),
		.timeout_ms = timeout_ms,
		.interrupt_fd = listing->interrupt_fd,
		.is_repeatable = true,
		.consume = feed,
		.context = &stream,
	};
	struct kube_reply reply = kube_request(kube, &request);

	listing->status = reply.status;
	if (reply.outcome == KUBE_OK)
		page = kube_stream_end_list(&stream, err);
	else
		*err = reply.error;
	if (stream.skipped > 0)
		log_warn("left unreadable objects out of a list", "path", listing->path, "count",
			 LOG_NUMBER(stream.skipped), "error", stream.problem.text);
	kube_stream_free(&stream);
	buffer_free(&path);
	if (page == NULL)
		return error_wrap(err, "listing %s", listing->path);

	TEXT_SET(listing->version.text, JSON_TEXT(page, "metadata", "resourceVersion"));
	if (*JSON_TEXT(page, "metadata", "continue") != '\0')
		*next = xstrdup(JSON_TEXT(page, "metadata", "continue"));
	json_decref(page);
	return 0;
}

int kube_list_pages(struct kube *kube, struct kube_listing *listing, struct error *err)
{
	const char *paths = listing->collection->path;
	bool is_optional = strchr(paths, ' ') != NULL;
	char *next = NULL;
	int rc;

	while (*(paths += strspn(paths, " ")) != '\0') {
		size_t length = strcspn(paths, " ");

		text_copy(listing->path, MIN(sizeof(listing->path), length + 1), paths);
		paths += length;
		do
			rc = read_page(kube, listing, PAGE_ITEMS, PAGE_TIMEOUT_MS, &next, err);
		while (next != NULL);
		if (!is_optional || listing->status != STATUS_NOT_FOUND)
			return rc;
	}
	listing->path[0] = '\0';
	return 0;
}

int kube_list(struct kube *kube, const struct kube_collection *collection, kube_visitor *visit,
	      void *context, struct error *err)
{
	struct kube_listing listing = { collection, visit, context,
					.interrupt_fd = KUBE_NO_INTERRUPT };

	return kube_list_pages(kube, &listing, err);
}

static void ignore(void *context, json_t *object)
{
	(void)context, (void)object;
}

int kube_probe_version(struct kube *kube, struct kube_listing *probe, struct error *err)
{
	/* With a selector, the server might search every object for the one to send. */
	static const struct kube_collection everything;
	char *next = NULL;

	probe->collection = &everything;
	probe->visit = ignore;

	int rc = read_page(kube, probe, 1, PROBE_TIMEOUT_MS, &next, err);

	free(next);
	return rc;
}
