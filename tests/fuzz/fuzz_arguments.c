/* The bodies of filter and prioritize calls, against jansson's reading of the same bytes. */
#include "tests/fuzz/target.h"
#include "tests/unit/arguments_reference.h"

void fuzz(char *text, size_t length)
{
	/* Without the NUL, so that ASan sees any read past the end. */
	char *body = xmemdup(text, length);
	bool was_accepted;
	const char *disagreement = arguments_disagreement(body, length, &was_accepted);

	if (disagreement != NULL)
		fuzz_fail(__FILE__, __LINE__, disagreement);
	free(body);
}
