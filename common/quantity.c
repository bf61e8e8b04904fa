#include "common/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/faults.h"
#include "common/text.h"

#define TYPED_LENGTH_MAX 48
#define DIGITS_MAX 999999999999999999
#define SHARE_DECIMALS_MAX 6
#define RATIO_MAX 1000

__extension__ typedef unsigned __int128 wide;

/* digits x 10^tens x 2^twos */
struct amount {
	uint64_t digits;
	int tens;
	int twos;
};

static const struct suffix {
	const char *name;
	int tens;
	int twos;
} suffixes[] = {
	{ "", 0, 0 },    { "n", -9, 0 },  { "u", -6, 0 },  { "m", -3, 0 },
	{ "k", 3, 0 },   { "M", 6, 0 },   { "G", 9, 0 },   { "T", 12, 0 },
	{ "P", 15, 0 },  { "E", 18, 0 },  { "Ki", 0, 10 }, { "Mi", 0, 20 },
	{ "Gi", 0, 30 }, { "Ti", 0, 40 }, { "Pi", 0, 50 }, { "Ei", 0, 60 },
};

static const struct amount units[] = {
	[QUANTITY_MILLI] = { .tens = -3 },
	[QUANTITY_ONES] = { 0 },
	[QUANTITY_MIB] = { .twos = 20 },
};

/* Reads 12, 1.5 or .5, and returns what follows. NULL if there is no digit. */
static const char *read_decimal(const char *text, struct amount *amount)
{
	bool after_point = false;
	bool any_digit = false;

	*amount = (struct amount){ 0 };
	for (; isdigit((unsigned char)*text) || (*text == '.' && !after_point); text++) {
		if (*text == '.') {
			after_point = true;
			continue;
		}
		any_digit = true;
		if (amount->digits <= DIGITS_MAX / 10) {
			amount->digits = amount->digits * 10 + (uint64_t)(*text - '0');
			amount->tens -= after_point;
		} else {
			amount->tens += !after_point;
		}
	}
	return any_digit ? text : NULL;
}

static bool apply_suffix(const char *name, struct amount *amount)
{
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		if (strcmp(suffixes[i].name, name) == 0) {
			amount->tens += suffixes[i].tens;
			amount->twos += suffixes[i].twos;
			return true;
		}
	}
	return false;
}

static bool apply_exponent(const char *text, struct amount *amount)
{
	int64_t exponent;

	if (*text != 'e' && *text != 'E')
		return false;
	bool negative = *++text == '-';
	if (!text_parse_count(text + (negative || *text == '+'), 999, &exponent))
		return false;
	amount->tens += (int)(negative ? -exponent : exponent);
	return true;
}

static int64_t round_up(struct amount amount, enum quantity_unit unit)
{
	const wide beyond_any_unit = (wide)1 << 100;
	int tens = amount.tens - units[unit].tens;
	wide value = (wide)amount.digits << amount.twos;

	for (; tens > 0 && value < beyond_any_unit; tens--)
		value *= 10;
	for (; tens < 0 && value > 1; tens++)
		value = (value + 9) / 10;
	value = (value + ((wide)1 << units[unit].twos) - 1) >> units[unit].twos;
	return value > QUANTITY_MAX ? QUANTITY_MAX : (int64_t)value;
}

bool quantity_parse(const char *text, enum quantity_unit unit, int64_t *out)
{
	struct amount amount;
	const char *rest = read_decimal(text + (*text == '+'), &amount);

	if (rest == NULL || !(apply_suffix(rest, &amount) || apply_exponent(rest, &amount)))
		return false;
	*out = round_up(amount, unit);
	return true;
}

/* Says how to spell a size whose unit is missing, or could mean two things. */
static int refuse_unit(const char *typed, const char *unit, struct error *err)
{
	int digits = (int)(unit - typed);
	int letter = toupper((unsigned char)unit[0]);

	if (*unit == '\0')
		return error_set(err, "\"%s\" has no unit; write %sGi or %sMi", typed, typed,
				 typed);
	if (*unit == ',')
		return error_set(err, "\"%s\" has a comma; write 1.5Gi or 1500Mi", typed);
	if (strcmp(unit, "m") == 0)
		return error_set(err, "\"%s\" means thousandths of a byte; write %.*sMi or %.*sGi",
				 typed, digits, typed, digits, typed);
	if (strchr("MGT", letter) != NULL && strcasecmp(unit + 1, "b") == 0)
		return error_set(err,
				 "\"%s\" is ambiguous; write %.*s%ci (powers of 1024) or "
				 "%.*s%c (powers of 1000)",
				 typed, digits, typed, letter, digits, typed, letter);
	return error_set(err, "\"%s\" is not a size; write it like 16Gi or 512Mi", typed);
}

/* A unit as people type it: gi, GiB, g. A lone m is left out, as Kubernetes reads it as milli. */
static bool apply_typed_unit(const char *unit, struct amount *amount)
{
	char name[] = { (char)toupper((unsigned char)unit[0]), 'i', '\0' };

	if (*unit == '\0' || strchr("KMGTP", name[0]) == NULL || strcmp(unit, "m") == 0)
		return false;
	if (unit[1] == '\0')
		return apply_suffix(name[0] == 'K' ? "k" : (char[]){ name[0], '\0' }, amount);
	return (strcasecmp(unit + 1, "i") == 0 || strcasecmp(unit + 1, "ib") == 0) &&
	       apply_suffix(name, amount);
}

int size_parse_or_zero(const char *text, int64_t *mib, struct error *err)
{
	char typed[TYPED_LENGTH_MAX];
	struct amount amount;
	bool complete = TEXT_SET(typed, text);
	const char *unit = read_decimal(text_drop_spaces(typed), &amount);

	if (!complete || unit == NULL)
		return error_set(err, "\"%s\" is not a size; write it like 16Gi or 512Mi", typed);
	if (!apply_typed_unit(unit, &amount) && (amount.digits > 0 || *unit != '\0'))
		return refuse_unit(typed, unit, err);
	*mib = round_up(amount, QUANTITY_MIB);
	if (*mib == QUANTITY_MAX)
		return error_set(err, "\"%s\" is too large; write a size like 16Gi", typed);
	return 0;
}

int size_parse(const char *text, int64_t *mib, struct error *err)
{
	if (size_parse_or_zero(text, mib, err) < 0)
		return -1;
	return *mib > 0 ? 0 : error_set(err, "the size is zero; write one like 16Gi or 512Mi");
}

struct size_text size_format(int64_t mib)
{
	struct size_text size;

	if (mib != 0 && mib % 1024 == 0)
		snprintf(size.text, sizeof(size.text), "%" PRId64 "Gi", mib / 1024);
	else
		snprintf(size.text, sizeof(size.text), "%" PRId64 "Mi", mib);
	return size;
}

static size_t count_digit_runs(const char *text)
{
	size_t count = 0;

	for (; *text != '\0'; text++)
		count += isdigit((unsigned char)text[0]) && !isdigit((unsigned char)text[1]);
	return count;
}

static bool read_ratio(const char *text, struct share *ratio)
{
	char typed[TYPED_LENGTH_MAX];

	/* Without its space, 1 1/2 would read as 11/2. */
	if (!TEXT_SET(typed, text) ||
	    count_digit_runs(text_drop_spaces(typed)) != count_digit_runs(text))
		return false;

	struct amount amount;
	const char *rest = read_decimal(typed, &amount);
	int64_t whole = 1;

	if (rest == NULL || amount.tens > 0)
		return false;
	if (*rest == '/') {
		if (amount.tens != 0 || !text_parse_count(rest + 1, 1000000, &whole) || whole == 0)
			return false;
	} else if (strcmp(rest, "%") == 0) {
		amount.tens -= 2;
	} else if (*rest != '\0') {
		return false;
	}
	for (; amount.tens < -SHARE_DECIMALS_MAX; amount.tens++)
		amount.digits /= 10;
	for (; amount.tens < 0; amount.tens++)
		whole *= 10;
	*ratio = (struct share){ (uint32_t)amount.digits, (uint32_t)whole };
	return amount.digits > 0 && amount.digits <= (uint64_t)whole * RATIO_MAX;
}

int ratio_parse(const char *text, struct share *ratio, struct error *err)
{
	if (read_ratio(text, ratio))
		return 0;
	return error_set(err, "\"%s\" is not a number above 0 and up to %d; write it like 1.5",
			 EXCERPT(text), RATIO_MAX);
}

int share_parse(const char *text, struct share *share, struct error *err)
{
	if (read_ratio(text, share) && share->parts <= share->whole)
		return 0;
	return error_set(err,
			 "\"%s\" is not a share above 0 and up to 1; write it like 0.25 or 1/4",
			 EXCERPT(text));
}

bool share_at_least(struct share share, struct share least)
{
	if (share.parts == 0)
		return least.parts == 0;
	return (uint64_t)share.parts * least.whole >= (uint64_t)least.parts * share.whole;
}

int64_t share_of(struct share share, int64_t amount)
{
	if (share.parts == 0)
		return 0;
	/* Fit does this for every card, and many processors divide 32 bits far faster than 64. */
	if (amount >= 0 && amount <= UINT32_MAX && (uint64_t)amount * share.parts <= UINT32_MAX)
		return (uint32_t)amount * share.parts / share.whole;
	return amount / share.whole * share.parts +
	       amount % share.whole * share.parts / share.whole;
}
