/* The pattern matcher, by example and against a plain recursive one. */
#include "unit.h"

#include "base/pattern.h"

TEST(patterns_match_as_documented)
{
	static const struct {
		const char *pattern, *path;
		bool matches;
	} cases[] = {
		{ "*.pem", "a.pem", true },
		{ "*.pem", "d/a.pem", false },
		{ "**/*.pem", "a.pem", true },
		{ "**/*.pem", "d/e/a.pem", true },
		{ "*", ".env", true },
		{ "a/**", "a", true },
		{ "a/**/b", "a/x/y/b", true },
		{ "a/**/b", "a/x/yb", false },
		{ "[a-c]?", "bz", true },
		{ "[!a-c]", "b", false },
		{ "\\*", "*", true },
		{ "\\*", "a", false },
		{ "CARGO_*", "CARGO_HOME", true },
		{ "a", "A", false },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		if (pattern_match(cases[i].pattern, cases[i].path) != cases[i].matches)
			fail_msg("%s on %s", cases[i].pattern, cases[i].path);
}

TEST(malformed_patterns_are_told_from_odd_ones)
{
	static const char *const bad[] = { "\\\\[a", "a[", "[]", "[!]", "[a/b]", "a\\", "a\\/b" };
	static const char *const odd[] = { "[]]", "[!]a]", "\\[", "a]", "\\\\[a]" };

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_non_null(pattern_fault(bad[i]));
	for (size_t i = 0; i < COUNT_OF(odd); i++)
		assert_null(pattern_fault(odd[i]));
}

/* Both end each component with a slash. Knows `**`, `*`, `?` and the one set "[ab]". */
static bool reference(const char *pattern, const char *path)
{
	if (text_after(pattern, "**/"))
		return reference(pattern + 3, path) ||
		       (*path && reference(pattern, strchr(path, '/') + 1));
	if (!*pattern || !*path)
		return *pattern == *path;
	if (*pattern == '*')
		return reference(pattern + 1, path) ||
		       (*path != '/' && reference(pattern, path + 1));
	if (*pattern == '[')
		return strchr("ab", *path) && reference(pattern + 4, path + 1);
	return (*pattern == '?' ? *path != '/' : *pattern == *path) &&
	       reference(pattern + 1, path + 1);
}

static const char *random_path(struct arena *arena, uint64_t *seed, bool wild)
{
	static const char *const names[] = { "a", "b", "c", "ab", ".a", "abc" };
	static const char *const wildcards[] = {
		"**", "**", "*", "?", "a*", "*b*", "[ab]", "?[ab]*"
	};
	struct strings parts = { 0 };

	for (size_t count = 1 + roll(seed, 4); count > 0; count--)
		strings_add(arena, &parts,
			    wild && roll(seed, 3) ? PICK(seed, wildcards) : PICK(seed, names));
	return strings_join(arena, &parts, "/");
}

TEST(the_matcher_agrees_with_a_plain_one)
{
	uint64_t seed = 1;
	int matched = 0;

	for (int round = 0; round < 50000; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *pattern = random_path(&arena, &seed, true);
		const char *path = random_path(&arena, &seed, false);
		bool expected = reference(arena_printf(&arena, "%s/", pattern),
					  arena_printf(&arena, "%s/", path));

		if (pattern_match(pattern, path) != expected)
			fail_msg("%s on %s", pattern, path);
		matched += expected;
	}
	assert_in_range(matched, 2500, 47500);
}

/* `never` relies on this: a grant at, above or below a match is seen as a conflict. */
TEST(whatever_lies_above_or_below_a_match_overlaps)
{
	uint64_t seed = 2;
	int apart = 0;

	for (int round = 0; round < 50000; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *pattern = random_path(&arena, &seed, true);
		const char *path = random_path(&arena, &seed, false);

		apart += !pattern_overlaps(pattern, path);
		if (!pattern_match(pattern, path))
			continue;
		assert_true(pattern_overlaps(pattern, arena_printf(&arena, "%s/below", path)));
		assert_true(
			pattern_overlaps(pattern, arena_copy(&arena, path, strcspn(path, "/"))));
	}
	assert_true(apart > 2500);
}

TEST(a_hostile_pattern_does_not_take_for_ever)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings pattern = { 0 };
	struct strings path = { 0 };

	for (int i = 0; i < 100; i++) {
		strings_add(&arena, &pattern, "**/*a*a*");
		strings_add(&arena, &path, "aaaaaaaa/aaaaaaaa");
	}
	strings_add(&arena, &pattern, "b");
	assert_false(pattern_match(strings_join(&arena, &pattern, "/"),
				   strings_join(&arena, &path, "/")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(patterns_match_as_documented),
		cmocka_unit_test(malformed_patterns_are_told_from_odd_ones),
		cmocka_unit_test(the_matcher_agrees_with_a_plain_one),
		cmocka_unit_test(whatever_lies_above_or_below_a_match_overlaps),
		cmocka_unit_test(a_hostile_pattern_does_not_take_for_ever),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
