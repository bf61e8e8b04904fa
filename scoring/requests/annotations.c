#include "scoring/requests/annotations.h"

#include <string.h>

#include "common/faults.h"
#include "common/text.h"
#include "scoring/model/profile.h"
#include "scoring/offers/inventory.h"
#include "scoring/requests/cap.h"
#include "scoring/requests/operator_keys.h"

/* No card or profile has one in its name, so a list written as YAML or JSON is read too. */
#define LIST_SEPARATORS ",|;\n[]\"'"

enum key {
	KEY_MEMORY,
	KEY_FRACTION,
	KEY_MEMORY_LIMIT,
	KEY_COMPUTE,
	KEY_PROFILE,
	KEY_MODES,
	KEY_ISOLATION,
	KEY_MODELS,
	KEY_ENGINES,
	KEY_COUNT,
	KEY_CONTAINER,
	KEY_MOVABLE,
	KEY_KAI_MEMORY,
	KEY_KAI_MEMORY_LIMIT,
	KEY_KAI_FRACTION_LIMIT,
};

const struct word annotation_words[] = {
	{ ANNOTATION_PREFIX "memory", KEY_MEMORY },
	{ ANNOTATION_PREFIX "fraction", KEY_FRACTION },
	{ ANNOTATION_PREFIX "memory-limit", KEY_MEMORY_LIMIT },
	{ ANNOTATION_PREFIX "compute", KEY_COMPUTE },
	{ ANNOTATION_PREFIX "profile", KEY_PROFILE },
	{ ANNOTATION_PREFIX "modes", KEY_MODES },
	{ ANNOTATION_PREFIX "isolation", KEY_ISOLATION },
	{ ANNOTATION_PREFIX "models", KEY_MODELS },
	{ ANNOTATION_PREFIX "engines", KEY_ENGINES },
	{ ANNOTATION_PREFIX "count", KEY_COUNT },
	{ ANNOTATION_PREFIX "container", KEY_CONTAINER },
	{ ANNOTATION_MOVABLE, KEY_MOVABLE },
	{ "gpu-fraction", KEY_FRACTION },
	{ "gpu-memory", KEY_KAI_MEMORY },
	{ "gpu-fraction-num-devices", KEY_COUNT },
	{ "gpu-fraction-container-name", KEY_CONTAINER },
	{ "gpu-memory.limit", KEY_KAI_MEMORY_LIMIT },
	{ "gpu-fraction.limit", KEY_KAI_FRACTION_LIMIT },
	{ 0 },
};

const struct word movable_words[] = { { "true", true }, { "false", false }, { 0 } };

static const struct word *find_key(const char *key)
{
	for (const struct word *word = annotation_words; word->name != NULL; word++) {
		if (text_equal(word->name, key))
			return word;
	}
	return NULL;
}

static bool has_our_prefix(const char *key)
{
	return strncasecmp(key, ANNOTATION_PREFIX, strlen(ANNOTATION_PREFIX)) == 0;
}

bool annotation_is_read(const char *key)
{
	return has_our_prefix(key) || find_key(key) != NULL || operator_key_is_read(key) ||
	       text_equal(key, ANNOTATION_DEFAULT_CONTAINER);
}

static int refuse_repeat(struct error *err)
{
	return error_set(err, "another annotation says otherwise; keep only one of them");
}

static int read_need(enum key key, const char *value, struct need *need, struct error *err)
{
	struct need read = { 0 };
	int rc = 0;

	if (key == KEY_FRACTION || key == KEY_KAI_FRACTION_LIMIT)
		rc = share_parse(value, &read.fraction, err);
	else if (key == KEY_KAI_MEMORY_LIMIT)
		rc = operator_size_parse(value, &read.mib, err);
	else if (key != KEY_KAI_MEMORY || !text_parse_count(value, QUANTITY_MAX, &read.mib) ||
		 read.mib == 0)
		rc = size_parse(value, &read.mib, err);
	if (rc < 0)
		return -1;
	if (need_is_declared(*need) && !need_equal(*need, read))
		return error_set(err, "another annotation gives the GPU memory too; keep only one "
				      "size or fraction");
	*need = read;
	return 0;
}

static int read_list(enum key key, char *value, char **list, struct error *err)
{
	struct buffer items = { 0 };
	struct profile_name profile;
	const char *item;

	while ((item = text_next_item(&value, LIST_SEPARATORS)) != NULL) {
		if (key == KEY_PROFILE && !profile_name_parse(item, &profile)) {
			buffer_free(&items);
			return error_set(err, "\"%s\" is not a MIG profile; write it like 3g.20gb",
					 EXCERPT(item));
		}
		buffer_printf(&items, "%s%s", items.length > 0 ? "," : "",
			      key == KEY_PROFILE ? profile.text : item);
	}
	if (items.length == 0)
		return error_set(err, "the list is empty; name one or more, or remove it");
	free(*list);
	*list = text_lower(buffer_take(&items));
	return 0;
}

static int read_count(const char *value, int64_t *count, struct error *err)
{
	int64_t read = 0;

	if (!text_parse_count(value, CARDS_MAX, &read) || read == 0)
		return error_set(err, "\"%s\" is not a whole number from 1 to %d", EXCERPT(value),
				 CARDS_MAX);
	if (*count != 0 && *count != read)
		return refuse_repeat(err);
	*count = read;
	return 0;
}

static int read_container(char *value, struct wishes *out, struct error *err)
{
	if (out->container[0] != '\0' && !text_equal(out->container, text_lower(value)))
		return refuse_repeat(err);
	if (*value == '\0' || !TEXT_SET(out->container, text_lower(value)))
		return error_set(err, "\"%s\" is not a container's name", EXCERPT(value));
	return 0;
}

static int read_isolation(const char *value, struct terms *terms, struct error *err)
{
	int isolation = 0;

	if (word_parse(isolation_words, value, &isolation, err) < 0)
		return -1;
	terms->isolation = (enum isolation)isolation;
	terms->names_isolation = true;
	return 0;
}

static int read_value(enum key key, char *value, struct wishes *out, struct error *err)
{
	switch (key) {
	case KEY_MEMORY:
	case KEY_FRACTION:
	case KEY_KAI_MEMORY:
		return read_need(key, value, &out->memory, err);
	case KEY_MEMORY_LIMIT:
	case KEY_KAI_MEMORY_LIMIT:
	case KEY_KAI_FRACTION_LIMIT:
		return read_need(key, value, &out->limit, err);
	case KEY_COMPUTE:
		return share_parse(value, &out->terms.compute, err);
	case KEY_PROFILE:
		return read_list(key, value, &out->terms.profiles, err);
	case KEY_MODES:
		return word_parse_set(mode_words, value, &out->terms.modes, err);
	case KEY_ISOLATION:
		return read_isolation(value, &out->terms, err);
	case KEY_MODELS:
		return read_list(key, value, &out->terms.models, err);
	case KEY_ENGINES:
		return word_parse_set(engine_words, value, &out->terms.engines, err);
	case KEY_COUNT:
		return read_count(value, &out->terms.count, err);
	case KEY_MOVABLE:
		return word_parse(movable_words, value, &(int){ 0 }, err);
	case KEY_CONTAINER:
		break;
	}
	return read_container(value, out, err);
}

static int read_annotation(struct label annotation, struct wishes *out, struct error *err)
{
	const struct word *word = find_key(annotation.key);
	char value[ANNOTATION_VALUE_BYTES_MAX + 1];

	if (word == NULL) {
		if (!has_our_prefix(annotation.key) ||
		    text_equal(annotation.key, ANNOTATION_CAP_MIB) ||
		    text_equal(annotation.key, ANNOTATION_CAP_CARDS) ||
		    text_equal(annotation.key, ANNOTATION_RETRY) ||
		    text_equal(annotation.key, ANNOTATION_PLACEMENT))
			return 0;
		out->has_any = true;
		return error_set(err, "there is no such annotation; did you mean %s?",
				 word_nearest(annotation_words, annotation.key));
	}
	out->has_any |= word->value != KEY_MOVABLE;
	if (!TEXT_SET(value, annotation.value))
		return error_set(err, "the value is longer than %d bytes",
				 ANNOTATION_VALUE_BYTES_MAX);
	return read_value((enum key)word->value, text_trim(value), out, err);
}

int annotations_read(const struct labels *annotations, struct wishes *out, struct error *err)
{
	*out = (struct wishes){ 0 };
	for (struct label annotation = { 0 }; labels_next(annotations, &annotation);) {
		if (read_annotation(annotation, out, err) < 0)
			return error_wrap(err, "%s", annotation.key);
	}
	return 0;
}
