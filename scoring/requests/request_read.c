/* Joins a pod's resources, its own annotations and the operator's into GPU requests. */
#include <inttypes.h>
#include <string.h>

#include "common/text.h"
#include "scoring/requests/annotations.h"
#include "scoring/requests/cap.h"
#include "scoring/requests/operator_keys.h"

/* Injected by service meshes and platforms, often ahead of the pod's own containers. */
static const char *const known_sidecars[] = {
	"istio-proxy",     "linkerd-proxy",    "envoy",
	"envoy-sidecar",   "consul-dataplane", "kuma-sidecar",
	"daprd",           "queue-proxy",      "oauth-proxy",
	"oauth2-proxy",    "kube-rbac-proxy",  "vault-agent",
	"cloud-sql-proxy", "fluent-bit",       "gke-gcsfuse-sidecar",
};

struct reader {
	const struct pod_spec *spec;
	struct request *request;
	struct wishes wishes;
	struct operator_keys by_container;
	/* On a bound pod, or a copy of one, the operator's keys may be what a scheduler wrote. */
	bool was_placed;
};

static struct gpu_request *add_gpu_request(struct reader *reader,
					   const struct container_spec *container)
{
	struct request *request = reader->request;
	uint32_t position = (uint32_t)(container - reader->spec->containers);
	struct gpu_request *gpu_request =
		ARRAY_PUSH(request->gpu_requests, request->gpu_request_count);

	for (; gpu_request > request->gpu_requests && gpu_request[-1].position > position;
	     gpu_request--)
		gpu_request[0] = gpu_request[-1];
	*gpu_request =
		(struct gpu_request){ .role = container->role, .position = position, .units = 1 };
	TEXT_SET(gpu_request->container, container->name);
	return gpu_request;
}

static bool has_gpu_request(const struct request *request, const char *container)
{
	for (size_t i = 0; i < request->gpu_request_count; i++) {
		if (text_equal(request->gpu_requests[i].container, container))
			return true;
	}
	return false;
}

static int refuse_too_many(struct error *err)
{
	return error_set(err, "the pod has more than %d containers with GPUs; split it",
			 GPU_REQUESTS_MAX);
}

static int request_resources(struct reader *reader, struct error *err)
{
	for (size_t i = 0; i < reader->spec->container_count; i++) {
		const struct container_spec *container = &reader->spec->containers[i];

		for (size_t j = 0; j < container->resource_count; j++) {
			if (reader->request->gpu_request_count == GPU_REQUESTS_MAX)
				return refuse_too_many(err);

			struct gpu_request *gpu_request = add_gpu_request(reader, container);

			TEXT_SET(gpu_request->resource, container->resources[j].name);
			gpu_request->units = container->resources[j].units;
		}
	}
	return 0;
}

static bool is_known_sidecar(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(known_sidecars); i++) {
		if (text_equal(known_sidecars[i], name))
			return true;
	}
	return false;
}

static const struct container_spec *default_container(const struct pod_spec *spec)
{
	const char *named = labels_get(&spec->annotations, ANNOTATION_DEFAULT_CONTAINER);
	const struct container_spec *chosen = pod_spec_container(spec, named);
	const struct container_spec *first = NULL;

	if (chosen == NULL)
		chosen = pod_spec_container(spec, "kserve-container");
	for (size_t i = 0; chosen == NULL && i < spec->container_count; i++) {
		const struct container_spec *container = &spec->containers[i];

		if (container->role != CONTAINER_APP)
			continue;
		first = first != NULL ? first : container;
		chosen = is_known_sidecar(container->name) ? NULL : container;
	}
	return chosen != NULL ? chosen : first;
}

static int request_fraction(struct reader *reader, const struct container_spec *container,
			    struct error *err)
{
	const struct request *request = reader->request;

	if (has_gpu_request(request, container->name))
		return 0;
	if (request->gpu_request_count > 0 && !request_is_fraction(request))
		return error_set(err,
				 "container %s has GPU annotations, but it is %s that requests %s; "
				 "annotate that one, or give both a GPU resource",
				 container->name, request->gpu_requests[0].container,
				 request->gpu_requests[0].resource);
	if (request->gpu_request_count == GPU_REQUESTS_MAX)
		return refuse_too_many(err);
	add_gpu_request(reader, container);
	return 0;
}

static int request_fractions(struct reader *reader, struct error *err)
{
	const char *named = reader->wishes.container;

	for (size_t i = 0; i < reader->by_container.count; i++) {
		const struct container_keys *entry = &reader->by_container.containers[i];

		if (entry->keys[OPERATOR_REQUEST].key == NULL &&
		    entry->keys[OPERATOR_LIMIT].key == NULL)
			continue;
		reader->request->is_annotated = true;
		if (request_fraction(reader, entry->container, err) < 0)
			return -1;
	}
	if (*named == '\0' && (!reader->wishes.has_any || reader->request->gpu_request_count > 0))
		return 0;

	const struct container_spec *container = *named != '\0'
							 ? pod_spec_container(reader->spec, named)
							 : default_container(reader->spec);

	if (container == NULL)
		return error_set(err, "the pod has no container \"%s\" to give the GPU to", named);
	return request_fraction(reader, container, err);
}

/* A container's own key fills in what the pod left out, and must otherwise agree with it. */
static int merge_need(const struct reader *reader, struct label key, enum operator_key kind,
		      struct need *need, struct error *err)
{
	struct need own = { 0 };

	if (key.key == NULL)
		return 0;
	if ((kind == OPERATOR_PORTION_LIMIT ? share_parse(key.value, &own.fraction, err)
					    : operator_size_parse(key.value, &own.mib, err)) < 0)
		return error_wrap(err, "%s", key.key);
	if (!need_is_declared(*need))
		*need = own;
	else if (!need_equal(*need, own) && !reader->was_placed)
		return error_set(err,
				 "%s: the pod's other annotations say otherwise; keep only one",
				 key.key);
	return 0;
}

static int merge_mode(struct reader *reader, struct label key, struct error *err)
{
	struct terms *terms = &reader->request->terms;
	int mode = 0;

	if (key.key == NULL)
		return 0;
	if (word_parse(operator_mode_words, key.value, &mode, err) < 0)
		return error_wrap(err, "%s", key.key);
	if (terms->modes != 0 && (terms->modes & (unsigned)mode) == 0)
		return error_set(err, "%s: the pod's other annotations exclude this mode", key.key);
	terms->modes = (unsigned)mode;
	return 0;
}

static int merge_container_keys(struct reader *reader, const struct label *keys,
				struct gpu_request *gpu_request, struct error *err)
{
	if (keys[OPERATOR_DEVICES].key != NULL && gpu_request->resource[0] != '\0' &&
	    !reader->spec->is_bound)
		return error_set(err, "%s: only a scheduler may write this; remove it",
				 keys[OPERATOR_DEVICES].key);
	if (merge_need(reader, keys[OPERATOR_REQUEST], OPERATOR_REQUEST, &gpu_request->memory,
		       err) < 0 ||
	    merge_need(reader, keys[OPERATOR_LIMIT], OPERATOR_LIMIT, &gpu_request->limit, err) <
		    0 ||
	    merge_need(reader, keys[OPERATOR_PORTION_LIMIT], OPERATOR_PORTION_LIMIT,
		       &gpu_request->limit, err) < 0)
		return -1;
	if (!need_is_declared(gpu_request->memory) && keys[OPERATOR_LIMIT].key != NULL)
		gpu_request->memory = gpu_request->limit;
	return merge_mode(reader, keys[OPERATOR_MODE], err);
}

static int check_gpu_request(const struct gpu_request *gpu_request, int64_t count,
			     struct error *err)
{
	const struct need *memory = &gpu_request->memory;
	const struct need *limit = &gpu_request->limit;

	if ((limit->mib > 0 && limit->mib < memory->mib) ||
	    (limit->fraction.parts > 0 && !share_at_least(limit->fraction, memory->fraction)))
		return error_set(err,
				 "the GPU memory limit of container %s is below its request; "
				 "raise the limit",
				 gpu_request->container);
	if (gpu_request->has_terms && gpu_request->units < count)
		return error_set(
			err,
			"the pod needs %" PRId64 " devices, but container %s requests %" PRId64
			" of %s; request as many",
			count, gpu_request->container, gpu_request->units, gpu_request->resource);
	return 0;
}

static int narrow_gpu_request(struct reader *reader, struct gpu_request *gpu_request,
			      struct error *err)
{
	const struct wishes *wishes = &reader->wishes;
	int64_t count = reader->request->terms.count;

	gpu_request->has_terms = wishes->container[0] == '\0' ||
				 text_equal(wishes->container, gpu_request->container);
	if (gpu_request->has_terms) {
		gpu_request->memory = wishes->memory;
		gpu_request->limit = wishes->limit;
	}
	if (text_equal(gpu_request->resource, RESOURCE_DRA))
		gpu_request->units = MAX(1, count);
	if (gpu_request->resource[0] == '\0') {
		/* All of a pod's fractions lie on the same cards. */
		gpu_request->has_terms = true;
		gpu_request->units = MAX(1, count);
	}
	for (size_t i = 0; i < reader->by_container.count; i++) {
		const struct container_keys *entry = &reader->by_container.containers[i];

		if (text_equal(entry->container->name, gpu_request->container) &&
		    merge_container_keys(reader, entry->keys, gpu_request, err) < 0)
			return -1;
	}
	return check_gpu_request(gpu_request, count, err);
}

/* The operator would ignore the mode, and it shows that the GPU was meant for another container. */
static int check_unused_modes(const struct reader *reader, struct error *err)
{
	const struct request *request = reader->request;

	for (size_t i = 0; request->gpu_request_count > 0 && i < reader->by_container.count; i++) {
		const struct container_keys *entry = &reader->by_container.containers[i];
		const char *key = entry->keys[OPERATOR_MODE].key;

		if (key != NULL && !has_gpu_request(request, entry->container->name))
			return error_set(err,
					 "%s: it is container %s that gets the GPU; name the right "
					 "one in slicefit.io/container",
					 key, request->gpu_requests[0].container);
	}
	return 0;
}

static int read_gpu_requests(struct reader *reader, struct error *err)
{
	struct request *request = reader->request;
	const char *unknown_key = reader->by_container.unknown_key;

	if (request_resources(reader, err) < 0)
		return -1;

	int rc = annotations_read(&reader->spec->annotations, &reader->wishes, err);

	request->terms = reader->wishes.terms;
	request->is_annotated = reader->wishes.has_any;
	if (rc < 0)
		return -1;
	if (reader->by_container.has_too_many)
		return refuse_too_many(err);
	/* A later operator may write keys of its own on a bound pod. */
	if (unknown_key != NULL && !reader->spec->is_bound)
		return error_set(err,
				 "%s: write " OPERATOR_PREFIX "NAME.gpu-memory.request, "
				 ".gpu-memory.limit or .gpu-compute.mode, where NAME is one of the "
				 "pod's containers",
				 unknown_key);
	if (request_fractions(reader, err) < 0)
		return -1;
	for (size_t i = 0; i < request->gpu_request_count; i++) {
		if (narrow_gpu_request(reader, &request->gpu_requests[i], err) < 0)
			return -1;
	}
	return reader->spec->is_bound ? 0 : check_unused_modes(reader, err);
}

/* The scheduler prints a refusal as a format string, and on one line. */
static char *safe_for_scheduler(const char *text)
{
	struct buffer safe = { 0 };

	for (; *text != '\0'; text++) {
		if (*text == '%')
			buffer_add(&safe, " percent");
		else
			buffer_append(&safe, text, 1);
	}
	return text_blank_controls(buffer_take(&safe));
}

void request_read(const struct pod_spec *spec, struct request *out)
{
	struct reader reader = { .spec = spec, .request = out };
	struct error err;

	*out = (struct request){ .host = spec->host,
				 .memory_rounding_bytes = spec->memory_rounding_bytes };
	TEXT_SET(out->namespace, spec->namespace);
	reader.was_placed = spec->is_bound || labels_get(&spec->annotations, ANNOTATION_PLACEMENT);
	operator_keys_find(spec, &reader.by_container);
	if (read_gpu_requests(&reader, &err) < 0)
		out->fault = safe_for_scheduler(err.text);
	out->is_capped = out->gpu_request_count == 1 && pod_spec_container(spec, CAP_NAME) != NULL;
	if (out->gpu_request_count > 0 && *spec->runtime_class != '\0')
		out->runtime_class = xstrdup(spec->runtime_class);
}
