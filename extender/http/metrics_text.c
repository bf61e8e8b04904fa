#include "extender/http/metrics_text.h"

#include <math.h>
#include <string.h>

struct family family_begin(struct buffer *out, const char *type, const char *name, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
	return (struct family){ out, name };
}

/* The format has these three escapes and no others, so JSON's quoting will not do. */
static void add_label_value(struct buffer *out, const char *text)
{
	for (;; text++) {
		size_t plain = strcspn(text, "\\\"\n");

		buffer_append(out, text, plain);
		text += plain;
		if (*text == '\0')
			return;
		buffer_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
	}
}

void family_add_part(struct family family, const char *suffix, const char *const *labels,
		     double value)
{
	buffer_printf(family.out, "%s%s", family.name, suffix);
	for (size_t i = 0; labels != NULL && labels[i] != NULL; i += 2) {
		buffer_printf(family.out, "%c%s=\"", i == 0 ? '{' : ',', labels[i]);
		add_label_value(family.out, labels[i + 1]);
		buffer_add(family.out, labels[i + 2] == NULL ? "\"}" : "\"");
	}
	if (isinf(value))
		buffer_add(family.out, " +Inf\n");
	else
		buffer_printf(family.out, " %.16g\n", value);
}

void family_add(struct family family, const char *const *labels, double value)
{
	family_add_part(family, "", labels, value);
}
