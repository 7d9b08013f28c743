/* Glob patterns: fnmatch() matches one component, and this file adds `**`. */
#include "base/pattern.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"

static const char *next_component(const char *text)
{
	text += strcspn(text, "/");
	return text + strspn(text, "/");
}

static bool is_any_depth(const char *pattern)
{
	return text_after(pattern, "**") && (pattern[2] == '/' || pattern[2] == '\0');
}

static bool copy_component(char out[PATH_MAX], const char *text)
{
	size_t length = strcspn(text, "/");

	if (length >= PATH_MAX)
		return false;
	memcpy(out, text, length);
	out[length] = '\0';
	return true;
}

bool pattern_match_name(const char *pattern, const char *name)
{
	/* "*.ext" is the commonest pattern, and fnmatch() is slow at it. */
	if (pattern[0] == '*' && !strpbrk(pattern + 1, "*?[\\"))
		return text_ends_with(name, pattern + 1);
	return fnmatch(pattern, name, 0) == 0;
}

/* Most names differ from a pattern in their first or last character. */
static bool ends_differ(const char *pattern, const char *path)
{
	const char *pattern_end = strchrnul(pattern, '/');
	const char *path_end = strchrnul(path, '/');

	return pattern_end > pattern && path_end > path &&
	       ((*pattern != *path && !strchr("*?[\\", *pattern)) ||
		(pattern_end[-1] != path_end[-1] && !strchr("*?]", pattern_end[-1])));
}

static bool component_matches(const char *pattern, const char *path)
{
	if (ends_differ(pattern, path))
		return false;

	char wanted[PATH_MAX];
	char name[PATH_MAX];

	return copy_component(wanted, pattern) && copy_component(name, path) &&
	       pattern_match_name(wanted, name);
}

bool pattern_has_wildcards(const char *text)
{
	return strpbrk(text, "*?[") != NULL;
}

const char *pattern_fault(const char *pattern)
{
	for (const char *at = pattern; *at; at++) {
		bool is_quoted = *at == '\\';

		if (is_quoted && (*++at == '\0' || *at == '/'))
			return "has a backslash that quotes nothing";
		if (is_quoted || *at != '[')
			continue;
		at += 1 + (at[1] == '!' || at[1] == '^');
		/* A ']' that comes first is a member of the set. */
		at += *at == ']';
		at += strcspn(at, "]/");
		if (*at != ']')
			return "has a \"[\" without its \"]\"";
	}
	return NULL;
}

static bool match_path(const char *pattern, const char *path, bool may_end_early)
{
	/* Only the latest `**` is ever retried on a longer match, which bounds the time. */
	const char *retry_pattern = NULL;
	const char *retry_path = NULL;

	while (*path && (*pattern || !may_end_early)) {
		if (is_any_depth(pattern)) {
			pattern = retry_pattern = next_component(pattern);
			retry_path = path;
		} else if (*pattern && component_matches(pattern, path)) {
			pattern = next_component(pattern);
			path = next_component(path);
		} else if (retry_path) {
			pattern = retry_pattern;
			path = retry_path = next_component(retry_path);
		} else {
			return false;
		}
	}
	while (is_any_depth(pattern))
		pattern = next_component(pattern);
	return !*pattern;
}

bool pattern_match(const char *pattern, const char *path)
{
	return match_path(pattern, path, false);
}

bool pattern_covers(const char *pattern, const char *path)
{
	return match_path(pattern, path, true);
}

bool pattern_overlaps(const char *pattern, const char *path)
{
	while (*pattern && *path && !is_any_depth(pattern)) {
		if (!component_matches(pattern, path))
			return false;
		pattern = next_component(pattern);
		path = next_component(path);
	}
	return true;
}
