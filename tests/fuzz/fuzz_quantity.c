/* Kubernetes quantities, and the sizes and shares that people type. */
#include "common/quantity.h"
#include "tests/fuzz/target.h"

static void check_units_agree(const char *text)
{
	int64_t milli, ones, mib;

	if (!quantity_parse(text, QUANTITY_ONES, &ones))
		return;
	REQUIRE(quantity_parse(text, QUANTITY_MILLI, &milli));
	REQUIRE(quantity_parse(text, QUANTITY_MIB, &mib));
	REQUIRE(0 <= mib && mib <= ones && ones <= milli && milli <= QUANTITY_MAX);
	REQUIRE(milli == QUANTITY_MAX || ones == (milli + 999) / 1000);
	REQUIRE(ones == QUANTITY_MAX || mib == (ones + (1 << 20) - 1) >> 20);
}

static void check_size(const char *text)
{
	struct error err = { 0 };
	int64_t mib, again;

	if (size_parse(text, &mib, &err) < 0) {
		REQUIRE(err.text[0] != '\0' && (is_utf8(err.text) || !is_utf8(text)));
		return;
	}
	REQUIRE(mib > 0 && mib < QUANTITY_MAX);
	REQUIRE(size_parse(size_format(mib).text, &again, &err) == 0 && again == mib);
	/* What Kubernetes can read too, we read as it does. */
	REQUIRE(!quantity_parse(text, QUANTITY_MIB, &again) || again == mib);
}

static void check_share(const char *text)
{
	struct error err = { 0 };
	struct share share, ratio;

	if (ratio_parse(text, &ratio, &err) == 0)
		REQUIRE(ratio.parts > 0 && share_of(ratio, QUANTITY_MAX) <= 1000 * QUANTITY_MAX);
	if (share_parse(text, &share, &err) < 0) {
		REQUIRE(err.text[0] != '\0' && (is_utf8(err.text) || !is_utf8(text)));
		return;
	}
	REQUIRE(share.parts > 0 && share_at_least(SHARE_ALL, share));
	REQUIRE(share_at_least(share, ratio) && share_at_least(ratio, share));
	REQUIRE(share_of(share, share.whole) == share.parts);
}

void fuzz(char *text, size_t length)
{
	(void)length;
	check_units_agree(text);
	check_size(text);
	check_share(text);
}
