/* libFuzzer's way in, and the helpers of the targets. */
#include "fuzz.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "base/json.h"

#define SEPARATOR "===="

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_ARENA struct arena arena = { 0 };

	/* Its usual hash has a random seed, which would show in the strings that are compared. */
	json_global_set_string_hash(JSON_C_STR_HASH_PERLLIKE);
	fuzz(&arena, (struct bytes){ arena_copy(&arena, (const char *)data, size), size });
	return 0;
}

/* To stdout, since what the product says on stderr is thrown away. */
void fuzz_fail(const char *file, int line, const char *promise)
{
	printf("%s:%d: broken: %s\n", file, line, promise);
	fflush(stdout);
	abort();
}

static struct bytes take(struct bytes *rest, size_t length)
{
	struct bytes taken = { rest->data, MIN(length, rest->length) };

	*rest = (struct bytes){ rest->data + taken.length, rest->length - taken.length };
	return taken;
}

struct bytes fuzz_part(struct arena *arena, struct bytes *rest)
{
	const char *end = memmem(rest->data, rest->length, SEPARATOR, strlen(SEPARATOR));
	struct bytes part = take(rest, end ? (size_t)(end - rest->data) : rest->length);

	take(rest, strlen(SEPARATOR));
	return (struct bytes){ arena_copy(arena, part.data, part.length), part.length };
}

struct bytes fuzz_piece(struct bytes *rest)
{
	static const size_t lengths[] = { 1, 1, 2, 3, 7, 20, 61, 250 };

	if (!rest->length)
		return *rest;
	return take(rest, lengths[((uint8_t)*rest->data + rest->length) % COUNT_OF(lengths)]);
}

uint8_t *fuzz_exact(struct arena *arena, struct bytes bytes)
{
	return memcpy(arena_alloc(arena, bytes.length), bytes.data, bytes.length);
}

bool fuzz_same(struct bytes left, struct bytes right)
{
	return left.length == right.length && memcmp(left.data, right.data, left.length) == 0;
}

bool fuzz_is_harmless(const char *text)
{
	for (const char *end = text + strlen(text); text < end;) {
		uint32_t character = 0;

		text += text_decode_utf8(text, (size_t)(end - text), &character);
		if (text_is_control(character))
			return false;
	}
	return true;
}

int fuzz_load(struct arena *arena, const char *text, struct policy *out, struct error *err)
{
	static const struct policy_context context = { "/nonexistent/u/a[b]", "/nonexistent/u", "u",
						       "/nonexistent/presets",
						       "/nonexistent/managed.json" };

	return policy_load(arena, &context, &(struct policy_request){ .policies = { &text, 1, 1 } },
			   out, err);
}

const struct policy *fuzz_fixed_policy(const char *text)
{
	static struct arena arena;
	static struct policy policy;
	struct error err;

	if (!policy.rule_count && fuzz_load(&arena, text, &policy, &err) < 0)
		fuzz_fail(__FILE__, __LINE__, err.text);
	return &policy;
}

int fuzz_memory_file(struct bytes contents)
{
	int fd = memfd_create("fuzz", MFD_CLOEXEC);

	REQUIRE(fd >= 0 &&
		pwrite(fd, contents.data, contents.length, 0) == (ssize_t)contents.length);
	return fd;
}
