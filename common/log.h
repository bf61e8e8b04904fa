/* One logfmt line an event, on standard error. Values are quoted, so users' text stays text. */
#ifndef COMMON_LOG_H
#define COMMON_LOG_H

#include <stddef.h>
#include <stdint.h>

/* After the message come pairs of strings: log_info("bound", "pod", name, "node", node). */
#define log_info(...) log_line("info", (const char *const[]){ __VA_ARGS__, NULL })
#define log_warn(...) log_line("warn", (const char *const[]){ __VA_ARGS__, NULL })
#define log_error(...) log_line("error", (const char *const[]){ __VA_ARGS__, NULL })
/* A number as a value. */
#define LOG_NUMBER(number) log_number((char[24]){ 0 }, (int64_t)(number))

void log_line(const char *level, const char *const *fields);
const char *log_number(char text[static 24], int64_t number);

#endif
