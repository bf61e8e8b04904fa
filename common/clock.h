/* Time, for everything outside the core. */
#ifndef COMMON_CLOCK_H
#define COMMON_CLOCK_H

#include <pthread.h>
#include <stdint.h>

struct timestamp {
	char text[40];
};

/* Both are monotonic. */
int64_t clock_now_us(void);
int64_t clock_now_ms(void);
/* The date and time in UTC, to the microsecond, as Kubernetes writes them. */
struct timestamp clock_timestamp(void);

/* A condition variable for clock_wait_until(). */
void clock_condition_init(pthread_cond_t *condition);
void clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *held, int64_t deadline_ms);

#endif
