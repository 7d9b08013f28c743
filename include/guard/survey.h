/* The search at launch: what the rules match now. */
#pragma once

#include "guard/repos.h"

struct finding {
	const char *path;
	mode_t type;
	enum guard_list list;
	bool covers; /* or else a "!" entry takes it out of a folder that is covered */
	const char *cause;
	bool is_default;
	bool is_spared;		/* by a later look */
	const char *tracked_as; /* a file of git's at or below it, for a hidden one */
	bool has_tracked_content;
};

struct findings {
	ARRAY_BODY(struct finding *);
};

struct survey {
	struct repos repos;
	struct findings findings; /* sorted by path */
	const char *memory;	  /* the state directory, which knows what was hidden before */
};

int survey_take(struct survey *survey, const char *project, struct error *err);

/* A line for git's ignore file. */
const char *survey_ignore_line(struct arena *arena, const struct repos *repos, const char *path);

/* A folder called ".env" is as often a Python environment. */
bool survey_is_environment(const struct walk_entry *entry);
