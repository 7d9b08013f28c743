/* The plan's table of mounts: adding to it, and what a box sees through it. */
#pragma once

#include "plan/plan.h"

/* Adds a mount in its place, or replaces the one with the same target. */
void plan_put_mount(struct arena *arena, struct plan *plan, const struct plan_mount *mount);

/* A mount that is in no plan yet. A grant is read-only and in place, and scratch is writable. */
struct plan_mount *plan_new_mount(struct arena *arena, enum mount_kind kind, const char *target,
				  mode_t mode, const char *reason);

/* Adds a MOUNT_TEXT. `length` is 0 for a string. */
void plan_put_text(struct arena *arena, struct plan *plan, const char *target, const char *text,
		   size_t length, const char *reason);

/* Recreates a host path's links in the box, so that the path works there as it is spelled. */
void plan_put_links(struct arena *arena, struct plan *plan, const struct symlinks *links);

/* The mount that a path in the box is on, or (`around`) that its folder is on. May be NULL. */
const struct plan_mount *plan_mount_at(const struct plan *plan, const char *inside);
const struct plan_mount *plan_mount_around(const struct plan *plan, const char *inside);

/* Where the box sees a host path through this mount; NULL if it does not. */
const char *plan_seen_through(struct arena *arena, const struct plan *plan,
			      const struct plan_mount *mount, const char *host_path);

struct access_at {
	enum access access;
	const char *inside;
	/* The mount that gives the access; with ACCESS_NONE, any that is at that path. */
	const struct plan_mount *mount;
};

/* The most that the box can do with a host path, which is free of links. */
const struct access_at *plan_access(struct arena *arena, const struct plan *plan,
				    const char *host_path);

/* The policy's list for such a grant: "read", "write", "direct", "review" or "append". */
const char *plan_grant_list(const struct plan_mount *grant);

bool plan_is_served(struct arena *arena, const struct plan *plan, const char *host_path);

/* Does the box see this host path under the same name? */
bool plan_shows_in_place(const struct plan *plan, const char *host_path);

/* Could a box have written this host path, in this run or an earlier one? */
bool plan_is_box_territory(const struct plan *plan, const char *host_path);

/* The first of these links that a box could have made, and so aimed anywhere; or NULL. */
const struct symlink *plan_planted_link(const struct plan *plan, const struct symlinks *links);

/* Could a box have written what this path leads to, or a link on its way? */
bool plan_box_could_choose(struct arena *arena, const struct plan *plan, const char *path);

/* Each place in the box that shows this host path, or a part of it. */
const struct strings *plan_places_of(struct arena *arena, const struct plan *plan,
				     const char *host_path);

/* Makes the path's links read-only, or a box could lead the next run to a file of its choice. */
void plan_pin_links(struct arena *arena, struct plan *plan, const struct resolution *found,
		    const char *reason);

/* Wherever the box would have more than `most` of a host path, puts a mount that gives that. */
void plan_restrict(struct arena *arena, struct plan *plan, const char *host_path, mode_t mode,
		   enum access most, const char *reason);
