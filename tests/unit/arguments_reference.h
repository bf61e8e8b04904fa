/* What jansson alone makes of a filter body: the standard that the hand-written path is held to. */
#ifndef TESTS_UNIT_ARGUMENTS_REFERENCE_H
#define TESTS_UNIT_ARGUMENTS_REFERENCE_H

#include <stdbool.h>
#include <stddef.h>

/* NULL if the two readings agree, or else how they differ. For bodies far below the size limits. */
const char *arguments_disagreement(const char *body, size_t length, bool *was_accepted);

#endif
