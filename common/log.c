#include "common/log.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/buffer.h"
#include "common/clock.h"

void log_line(const char *level, const char *const *fields)
{
	struct buffer line = { 0 };

	buffer_printf(&line, "time=%s level=%s msg=", clock_timestamp().text, level);
	buffer_add_quoted(&line, *fields++);
	for (; fields[0] != NULL && fields[1] != NULL; fields += 2) {
		buffer_printf(&line, " %s=", fields[0]);
		buffer_add_quoted(&line, fields[1]);
	}
	buffer_add(&line, "\n");
	fputs(buffer_text(&line), stderr);
	buffer_free(&line);
}

const char *log_number(char text[static 24], int64_t number)
{
	snprintf(text, 24, "%" PRId64, number);
	return text;
}
