/* What `filesystem.import` says of a path in the home. Paths are spelled as the policy's are. */
#pragma once

#include "plan/plan.h"
#include "policy/values.h"

/* Does the rule name this path, or a folder above it? */
bool import_rule_covers(const struct rule *rule, const char *path);

/*
 * The entry that imports a path, or NULL. A later "!" entry takes out what it covers. An earlier
 * one still holds inside a folder, so that "~/.claude" does not bring what a preset keeps out.
 */
const struct rule *import_rule_for(const struct policy *policy, const char *path);

/* Where the user keeps it, by `import_from`. */
const char *import_source_of(struct arena *arena, const struct policy *policy, const char *path);

/* Is the place free in the box's home, with no grant, mask or link of the plan's in its way? */
bool import_has_room(struct arena *arena, const struct plan *plan, const char *path);

/* The rules that keep a file from being imported, with the links in their paths followed. */
struct import_bans {
	ARRAY_BODY(struct rule);
	const struct plan *plan;
};

struct import_bans import_bans(struct arena *arena, const struct plan *plan);

/* The rule against copying `real`, which is free of links, to `path`; or NULL. */
const struct rule *import_ban_on(const struct import_bans *bans, const char *path,
				 const char *real);
