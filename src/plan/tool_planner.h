/*
 * What the files that plan `filesystem.tools` share.
 *
 *   tools.c           the caller's PATH, folder by folder, and what differs in the box
 *   tool_programs.c   from a program to its manager or prefix, its interpreter and its libraries
 *   tool_grants.c     the only code here that adds a grant
 *   tool_mise.c       the entries of PATH that a box can choose through mise
 *   tool_python.c     pip's --user folder, and the project's virtual environment
 *   tool_settings.c   copies of the managers' settings, their variables, and pnpm's store
 */
#pragma once

#include "host/territory.h"
#include "plan/managers.h"
#include "plan/tools.h"

/* A manager's root that exists on this host. */
struct root {
	const struct manager *manager;
	struct resolution found;
	const char *spelling;
	bool is_usual, is_taken;
};

struct planner {
	struct arena *arena;
	struct plan *plan;
	struct toolbox *tools;
	struct territory territory;
	struct {
		ARRAY_BODY(struct root);
	} roots;
	struct strings own_dirs; /* free of links */
	struct table resolved;	 /* of struct resolution, by path */
	struct table modes;	 /* of mode_t, by path */
	struct table listings;	 /* of struct strings, by folder */
	struct table visited;	 /* programs and prefixes, by path */
};

/* tool_grants.c: as resolve_path(), but looks each folder up only once. */
const struct resolution *tool_resolve(struct planner *planner, const char *path);

/* As lstat(), or 0; each path is looked up only once. */
mode_t tool_mode_of(struct planner *planner, const char *path);

/* Could a box, now or earlier, have written this place, or a link on this way? */
bool tool_is_boxes(struct planner *planner, const char *place, bool is_folder);
bool tool_has_planted_link(struct planner *planner, const struct resolution *found);

/* Does this folder hold more than tools, such as the project or the user's own scripts? */
bool tool_is_crowded(const struct planner *planner, const char *folder);

/* Does the path lead, in the box, to the same file as it does outside? */
bool tool_is_reached(const struct plan *plan, const struct resolution *found);

/* The paths below a real folder that the space-separated patterns match. Follows no link on the
 * way. */
const struct strings *tool_matches(struct planner *planner, const char *folder,
				   const char *patterns);

/* Grants a file or folder, with the links to it, unless something stands against that. */
void tool_grant(struct planner *planner, const struct resolution *found, const char *what);
void tool_grant_at(struct planner *planner, const struct resolution *found, const char *target,
		   const char *what);

/* Gives the box an empty folder in memory, if it would have nothing there. */
void tool_put_scratch(struct planner *planner, const char *place, const char *what);

/* Masks what these patterns match below a real folder; with NULL, an installation's private files.
 */
void tool_mask(struct planner *planner, const char *folder, const char *patterns);

void tool_differs(struct planner *planner, const struct tool_difference *difference);
void tool_leave_out(struct planner *planner, const char *name, const char *cause,
		    enum tool_telling telling);

/* tool_programs.c */
void tool_find_roots(struct planner *planner);
struct root *tool_root_of(const struct planner *planner, const char *path);
void tool_take_root(struct planner *planner, struct root *root);

/* Grants the installation, if any, whose programs lie in this real folder. */
void tool_take_folder(struct planner *planner, const char *folder);

/* Grants a program, unless it is a script of the user's, and what it needs. */
const struct resolution *tool_take_program(struct planner *planner, const char *path);

/* tool_mise.c: could a version file have put this folder, which the box lacks, on PATH? */
bool tool_is_from_version_file(struct planner *planner, const char *entry,
			       const struct resolution *found);

/* tool_python.c */
void tool_take_user_packages(struct planner *planner);
void tool_take_project_python(struct planner *planner);

/* tool_settings.c: sets a variable in the box, unless the policy decides it. */
void tool_set_variable(struct planner *planner, const char *name, const char *value);

/* Puts a file into the box, unless the policy or a grant has one there. */
void tool_put_copy(struct planner *planner, const char *target, const char *text, bool is_writable);
