/*
 * Glob patterns. `*`, `?` and `[...]` stay within a component, and match a leading dot too. A
 * component that is `**` stands for any number of components. A backslash quotes.
 */
#pragma once

#include <stdbool.h>

bool pattern_has_wildcards(const char *text);

/* Says what is wrong with a pattern, or NULL if nothing is. */
const char *pattern_fault(const char *pattern);

/* Takes time in proportion to the two lengths multiplied, at worst. */
bool pattern_match(const char *pattern, const char *path);

/* Does the pattern match `path`, or a folder above it? */
bool pattern_covers(const char *pattern, const char *path);

/* Matches a single component. */
bool pattern_match_name(const char *pattern, const char *name);

/* Could the pattern match `path`, a folder above it, or anything below it? */
bool pattern_overlaps(const char *pattern, const char *path);
