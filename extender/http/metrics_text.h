/* Prometheus' text format: a family's header, and then all of its samples. */
#ifndef EXTENDER_HTTP_METRICS_TEXT_H
#define EXTENDER_HTTP_METRICS_TEXT_H

#include "common/buffer.h"

/* Pairs of name and value: LABELS("pool", pool->name, "mode", mode). */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct family {
	struct buffer *out;
	const char *name;
};

/* The type is "gauge", "counter" or "histogram". */
struct family family_begin(struct buffer *out, const char *type, const char *name,
			   const char *help);
/* The labels may be NULL. */
void family_add(struct family family, const char *const *labels, double value);
/* For the parts of a histogram, such as "_sum". */
void family_add_part(struct family family, const char *suffix, const char *const *labels,
		     double value);

#endif
