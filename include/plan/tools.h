/* `filesystem.tools`: what the plan found out about the caller's tools, beside its mounts. */
#pragma once

#include "plan/plan.h"

/* In the state directory: an empty file for each thing that is remembered, named by tools_mark().
 */
#define TOOLS_FOLDER "tools"

enum tool_telling {
	TELL_ON_CHECK, /* the user has chosen it */
	TELL_ONCE,     /* the box lacks something */
	TELL_ALWAYS,   /* in the box, something else takes its place */
};

/* A way in which the box's tools differ from the caller's. */
struct tool_difference {
	const char *subject; /* a path on the host */
	const char *name;
	const char *cause; /* differences with the same cause are told in one line */
	const char *grant; /* the path that --read would cure it with, or NULL */
	enum tool_telling telling;
};

struct tool_differences {
	ARRAY_BODY(struct tool_difference);
};

struct toolbox {
	struct tool_differences differences;
	struct strings folders;	   /* of PATH, free of links, in order */
	struct strings copies;	   /* files that are made from the caller's settings */
	struct strings variables;  /* NAME=VALUE, unless the policy decides otherwise */
	struct strings venv_marks; /* to be kept, before any box can write the project */
	bool has_mise;
};

const char *tools_mark(struct arena *arena, const char *kind, const char *subject);

/* The first program of this name in the caller's PATH from `first` on; or NULL. */
const char *tools_find(struct arena *arena, const struct toolbox *tools, size_t first,
		       const char *name);

/* Is this the text of one of `copies`, from this launch or an earlier one, as it was put there? */
bool tools_is_unchanged_copy(struct arena *arena, const char *text);
