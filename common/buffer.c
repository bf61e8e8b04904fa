#include "common/buffer.h"

#include <stdio.h>
#include <string.h>

#include "common/text.h"

void buffer_reserve(struct buffer *buffer, size_t more)
{
	size_t needed = buffer->length + more + 1;

	if (buffer->bytes != NULL && needed <= buffer->capacity)
		return;
	buffer->capacity = MAX(needed, buffer->capacity * 2);
	buffer->bytes = xreallocarray(buffer->bytes, buffer->capacity, 1);
	buffer->bytes[buffer->length] = '\0';
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
	if (length == 0)
		return;
	buffer_reserve(buffer, length);
	memcpy(buffer->bytes + buffer->length, bytes, length);
	buffer->length += length;
	buffer->bytes[buffer->length] = '\0';
}

void buffer_add(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
	char *text;
	int length = vasprintf(&text, format, arguments);

	if (length < 0)
		out_of_memory();
	buffer_append(buffer, text, (size_t)length);
	free(text);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(buffer, format, arguments);
	va_end(arguments);
}

/* The last bits of each byte of UTF-8 are the character's. */
static unsigned code_point(const char *text, size_t length)
{
	unsigned code = (unsigned char)text[0] & (length == 1 ? 0x7fU : 0x1fU);

	for (size_t i = 1; i < length; i++)
		code = code << 6 | ((unsigned char)text[i] & 0x3fU);
	return code;
}

void buffer_add_quoted(struct buffer *buffer, const char *text)
{
	const char *plain = text;

	buffer_add(buffer, "\"");
	while (*text != '\0') {
		/* Filter quotes a reason for each node, so ASCII text makes no call. */
		size_t control = *text >= ' ' && *text <= '~' ? 0 : text_control_length(text);

		if (control == 0 && *text != '"' && *text != '\\') {
			text++;
			continue;
		}
		buffer_append(buffer, plain, (size_t)(text - plain));
		if (control > 0)
			buffer_printf(buffer, "\\u%04x", code_point(text, control));
		else
			buffer_printf(buffer, "\\%c", *text);
		plain = text += MAX(control, 1);
	}
	buffer_append(buffer, plain, (size_t)(text - plain));
	buffer_add(buffer, "\"");
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->bytes != NULL ? buffer->bytes : "";
}

void buffer_cut(struct buffer *buffer, size_t length)
{
	buffer->length = length;
	if (buffer->bytes != NULL)
		buffer->bytes[length] = '\0';
}

void buffer_clear(struct buffer *buffer)
{
	buffer_cut(buffer, 0);
}

char *buffer_take(struct buffer *buffer)
{
	char *text = xreallocarray(buffer->bytes, buffer->length + 1, 1);

	text[buffer->length] = '\0';
	*buffer = (struct buffer){ 0 };
	return text;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}
