/* Why a call failed, in words for the user: the place, the bad value and the fix. */
#ifndef COMMON_ERROR_H
#define COMMON_ERROR_H

#include "common/alloc.h"

struct error {
	char text[512];
};

/* Both return -1, so that a failing function can end with `return error_set(...)`. */
PRINTF_LIKE(2) int error_set(struct error *err, const char *format, ...);
/* Puts "context: " before the text already there. */
PRINTF_LIKE(2) int error_wrap(struct error *err, const char *format, ...);

#endif
