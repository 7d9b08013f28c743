/* cmocka, and seeded random choices for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* agentbox has a fail() of its own. */
#undef fail
#undef fail_msg
#define fail_msg(...)                      \
	do {                               \
		print_error(__VA_ARGS__);  \
		_fail(__FILE__, __LINE__); \
	} while (0)

#include "base/cleanup.h"
#include "base/text.h"
#include "policy/load.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* A number below `bound`. The same seed gives the same numbers everywhere. */
static inline size_t roll(uint64_t *seed, size_t bound)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (size_t)(*seed >> 33) % bound;
}

#define PICK(seed, array) ((array)[roll(seed, COUNT_OF(array))])

/* Merges inline policies, for a project and a home that need not exist. */
static inline int load_policies(struct arena *arena, struct strings texts, struct policy *out)
{
	static const struct policy_context context = { "/home/u/a[b]", "/home/u", "u",
						       "/nonexistent",
						       "/nonexistent/managed.json" };
	struct error err;

	return policy_load(arena, &context, &(struct policy_request){ .policies = texts }, out,
			   &err);
}

static inline int load_policy(struct arena *arena, const char *text, struct policy *out)
{
	return load_policies(arena, (struct strings){ &text, 1, 1 }, out);
}
