/* Text in aligned columns. Start from { 0 }. */
#ifndef COMMON_TABLE_H
#define COMMON_TABLE_H

#include "common/buffer.h"

struct table {
	struct buffer rows;
};

/* Adds a row whose cells are parted by tabs. The arguments must hold no tab or line break. */
PRINTF_LIKE(2) void table_row(struct table *table, const char *format, ...);
/* Appends the rows to out, and leaves the table empty. */
void table_finish(struct table *table, struct buffer *out);

#endif
