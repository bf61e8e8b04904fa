#include "common/clock.h"

#include <stdio.h>
#include <time.h>

int64_t clock_now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now_ms(void)
{
	return clock_now_us() / 1000;
}

struct timestamp clock_timestamp(void)
{
	struct timestamp stamp;
	struct timespec now;
	struct tm utc;

	clock_gettime(CLOCK_REALTIME, &now);
	size_t length = strftime(stamp.text, sizeof(stamp.text), "%Y-%m-%dT%H:%M:%S",
				 gmtime_r(&now.tv_sec, &utc));
	snprintf(stamp.text + length, sizeof(stamp.text) - length, ".%06ldZ", now.tv_nsec / 1000);
	return stamp;
}

void clock_condition_init(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}

void clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *held, int64_t deadline_ms)
{
	struct timespec deadline = { deadline_ms / 1000, deadline_ms % 1000 * 1000000 };

	pthread_cond_timedwait(condition, held, &deadline);
}
