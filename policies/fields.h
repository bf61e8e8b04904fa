/*
 * YAML maps read into structs by tables of their keys. A reader that finds a fault notes it and
 * leaves its target alone, and reading goes on, so that a file's faults are all told at once.
 */
#ifndef POLICIES_FIELDS_H
#define POLICIES_FIELDS_H

#include <stddef.h>

#include "common/words.h"
#include "common/yaml.h"

#define ALPHANUMERICS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

struct field;

/* One value on its way into a struct. */
struct reading {
	const struct field *field;
	const struct yaml *value;
	void *to;
	struct faults *faults;
};

typedef void field_reader(const struct reading *reading);

/* A table ends with { 0 }. Its order, not the file's, is the order of reading. */
struct field {
	const char *key;
	field_reader *read;         /* NULL where the caller has already dealt with the key */
	size_t offset;              /* of the target, in the struct */
	const struct word *words;   /* for field_word() and field_words() */
	const struct field *fields; /* the keys one level down */
	int64_t max;                /* for field_count() */
	bool required;
};

/* The file's first two keys. A file of another kind is not worth reading further: -1. */
int fields_check_kind(const struct yaml *root, const char *kind, struct faults *faults);
/* Reads a whole file's map. */
void fields_read_root(const struct field *fields, const struct yaml *root, void *to,
		      struct faults *faults);
/* Reads one map in a list, or under a name, by the field's own table. */
void fields_read(const struct reading *reading, void *to);
/* Hands the value to another reader, with another target. */
void field_read_into(const struct reading *reading, field_reader *read, void *to);

/* Notes a fault as "key: problem". Returns false. */
PRINTF_LIKE(2) bool field_refuse(const struct reading *reading, const char *format, ...);
/* The same reading, moved to one item of its value. */
struct reading field_item(const struct reading *reading, size_t index);
/* Whether the value is of that kind. Nothing at all counts as an empty list or map. */
bool field_expect(const struct reading *reading, enum yaml_kind kind);
/* Calls read for each entry of a list, but for empty ones. False if it is no list, or too long. */
bool field_entries(const struct reading *reading, size_t max, field_reader *read);
/* Calls read for each scalar of a list, or each part of comma-separated text. */
void field_each(const struct reading *reading, field_reader *read);

field_reader field_section;      /* the struct that the field's own table fills */
field_reader field_text;         /* char *, trimmed, which the caller frees */
field_reader field_boolean;      /* bool */
field_reader field_word;         /* an enum */
field_reader field_words;        /* unsigned: one or more words whose values are bits */
field_reader field_count;        /* uint32_t, from 0 */
field_reader field_number;       /* double, from 0 */
field_reader field_size;         /* int64_t, in MiB */
field_reader field_size_or_zero; /* the same */
field_reader field_share;        /* struct share */

#endif
