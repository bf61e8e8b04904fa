#ifndef COMMON_FILE_H
#define COMMON_FILE_H

#include <stdbool.h>

#include "common/buffer.h"
#include "common/error.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Appends a whole file, or standard input for "-", to out. Refuses one above max_bytes. */
int file_read(const char *path, size_t max_bytes, struct buffer *out, struct error *err);
bool file_is_regular(const char *path);

#endif
