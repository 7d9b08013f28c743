/* A pattern and a path. The matcher must agree with one that tries every way. */
#include "fuzz.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/path.h"
#include "base/pattern.h"

/* After each step, reached[n] says whether the steps so far can take n names. */
static bool matches_slowly(struct arena *arena, const char *pattern, const char *path)
{
	struct strings steps = text_split(arena, pattern, "/");
	struct strings names = text_split(arena, path, "/");
	bool *reached = arena_alloc(arena, names.count + 1);

	reached[0] = true;
	ARRAY_EACH(step, &steps) {
		if (text_equal(*step, "**")) {
			for (size_t n = 1; n <= names.count; n++)
				reached[n] |= reached[n - 1];
			continue;
		}
		for (size_t n = names.count; n > 0; n--)
			reached[n] = reached[n - 1] && fnmatch(*step, names.items[n - 1], 0) == 0;
		reached[0] = false;
	}
	return reached[names.count];
}

static const char *made_normal(struct arena *arena, const char *text)
{
	const char *path = path_join(arena, "/", text);
	const char *closed = arena_printf(arena, "%s/", path);

	REQUIRE(path[0] == '/' && !strstr(closed, "/./") && !strstr(closed, "/../"));
	REQUIRE(!path[1] || !strstr(closed, "//"));
	REQUIRE(path_within(path, path_parent(arena, path)));
	return path;
}

void fuzz(struct arena *arena, struct bytes input)
{
	const char *pattern = made_normal(arena, fuzz_part(arena, &input).data) + 1;
	const char *path = made_normal(arena, input.data);
	bool matches = pattern_match(pattern, path + 1);

	if (strlen(pattern) >= PATH_MAX || strlen(path) >= PATH_MAX || pattern_fault(pattern))
		return;
	REQUIRE(matches == matches_slowly(arena, pattern, path));
	REQUIRE(pattern_covers(pattern, path + 1) ==
		matches_slowly(arena, arena_printf(arena, "%s/**", pattern), path));
	if (!pattern_has_wildcards(pattern) && !strchr(pattern, '\\'))
		REQUIRE(matches == text_equal(pattern, path + 1));
	if (matches) {
		REQUIRE(pattern_overlaps(pattern, path + 1));
		REQUIRE(pattern_overlaps(pattern, path_parent(arena, path) + 1));
	}
}
