/* Everything that is wrong with one file, to be told at once as "file:line: problem; the fix". */
#ifndef COMMON_FAULTS_H
#define COMMON_FAULTS_H

#include "common/buffer.h"
#include "common/error.h"

#define FAULTS_MAX 100

/* The start of some text from the file, short enough to quote and still show the fix. */
#define EXCERPT(text) fault_excerpt((char[72]){ 0 }, text)

struct fault {
	size_t line; /* from 1; 0 for the file as a whole */
	char *text;  /* one line, with no control characters */
};

/* Start from { .path = path }. */
struct faults {
	const char *path;
	struct fault items[FAULTS_MAX]; /* the earliest, in line order */
	size_t count;
	size_t omitted;
};

/* Returns -1, as error_set() does. */
PRINTF_LIKE(3) int faults_add(struct faults *faults, size_t line, const char *format, ...);
/* How many have been added, kept or not. */
size_t faults_total(const struct faults *faults);
/* Appends a line for each. */
void faults_write(const struct faults *faults, struct buffer *out);
/* For callers with room for only one: the first, and how many follow. Returns -1. */
int faults_to_error(const struct faults *faults, struct error *err);
void faults_free(struct faults *faults);
const char *fault_excerpt(char excerpt[static 72], const char *text);

#endif
