#include "common/table.h"

#include <stdbool.h>
#include <string.h>

#define COLUMNS_MAX 16
#define GAP 2

void table_row(struct table *table, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&table->rows, format, arguments);
	va_end(arguments);
	buffer_add(&table->rows, "\n");
}

/* In characters, not bytes. */
static size_t width_of(const char *cell, size_t length)
{
	size_t width = 0;

	for (size_t i = 0; i < length; i++)
		width += ((unsigned char)cell[i] & 0xc0) != 0x80;
	return width;
}

/* Widens the columns to fit their cells, and prints them if out is not NULL. */
static void lay_out(const char *cell, size_t widths[static COLUMNS_MAX], struct buffer *out)
{
	size_t column = 0;

	while (*cell != '\0') {
		size_t length = strcspn(cell, "\t\n");
		size_t width = width_of(cell, length);
		bool ends_row = cell[length] == '\n';

		if (!ends_row)
			widths[column] = MAX(widths[column], width);
		if (out != NULL && ends_row)
			buffer_append(out, cell, length + 1);
		else if (out != NULL)
			buffer_printf(out, "%.*s%*s", (int)length, cell,
				      (int)(widths[column] - width + GAP), "");
		column = ends_row ? 0 : MIN(column + 1, COLUMNS_MAX - 1);
		cell += length + 1;
	}
}

void table_finish(struct table *table, struct buffer *out)
{
	size_t widths[COLUMNS_MAX] = { 0 };

	lay_out(buffer_text(&table->rows), widths, NULL);
	lay_out(buffer_text(&table->rows), widths, out);
	buffer_free(&table->rows);
}
