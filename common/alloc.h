/*
 * Allocation that cannot fail. Every input is bounded where it enters, so running out of memory
 * aborts: a restart rebuilds the ledger from the cluster.
 */
#ifndef COMMON_ALLOC_H
#define COMMON_ALLOC_H

#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define NEVER_NULL __attribute__((returns_nonnull))

/* Adds a zeroed element to a heap array that only this macro has grown, and points at it. */
#define ARRAY_PUSH(array, count)                                                                   \
	((array) = array_grow(array, count, sizeof(__typeof__(*(array)))), &(array)[(count)++])

_Noreturn void out_of_memory(void);

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *bytes, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1) char *xasprintf(const char *format, ...);
NEVER_NULL void *array_grow(void *array, size_t count, size_t size);

#endif
