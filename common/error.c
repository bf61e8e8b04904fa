#include "common/error.h"

#include <stdarg.h>

#include "common/buffer.h"
#include "common/text.h"

static int store(struct error *err, struct buffer *message)
{
	text_copy(err->text, sizeof(err->text), buffer_text(message));
	buffer_free(message);
	return -1;
}

int error_set(struct error *err, const char *format, ...)
{
	struct buffer message = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&message, format, arguments);
	va_end(arguments);
	return store(err, &message);
}

int error_wrap(struct error *err, const char *format, ...)
{
	struct buffer message = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&message, format, arguments);
	va_end(arguments);
	buffer_printf(&message, ": %s", err->text);
	return store(err, &message);
}
