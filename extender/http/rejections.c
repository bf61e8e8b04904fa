#include "extender/http/rejections.h"

#include <stdatomic.h>

#include "common/clock.h"
#include "common/log.h"

#define LOG_GAP_MS 10000

static struct {
	const char *name;
	_Atomic uint64_t total;
	_Atomic int64_t quiet_until_ms;
} rejections[REJECTION_COUNT] = {
	[REJECTION_FORBIDDEN] = { .name = "forbidden" },
	[REJECTION_NO_ROUTE] = { .name = "no-route" },
	[REJECTION_TOO_LARGE] = { .name = "too-large" },
	[REJECTION_CONNECTIONS] = { .name = "connections" },
	[REJECTION_MEMORY] = { .name = "memory" },
};

void rejection_note(enum rejection rejection, const char *detail)
{
	int64_t now_ms = clock_now_ms();
	uint64_t total = ++rejections[rejection].total;

	if (now_ms < rejections[rejection].quiet_until_ms)
		return;
	rejections[rejection].quiet_until_ms = now_ms + LOG_GAP_MS;
	log_warn("client rejected", "reason", rejection_name(rejection), "detail", detail, "total",
		 LOG_NUMBER(total));
}

const char *rejection_name(enum rejection rejection)
{
	return rejections[rejection].name;
}

uint64_t rejection_total(enum rejection rejection)
{
	return rejections[rejection].total;
}
