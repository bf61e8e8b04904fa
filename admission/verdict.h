/* The webhook's answer, and the AdmissionReview that carries it. */
#ifndef ADMISSION_VERDICT_H
#define ADMISSION_VERDICT_H

#include "common/json.h"

#define STATUS_INVALID 400
#define STATUS_FORBIDDEN 403
#define STATUS_NOT_READY 503
#define WARNING_PREFIX "slicefit: "

/* Start from { 0 }, which allows the object as it is. Everything is owned. */
struct verdict {
	char *denial; /* or NULL */
	int status;   /* of a denial */
	json_t *warnings;
	json_t *patch;
	const char *place; /* if set, what is said is about this part of the object; borrowed */
};

PRINTF_LIKE(3) void verdict_deny(struct verdict *verdict, int status, const char *format, ...);
PRINTF_LIKE(2) void verdict_warn(struct verdict *verdict, const char *format, ...);
void verdict_write(const struct verdict *verdict, const char *uid, struct buffer *out);
void verdict_free(struct verdict *verdict);

#endif
