#include "extender/control/budgets.h"

#include <string.h>

#include "common/text.h"
#include "kubeclient/list.h"

bool budgets_cover(struct budgets *budgets, const struct victims *victims)
{
	bool has_all = true;

	for (size_t i = 0; i < victims->count; i++) {
		const char *namespace = victims->pods[i]->request.namespace;

		if (labels_get(&budgets->namespaces, namespace) != NULL)
			continue;
		has_all = false;
		if (labels_get(&budgets->wanted, namespace) == NULL)
			labels_add(&budgets->wanted, namespace, "");
	}
	return has_all;
}

static void add_expression(struct buffer *out, const json_t *expression)
{
	const char *comparison = JSON_TEXT(expression, "operator");
	const json_t *values = JSON_AT(expression, "values");

	buffer_printf(out, "%s%s%s", out->length > 0 ? "," : "",
		      text_equal(comparison, "DoesNotExist") ? "!" : "",
		      JSON_TEXT(expression, "key"));
	if (json_array_size(values) == 0)
		return;
	buffer_add(out, text_equal(comparison, "NotIn") ? " notin " : " in ");
	for (size_t i = 0; i < json_array_size(values); i++)
		buffer_printf(out, "%c%s", i == 0 ? '(' : ',',
			      json_text(json_array_get(values, i)));
	buffer_add(out, ")");
}

/* The API server does the matching, given the selector as a query spells it. */
static char *selector_text(const json_t *selector)
{
	const json_t *expressions = JSON_AT(selector, "matchExpressions");
	json_t *pairs = JSON_AT(selector, "matchLabels");
	struct buffer out = { 0 };
	const char *key;
	json_t *value;
	size_t i;

	json_object_foreach(pairs, key, value)
		buffer_printf(&out, "%s%s=%s", out.length > 0 ? "," : "", key, json_text(value));
	json_array_foreach(expressions, i, value)
		add_expression(&out, value);
	return buffer_take(&out);
}

static void add_uid(void *context, json_t *pod)
{
	struct budget *budget = context;

	*ARRAY_PUSH(budget->uids, budget->uid_count) = xstrdup(JSON_TEXT(pod, "metadata", "uid"));
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int read_budget(struct budgets *budgets, struct kube *kube, const char *in_namespace,
		       const json_t *object, struct error *err)
{
	const json_t *selector = JSON_AT(object, "spec", "selector");

	if (!json_is_object(selector))
		return 0;

	char *labels = selector_text(selector);
	struct kube_collection pods = { "/api/v1/pods", in_namespace, *labels ? labels : NULL };
	struct budget *budget = ARRAY_PUSH(budgets->items, budgets->count);
	int rc = kube_list(kube, &pods, add_uid, budget, err);

	budget->allowed = json_integer_value(JSON_AT(object, "status", "disruptionsAllowed"));
	if (budget->uid_count > 0)
		qsort(budget->uids, budget->uid_count, sizeof(char *), compare_texts);
	free(labels);
	return rc;
}

static void keep_object(void *list, json_t *object)
{
	json_array_append(list, object);
}

static int read_namespace(struct budgets *budgets, struct kube *kube, const char *namespace,
			  struct error *err)
{
	char *in_namespace = xasprintf("metadata.namespace=%s", namespace);
	struct kube_collection all = { "/apis/policy/v1/poddisruptionbudgets", in_namespace, NULL };
	json_t *objects = json_array();
	int rc = kube_list(kube, &all, keep_object, objects, err);

	for (size_t i = 0; rc == 0 && i < json_array_size(objects); i++)
		rc = read_budget(budgets, kube, in_namespace, json_array_get(objects, i), err);
	json_decref(objects);
	free(in_namespace);
	return rc;
}

int budgets_read(struct budgets *budgets, struct kube *kube, struct error *err)
{
	for (struct label wanted = { 0 }; labels_next(&budgets->wanted, &wanted);) {
		if (read_namespace(budgets, kube, wanted.key, err) < 0)
			return error_wrap(err, "cannot read the disruption budgets of %s",
					  wanted.key);
		labels_add(&budgets->namespaces, wanted.key, "");
	}
	labels_free(&budgets->wanted);
	return 0;
}

void budgets_spare(struct budgets *budgets, const char *uid)
{
	struct budget *budget = ARRAY_PUSH(budgets->items, budgets->count);

	*ARRAY_PUSH(budget->uids, budget->uid_count) = xstrdup(uid);
}

void budgets_free(struct budgets *budgets)
{
	for (size_t i = 0; i < budgets->count; i++) {
		for (size_t j = 0; j < budgets->items[i].uid_count; j++)
			free(budgets->items[i].uids[j]);
		free(budgets->items[i].uids);
	}
	free(budgets->items);
	labels_free(&budgets->namespaces);
	labels_free(&budgets->wanted);
}
