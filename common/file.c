#include "common/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

int file_read(const char *path, size_t max_bytes, struct buffer *out, struct error *err)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
	char chunk[16 * KIB];
	size_t total = 0;
	size_t length;
	int rc = 0;

	if (file == NULL)
		return error_set(err, "%s: %s", path, strerror(errno));
	while (total <= max_bytes && (length = fread(chunk, 1, sizeof(chunk), file)) > 0) {
		buffer_append(out, chunk, length);
		total += length;
	}
	if (ferror(file))
		rc = error_set(err, "%s: %s", path, strerror(errno));
	else if (total > max_bytes)
		rc = error_set(err, "%s: the file is larger than the limit of %zu KiB", path,
			       max_bytes / KIB);
	if (file != stdin)
		fclose(file);
	return rc;
}

bool file_is_regular(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}
