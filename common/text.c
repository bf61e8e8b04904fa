#include "common/text.h"

#include <ctype.h>
#include <string.h>

bool text_copy(char *to, size_t size, const char *from)
{
	size_t length = strnlen(from, size);
	bool fits = length < size;

	if (!fits) {
		length = size - 1;
		while (length > 0 && ((unsigned char)from[length] & 0xc0) == 0x80)
			length--;
	}
	memmove(to, from, length);
	to[length] = '\0';
	return fits;
}

bool text_equal(const char *a, const char *b)
{
	return a != NULL && b != NULL && strcmp(a, b) == 0;
}

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_cut_suffix(char *text, const char *suffix)
{
	if (!text_ends_with(text, suffix))
		return false;
	text[strlen(text) - strlen(suffix)] = '\0';
	return true;
}

/* The length of the space that text starts with. No-break spaces arrive by copy and paste. */
static size_t space_length(const char *text)
{
	if (text_after(text, "\u00a0") != NULL)
		return strlen("\u00a0");
	return isspace((unsigned char)*text) ? 1 : 0;
}

char *text_trim(char *text)
{
	char *end;

	while (space_length(text) > 0)
		text += space_length(text);
	end = text;
	for (char *at = text; *at != '\0';) {
		size_t space = space_length(at);

		at += space > 0 ? space : 1;
		if (space == 0)
			end = at;
	}
	*end = '\0';
	return text;
}

char *text_lower(char *text)
{
	for (char *at = text; *at != '\0'; at++)
		*at = (char)tolower((unsigned char)*at);
	return text;
}

char *text_drop_spaces(char *text)
{
	char *to = text;

	for (const char *from = text; *from != '\0';) {
		size_t space = space_length(from);

		if (space > 0)
			from += space;
		else
			*to++ = *from++;
	}
	*to = '\0';
	return text;
}

size_t text_control_length(const char *text)
{
	const unsigned char *at = (const unsigned char *)text;

	if (at[0] < 0x80)
		return at[0] != '\0' && iscntrl(at[0]) ? 1 : 0;
	if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
		return 2;
	return text_after(text, "\u2028") != NULL || text_after(text, "\u2029") != NULL ? 3 : 0;
}

char *text_blank_controls(char *text)
{
	char *to = text;

	for (const char *from = text; *from != '\0';) {
		size_t control = text_control_length(from);

		*to++ = (char)(control > 0 ? ' ' : *from);
		from += control > 0 ? control : 1;
	}
	*to = '\0';
	return text;
}

char *text_next_item(char **list, const char *separators)
{
	char *item;

	while ((item = strsep(list, separators)) != NULL) {
		item = text_trim(item);
		if (*item != '\0')
			return item;
	}
	return NULL;
}

bool text_parse_count(const char *text, int64_t max, int64_t *out)
{
	int64_t count = 0;

	if (text == NULL || *text == '\0')
		return false;
	for (; *text != '\0'; text++) {
		if (!isdigit((unsigned char)*text) || __builtin_mul_overflow(count, 10, &count) ||
		    __builtin_add_overflow(count, *text - '0', &count) || count > max)
			return false;
	}
	*out = count;
	return true;
}
