#include "tests/fuzz/target.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/json.h"

/* NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	char *text = memcpy(xcalloc(length + 1, 1), bytes, length);

	json_setup();
	fuzz(text, length);
	free(text);
	return 0;
}

void fuzz_fail(const char *file, int line, const char *invariant)
{
	fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, invariant);
	abort();
}

const char *fuzz_file(const char *text, size_t length)
{
	static char path[32];
	static int fd = -1;

	if (fd >= 0)
		close(fd);
	fd = memfd_create("input", 0);
	REQUIRE(write(fd, text, length) == (ssize_t)length);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

bool is_utf8(const char *text)
{
	json_t *string = json_string(text);
	bool is_valid = string != NULL;

	json_decref(string);
	return is_valid;
}

void check_faults(const struct faults *faults)
{
	for (size_t i = 0; i < faults->count; i++) {
		const char *text = faults->items[i].text;

		REQUIRE(text[0] != '\0' && is_utf8(text) && strpbrk(text, "\n\r\x1b") == NULL);
	}
}

const struct policy *default_policy(void)
{
	static const struct policy *policy;

	if (policy == NULL)
		policy = policy_load(NULL, &(struct buffer){ 0 });
	return policy;
}
