/* Clients that the process's listeners turned away before any route saw them. */
#ifndef EXTENDER_HTTP_REJECTIONS_H
#define EXTENDER_HTTP_REJECTIONS_H

#include <stdint.h>

enum rejection {
	REJECTION_FORBIDDEN,
	REJECTION_NO_ROUTE,
	REJECTION_TOO_LARGE,
	REJECTION_CONNECTIONS,
	REJECTION_MEMORY,
	REJECTION_COUNT,
};

/* Counts one, and logs it unless one of its kind was logged in the last ten seconds. */
void rejection_note(enum rejection rejection, const char *detail);
const char *rejection_name(enum rejection rejection);
uint64_t rejection_total(enum rejection rejection);

#endif
