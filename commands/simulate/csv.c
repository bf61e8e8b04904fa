#include "commands/simulate/csv.h"

#include <inttypes.h>
#include <string.h>

#include "common/faults.h"
#include "common/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SEPARATORS ",;\t"

int csv_blame(const struct csv *csv, struct error *err)
{
	return error_wrap(err, "%s:%zu", csv->path, csv->line);
}

static bool ends_line(const char *at)
{
	return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

/* Undoes the quoting in place. Returns what ended the field, or -1 for a quote left open. */
static int cut_field(struct csv *csv, const char **field)
{
	char *from = csv->rest + strspn(csv->rest, " ");
	char *start = from;
	char *to = from;
	bool is_quoted = *from == '"';

	for (from += is_quoted; *from != '\0'; from++) {
		csv->next_line += ends_line(from);
		if (!is_quoted && (*from == csv->separator || ends_line(from)))
			break;
		if (is_quoted && *from == '"' && from[1] != '"') {
			is_quoted = false;
			continue;
		}
		from += is_quoted && *from == '"';
		*to++ = *from;
	}

	int end = is_quoted ? -1 : (unsigned char)*from;

	csv->rest = from + (*from != '\0');
	*to = '\0';
	*field = text_trim(start);
	return end;
}

/* Empty fields at the end of the row are not counted. */
static int cut_row(struct csv *csv, struct error *err)
{
	int end = (unsigned char)csv->separator;

	csv->line = csv->next_line;
	csv->field_count = 0;
	for (size_t i = 0; end == csv->separator; i++) {
		if (i == CSV_COLUMNS_MAX)
			return error_set(err, "more than %d columns", CSV_COLUMNS_MAX);
		end = cut_field(csv, &csv->fields[i]);
		if (*csv->fields[i] != '\0')
			csv->field_count = i + 1;
	}
	return end < 0 ? error_set(err, "a quotation mark is never closed") : 0;
}

static size_t count_named(const struct csv *csv, const char *name)
{
	size_t count = 0;

	for (size_t i = 0; i < csv->name_count; i++)
		count += strcasecmp(csv->names[i], name) == 0;
	return count;
}

/* Takes the next line for the header, with the first separator in it. Returns 1 if it is one. */
static int try_header(struct csv *csv, const char *const *required, struct error *err)
{
	char first = csv->rest[strcspn(csv->rest, SEPARATORS "\r\n")];
	const char *wrong = NULL;
	bool names_any = false;

	csv->separator = ',';
	if (first != '\0' && strchr(SEPARATORS, first) != NULL)
		csv->separator = first;
	if (cut_row(csv, err) < 0)
		return -1;
	memcpy(csv->names, csv->fields, sizeof(csv->names));
	csv->name_count = csv->field_count;
	for (; *required != NULL; required++) {
		names_any |= count_named(csv, *required) > 0;
		if (wrong == NULL && count_named(csv, *required) != 1)
			wrong = *required;
	}
	if (names_any && wrong != NULL)
		return error_set(err, "the header must have one column \"%s\", and has %zu", wrong,
				 count_named(csv, wrong));
	return names_any;
}

int csv_open(struct csv *csv, const char *path, const char *const *required, struct error *err)
{
	*csv = (struct csv){ .path = path, .next_line = 1 };
	if (file_read(path, CSV_BYTES_MAX, &csv->contents, err) < 0)
		return -1;
	if (csv->contents.length == 0)
		return error_set(err, "%s is empty", path);
	if (strlen(csv->contents.bytes) != csv->contents.length)
		return error_set(err, "%s is not UTF-8 text; save it as CSV in UTF-8", path);
	csv->rest = csv->contents.bytes;
	if (text_after(csv->rest, BYTE_ORDER_MARK) != NULL)
		csv->rest += strlen(BYTE_ORDER_MARK);
	while (*csv->rest != '\0') {
		int found = try_header(csv, required, err);

		if (found != 0)
			return found < 0 ? csv_blame(csv, err) : 0;
	}
	return error_set(err,
			 "%s has no header that names the column \"%s\"; "
			 "columns are parted by commas, semicolons or tabs",
			 path, *required);
}

int csv_next(struct csv *csv, struct error *err)
{
	do {
		if (*csv->rest == '\0')
			return 0;
		if (cut_row(csv, err) < 0)
			return csv_blame(csv, err);
	} while (csv->field_count == 0);
	if (csv->field_count <= csv->name_count)
		return 1;
	error_set(err, "the row has %zu fields, but the header names %zu", csv->field_count,
		  csv->name_count);
	return csv_blame(csv, err);
}

const char *csv_text(const struct csv *csv, const char *name)
{
	for (size_t i = 0; i < csv->field_count; i++) {
		if (strcasecmp(csv->names[i], name) == 0)
			return csv->fields[i];
	}
	return "";
}

int csv_count(const struct csv *csv, const char *name, int64_t max, int64_t *out, struct error *err)
{
	const char *text = csv_text(csv, name);
	char digits[24];
	bool fits = TEXT_SET(digits, text);

	/* Data frames and spreadsheets write these. 12.000 could be twelve thousand. */
	if (!text_cut_suffix(digits, ".0"))
		text_cut_suffix(digits, ".00");
	if (fits && text_parse_count(digits, max, out))
		return 0;
	return error_set(err,
			 "%s is \"%s\"; write a whole number from 0 to %" PRId64 ", in digits only",
			 name, EXCERPT(text), max);
}

void csv_close(struct csv *csv)
{
	buffer_free(&csv->contents);
}
