#include "commands/simulate/trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "commands/simulate/csv.h"

/* The traces set no limit. */
#define POD_SLOTS 100000

typedef int row_reader(const struct csv *csv, void *context, struct error *err);

static int read_rows(const char *path, const char *const *columns, row_reader *read_row,
		     void *context, struct error *err)
{
	struct csv csv;
	int rc = csv_open(&csv, path, columns, err);

	while (rc == 0 && (rc = csv_next(&csv, err)) > 0)
		rc = read_row(&csv, context, err) < 0 ? csv_blame(&csv, err) : 0;
	csv_close(&csv);
	return rc;
}

static int read_host(const struct csv *csv, struct host *host, struct error *err)
{
	if (csv_count(csv, "cpu_milli", QUANTITY_MAX, &host->cpu_milli, err) < 0)
		return -1;
	return csv_count(csv, "memory_mib", QUANTITY_MAX, &host->memory_mib, err);
}

static void dedicate(struct node_facts *facts, const char *model, int64_t gpu_count)
{
	struct buffer cards = { 0 };

	for (int64_t i = 0; i < gpu_count; i++)
		buffer_printf(&cards, "GPU-%" PRId64 "=%dMi,", i, TRACE_CARD_MIB);
	facts->card_list = buffer_take(&cards);
	facts->is_fractioning_ready = true;
	labels_add(&facts->labels, "nvidia.com/gpu.product", model);
	labels_add(&facts->labels, "gpu-fractioning.kai.scheduler/nvidia-driver-version.major",
		   "615");
}

static int read_node(const struct csv *csv, void *context, struct error *err)
{
	struct fleet *fleet = context;
	struct node_facts facts = { .pod_slots = POD_SLOTS };
	const char *name = csv_text(csv, "sn");
	int64_t gpu_count;

	if (*name == '\0' || strlen(name) >= NAME_SIZE)
		return error_set(err, "sn must name the node, in under %d bytes", NAME_SIZE);
	if (strcasecmp(name, "total") == 0 || strcasecmp(name, "sum") == 0)
		return error_set(err, "\"%s\" looks like a row of totals; delete it", name);
	if (fleet_node(fleet, name) != NULL)
		return error_set(err, "node %s is listed twice", name);
	if (fleet->slot_count == TRACE_NODES_MAX)
		return error_set(err, "more than %d nodes; use a sample of them", TRACE_NODES_MAX);
	if (read_host(csv, &facts.allocatable, err) < 0 ||
	    csv_count(csv, "gpu", CARDS_MAX, &gpu_count, err) < 0)
		return -1;
	facts.name = xstrdup(name);
	if (gpu_count > 0)
		dedicate(&facts, csv_text(csv, "model"), gpu_count);
	fleet_put_node(fleet, &facts);
	return 0;
}

int trace_read_nodes(const char *path, struct fleet *fleet, struct error *err)
{
	static const char *const columns[] = { "sn", "cpu_milli", "memory_mib", "gpu", NULL };

	return read_rows(path, columns, read_node, fleet, err);
}

/* Writes what a team would, so that the request is read as any pod's is. */
static int annotate(const struct csv *csv, struct labels *annotations, struct error *err)
{
	const char *models = csv_text(csv, "gpu_spec");
	char text[32];
	int64_t count;
	int64_t milli;

	if (csv_count(csv, "num_gpu", CARDS_MAX, &count, err) < 0)
		return -1;
	if (count == 0)
		return 0;
	if (csv_count(csv, "gpu_milli", MILLI, &milli, err) < 0)
		return -1;
	if (milli == 0)
		return error_set(err, "gpu_milli is 0 for a pod with a GPU; a whole GPU is 1000");
	snprintf(text, sizeof(text), "%" PRId64 "/%d", milli, MILLI);
	labels_add(annotations, "slicefit.io/fraction", text);
	snprintf(text, sizeof(text), "%" PRId64, count);
	labels_add(annotations, "slicefit.io/count", text);
	if (models[0] != '\0')
		labels_add(annotations, "slicefit.io/models", models);
	return 0;
}

static int read_pod(const struct csv *csv, void *workload, struct error *err)
{
	struct pod_spec spec = {
		.namespace = "default",
		.runtime_class = "",
		.containers = &(struct container_spec){ .name = "main" },
		.container_count = 1,
	};
	struct request request = { 0 };
	int rc = -1;

	if (read_host(csv, &spec.host, err) < 0 || annotate(csv, &spec.annotations, err) < 0)
		goto done;
	request_read(&spec, &request);
	rc = request.fault != NULL ? error_set(err, "%s", request.fault)
				   : workload_add_trace_pod(workload, &request, err);
done:
	request_free(&request);
	labels_free(&spec.annotations);
	return rc;
}

int trace_read_pods(const char *path, struct workload *workload, struct error *err)
{
	static const char *const columns[] = { "num_gpu", "gpu_milli", "cpu_milli", "memory_mib",
					       NULL };

	return read_rows(path, columns, read_pod, workload, err);
}
