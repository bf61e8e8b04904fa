/* What the fuzz targets share. Each fuzz_NAME.c defines fuzz(), and has seeds in seeds/NAME. */
#ifndef TESTS_FUZZ_TARGET_H
#define TESTS_FUZZ_TARGET_H

#include <stdbool.h>
#include <string.h>

#include "policies/load.h"

#define REQUIRE(invariant) ((invariant) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #invariant))

/* A NUL follows the text, which is the target's to change. */
void fuzz(char *text, size_t length);

_Noreturn void fuzz_fail(const char *file, int line, const char *invariant);
/* The path of a file that holds the text until the next call. */
const char *fuzz_file(const char *text, size_t length);
bool is_utf8(const char *text);
/* Each must be fit to print on one line. */
void check_faults(const struct faults *faults);
/* Read once, and never freed. */
const struct policy *default_policy(void);

#endif
