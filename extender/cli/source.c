#include "extender/cli/source.h"

#include <stdio.h>

#include "common/text.h"
#include "extender/cli/command.h"
#include "extender/cluster/decode.h"
#include "extender/cluster/feed.h"
#include "extender/http/scanner.h"
#include "policies/load.h"

#define SNAPSHOT_BYTES_MAX (2048 * MIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct snapshot {
	struct source *source;
	struct scanner scanner;
	bool has_items;
};

static void add_node(void *context, json_t *node)
{
	struct source *source = context;
	struct node_facts facts;

	if (source->visit_node != NULL)
		source->visit_node(source->context, node);
	if (decode_node(node, &facts))
		fleet_put_node(source->fleet, &facts);
}

static void add_pod(void *context, json_t *pod)
{
	struct source *source = context;

	if (source->visit_pod != NULL)
		source->visit_pod(source->context, pod);
	if (!decode_is_finished(pod))
		fleet_put_pod(source->fleet, decode_pod(pod));
}

/* One at a time, as a tree of the whole list would take twenty times its text. */
static int read_items(struct snapshot *snapshot)
{
	struct scanner *scanner = &snapshot->scanner;

	if (!scanner_take(scanner, "["))
		return scanner_expected(scanner, "a list of items");
	snapshot->has_items = true;
	if (scanner_take(scanner, "]"))
		return 0;
	do {
		json_t *item = scanner_value(scanner);

		if (item == NULL)
			return -1;
		if (text_equal(JSON_TEXT(item, "kind"), "Node"))
			add_node(snapshot->source, item);
		else if (text_equal(JSON_TEXT(item, "kind"), "Pod"))
			add_pod(snapshot->source, item);
		json_decref(item);
	} while (scanner_take(scanner, ","));
	return scanner_take(scanner, "]") ? 0 : scanner_expected(scanner, "a comma or ]");
}

static int read_member(void *context, const char *key)
{
	struct snapshot *snapshot = context;

	if (text_equal(key, "items"))
		return read_items(snapshot);

	json_t *skipped = scanner_value(&snapshot->scanner);
	int rc = skipped != NULL ? 0 : -1;

	json_decref(skipped);
	return rc;
}

static int read_snapshot(const char *path, struct source *source, struct error *err)
{
	struct buffer file = { 0 };
	int rc = file_read(path, SNAPSHOT_BYTES_MAX, &file, err);
	const char *text = buffer_text(&file);
	struct snapshot snapshot = { source, .scanner = { text, text, text + file.length, err } };

	if (rc < 0)
		goto done;
	scanner_take(&snapshot.scanner, BYTE_ORDER_MARK);
	rc = scanner_members(&snapshot.scanner, read_member, &snapshot);
	if (rc == 0)
		rc = scanner_finish(&snapshot.scanner);
	if (rc == 0 && !snapshot.has_items)
		rc = error_set(err, "it has no items");
	if (rc < 0)
		error_wrap(err, "%s is not what `kubectl get nodes,pods -A -o json` prints", path);
done:
	buffer_free(&file);
	return rc;
}

static int read_cluster(const char *kubeconfig, struct source *source, struct error *err)
{
	const struct kube_collection all_pods = { .path = live_pods.path };

	if (kube_open(kubeconfig, &source->kube, err) < 0 ||
	    kube_list(source->kube, &all_nodes, add_node, source, err) < 0)
		return -1;
	return kube_list(source->kube, &all_pods, add_pod, source, err);
}

int source_load(const struct options *options, struct source *source)
{
	const char *kubeconfig = option_text(options, "kubeconfig");
	const char *snapshot = option_text(options, "snapshot");
	struct buffer faults = { 0 };
	struct error err;
	int rc;

	source->policy = policy_load(option_text(options, "policy"), &faults);
	fputs(buffer_text(&faults), stderr);
	buffer_free(&faults);
	if (source->policy == NULL)
		return -1;
	source->fleet = fleet_new(source->policy);
	if (snapshot != NULL && kubeconfig != NULL)
		rc = error_set(&err, "give --kubeconfig or --snapshot, not both");
	else if (snapshot != NULL)
		rc = read_snapshot(snapshot, source, &err);
	else
		rc = read_cluster(kubeconfig, source, &err);
	if (rc < 0)
		command_fail("%s", err.text);
	return rc;
}

void source_free(struct source *source)
{
	fleet_free(source->fleet);
	policy_free(source->policy);
	if (source->kube != NULL)
		kube_close(source->kube);
}
