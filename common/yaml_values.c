/* Reading the values of a YAML tree. */
#include <string.h>

#include "common/text.h"
#include "common/words.h"
#include "common/yaml.h"

static const struct word boolean_words[] = {
	{ "true", true }, { "false", false }, { "yes", true }, { "no", false },
	{ "on", true },   { "off", false },   { 0 },
};

static const struct yaml *entry_of(const struct yaml *map, const char *key)
{
	for (size_t i = 0; i < map->count; i++) {
		if (text_equal(map->items[i].key, key))
			return &map->items[i];
	}
	return NULL;
}

const struct yaml *yaml_follow(const struct yaml *value, const char *const *keys)
{
	for (; value != NULL && *keys != NULL; keys++)
		value = entry_of(value, *keys);
	return value;
}

const char *yaml_text(const struct yaml *value)
{
	return value != NULL ? value->text : "";
}

size_t yaml_length(const struct yaml *list)
{
	return list != NULL && list->kind == YAML_LIST ? list->count : 0;
}

bool yaml_boolean(const struct yaml *value, bool *out)
{
	for (const struct word *word = boolean_words; word->name != NULL; word++) {
		if (strcasecmp(word->name, yaml_text(value)) == 0) {
			*out = word->value;
			return true;
		}
	}
	return false;
}

static json_t *scalar_to_json(const struct yaml *scalar)
{
	json_t *number;
	bool boolean;

	if (scalar->quoted)
		return json_string(scalar->text);
	if (yaml_boolean(scalar, &boolean))
		return json_boolean(boolean);
	number = json_loads(scalar->text, JSON_DECODE_ANY, NULL);
	if (json_is_number(number))
		return number;
	json_decref(number);
	return json_string(scalar->text);
}

json_t *yaml_to_json(const struct yaml *value)
{
	json_t *json;

	if (value == NULL || value->kind == YAML_NULL)
		return json_null();
	if (value->kind == YAML_SCALAR)
		return scalar_to_json(value);
	json = value->kind == YAML_MAP ? json_object() : json_array();
	for (size_t i = 0; i < value->count; i++) {
		const struct yaml *item = &value->items[i];

		if (value->kind == YAML_MAP)
			json_object_set_new(json, item->key, yaml_to_json(item));
		else
			json_array_append_new(json, yaml_to_json(item));
	}
	return json;
}
