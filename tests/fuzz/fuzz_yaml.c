/* The YAML reader under policies, kubeconfigs, demand files and manifests, with aliases allowed. */
#include "common/json.h"
#include "common/yaml.h"
#include "tests/fuzz/target.h"

static size_t check_tree(const struct yaml *value, int depth)
{
	size_t values = 1;

	REQUIRE(depth <= YAML_DEPTH_MAX && is_utf8(value->text));
	for (size_t i = 0; i < value->count; i++) {
		const struct yaml *item = &value->items[i];

		REQUIRE(item->line >= 1);
		/* Also shows that no key is there twice. */
		REQUIRE(value->kind == YAML_LIST || YAML_AT(value, item->key) == item);
		values += check_tree(item, depth + 1);
	}
	return values;
}

void fuzz(char *text, size_t length)
{
	struct faults faults = { .path = "fuzz" };
	struct yaml_file file;
	int rc =
		yaml_parse(&file, text, length, YAML_ALLOW_ALIASES | YAML_ALLOW_DOCUMENTS, &faults);

	REQUIRE((rc < 0) == (faults.count > 0));
	for (size_t i = 0; rc == 0 && i < file.document_count; i++) {
		json_t *json = yaml_to_json(&file.documents[i]);

		REQUIRE(check_tree(&file.documents[i], 0) <= YAML_VALUES_MAX);
		REQUIRE(json != NULL);
		json_decref(json);
	}
	yaml_file_free(&file);
	faults_free(&faults);
}
