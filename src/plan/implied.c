/*
 * Implied grants: those that no rule names, and that agentbox adds so that a tool works. A rule
 * that stands against one wins quietly, where it would stop the launch for a grant of the user's.
 */
#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"

static bool overlaps(struct arena *arena, const struct rule *rule, const char *path)
{
	const char *start = resolve_path(arena, rule->pattern ? rule->base : rule->path)->real;
	const char *rest = path_below(path, start);

	return path_within(start, path) ||
	       (rest && (!rule->pattern || pattern_overlaps(rule->pattern, rest)));
}

const char *plan_taken_out(const struct plan *plan, const char *path)
{
	ARRAY_EACH(cut, &plan->taken_out)
		if (path_within(path, cut->real))
			return cut->real;
	return NULL;
}

const char *plan_forbids(struct arena *arena, const struct plan *plan, const char *path,
			 enum access access)
{
	const struct policy *policy = plan->policy;
	const struct rules *bans[] = { &policy->never_read, &policy->never_write,
				       &policy->never_delete };

	for (size_t i = 0; i < (access == ACCESS_WRITE ? COUNT_OF(bans) : 1); i++)
		ARRAY_EACH(rule, bans[i])
			if (overlaps(arena, rule, path))
				return arena_printf(arena, "never %s", rule_describe(arena, rule));

	const char *cut = plan_taken_out(plan, path);

	return cut ? arena_printf(arena, "the \"!\" entry for %s", cut) : NULL;
}

bool plan_is_crowded(const struct plan *plan, const char *folder)
{
	const char *in_home = path_below(folder, plan->home);

	return path_within(plan->home, folder) || plan_is_reserved(folder) ||
	       text_in_words(folder, "/tmp /var /var/tmp /dev/shm") ||
	       (in_home &&
		text_in_words(in_home, ".local .local/share .local/state .config .cache"));
}

bool plan_place_is_free(const struct plan *plan, const char *place)
{
	const struct plan_mount *there = plan_mount_at(plan, place);

	return !there || ((there->kind == MOUNT_HOME || there->kind == MOUNT_SCRATCH) &&
			  !text_equal(there->target, place));
}

void plan_imply(struct arena *arena, struct plan *plan, const struct plan_mount *mount)
{
	plan_put_mount(arena, plan, mount);
	ARRAY_EACH(cut, &plan->taken_out)
		if (!cut->error)
			plan_restrict(arena, plan, cut->real, cut->mode, ACCESS_NONE,
				      "a \"!\" entry");
}
