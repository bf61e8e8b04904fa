#include "common/faults.h"

#include <string.h>

#include "common/text.h"

#define FAULT_LENGTH_MAX 600

static char *printable_copy(const char *message)
{
	char text[FAULT_LENGTH_MAX];

	TEXT_SET(text, message);
	return xstrdup(text_blank_controls(text));
}

int faults_add(struct faults *faults, size_t line, const char *format, ...)
{
	struct buffer message = { 0 };
	size_t place = faults->count;
	va_list arguments;

	while (place > 0 && faults->items[place - 1].line > line)
		place--;
	if (faults->count == FAULTS_MAX) {
		faults->omitted++;
		if (place == FAULTS_MAX)
			return -1;
		free(faults->items[--faults->count].text);
	}
	va_start(arguments, format);
	buffer_vprintf(&message, format, arguments);
	va_end(arguments);
	memmove(&faults->items[place + 1], &faults->items[place],
		(faults->count++ - place) * sizeof(struct fault));
	faults->items[place] = (struct fault){ line, printable_copy(buffer_text(&message)) };
	buffer_free(&message);
	return -1;
}

size_t faults_total(const struct faults *faults)
{
	return faults->count + faults->omitted;
}

static void write_fault(const char *path, const struct fault *fault, struct buffer *out)
{
	if (fault->line > 0)
		buffer_printf(out, "%s:%zu: %s", path, fault->line, fault->text);
	else
		buffer_printf(out, "%s: %s", path, fault->text);
}

void faults_write(const struct faults *faults, struct buffer *out)
{
	for (size_t i = 0; i < faults->count; i++) {
		write_fault(faults->path, &faults->items[i], out);
		buffer_add(out, "\n");
	}
	if (faults->omitted > 0)
		buffer_printf(out, "%s: and %zu more; mend these first\n", faults->path,
			      faults->omitted);
}

int faults_to_error(const struct faults *faults, struct error *err)
{
	struct buffer first = { 0 };

	if (faults->count > 0)
		write_fault(faults->path, &faults->items[0], &first);
	if (faults->count > 1)
		buffer_printf(&first, " (and %zu more)", faults_total(faults) - 1);
	error_set(err, "%s", buffer_text(&first));
	buffer_free(&first);
	return -1;
}

void faults_free(struct faults *faults)
{
	while (faults->count > 0)
		free(faults->items[--faults->count].text);
	faults->omitted = 0;
}

const char *fault_excerpt(char excerpt[static 72], const char *text)
{
	if (!text_copy(excerpt, 72 - strlen("..."), text))
		memcpy(strchr(excerpt, '\0'), "...", sizeof("..."));
	return excerpt;
}
