/* Amounts: Kubernetes quantities, and the sizes and shares that people type. */
#ifndef COMMON_QUANTITY_H
#define COMMON_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/* The largest amount that any reader here gives, in its own unit. Sums of many cannot overflow. */
#define QUANTITY_MAX ((int64_t)1 << 40)

enum quantity_unit {
	QUANTITY_MILLI,
	QUANTITY_ONES,
	QUANTITY_MIB,
};

/* An exact part of something. { 0 } stands for "not given", and is less than any share. */
struct share {
	uint32_t parts;
	uint32_t whole;
};

#define SHARE_ALL ((struct share){ 1, 1 })

struct size_text {
	char text[24];
};

/* A quantity as the API server writes it, rounded up, and held at QUANTITY_MAX. */
bool quantity_parse(const char *text, enum quantity_unit unit, int64_t *out);

/* A size above zero, rounded up to MiB. Refuses 16, 16m and 16GB, and offers the spelling. */
int size_parse(const char *text, int64_t *mib, struct error *err);
/* As size_parse(), where zero has a meaning: "0" and "0Mi" are fine too. */
int size_parse_or_zero(const char *text, int64_t *mib, struct error *err);
/* Exact, and a valid quantity: 16Gi, or 9984Mi. */
struct size_text size_format(int64_t mib);

/* 0.25, 25% or 1/4: above zero, and at most all. */
int share_parse(const char *text, struct share *share, struct error *err);
/* As share_parse(), but it may be above one, up to 1000. */
int ratio_parse(const char *text, struct share *ratio, struct error *err);
bool share_at_least(struct share share, struct share least);
/* Rounded down. */
int64_t share_of(struct share share, int64_t amount);

#endif
