/* Turns what `hide` and `protect` match into mounts: masks, pins, and the holes in both. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/table.h"
#include "base/text.h"
#include "guard/spot.h"
#include "plan/steps.h"
#include "plan/view.h"

enum access plan_guard_limit(const struct plan *plan, const char *host_path, const char **cause)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct guard *guard = plan->survey.repos.guard;
	struct spot spot = spot_at(&arena, guard, host_path);
	const struct guard_rule *hiding = spot_rule(guard, &spot, GUARD_HIDE);
	const struct guard_rule *rule = hiding ? hiding : spot_rule(guard, &spot, GUARD_PROTECT);

	if (!rule)
		return ACCESS_WRITE;
	*cause = rule->cause;
	return hiding ? ACCESS_NONE : ACCESS_READ;
}

/* `hide` and `protect` beat any grant, even one that lies inside what they cover. */
static void narrow_grants(struct arena *arena, struct plan *plan)
{
	ARRAY_EACH(mount, &plan->mounts) {
		const char *cause = NULL;
		enum access most = mount->kind == MOUNT_GRANT ?
					   plan_guard_limit(plan, mount->source, &cause) :
					   ACCESS_WRITE;

		if (most == ACCESS_NONE && mount->rule && !mount->rule->origin.shipped)
			strings_add(arena, &plan->alerts,
				    arena_printf(arena,
						 "%s is hidden all the same, by %s; to show it, "
						 "add --hide '!%s'",
						 plan_mount_cause(arena, mount), cause,
						 mount->source));
		if (mount->access > most)
			*mount = (struct plan_mount){ .kind = most ? MOUNT_GRANT : MOUNT_MASK,
						      .target = mount->target,
						      .source = mount->source,
						      .access = most,
						      .mode = mount->mode,
						      .is_guard = true,
						      .reason = cause };
	}
}

static enum access limit_of(const struct plan *plan, const struct finding *finding,
			    const char **cause)
{
	*cause = finding->covers ? finding->cause : "a \"!\" entry";
	/* A link is pinned as it is. What it leads to has a finding of its own. */
	if (S_ISLNK(finding->type))
		return finding->covers ? ACCESS_READ : plan_guard_limit(plan, finding->path, cause);
	if (finding->covers && finding->list == GUARD_HIDE)
		return ACCESS_NONE;

	enum access most = plan_guard_limit(plan, finding->path, cause);

	return finding->covers && most > ACCESS_READ ? ACCESS_READ : most;
}

static void apply_finding(struct arena *arena, struct plan *plan, const struct finding *finding)
{
	const char *cause;
	enum access most = limit_of(plan, finding, &cause);

	ARRAY_EACH(grant, &plan->unguarded->mounts) {
		const char *inside = plan_seen_through(arena, plan->unguarded, grant,
						       finding->path);
		enum access access = grant->access < most ? grant->access : most;
		enum access now = inside ? plan_mount_at(plan, inside)->access : access;

		if (finding->covers ? access < now : access > now)
			plan_put_mount(arena, plan,
				       (struct plan_mount){
					       .kind = access ? MOUNT_GRANT : MOUNT_MASK,
					       .target = inside,
					       .source = finding->path,
					       .access = access,
					       .keeping = access == ACCESS_WRITE ? grant->keeping :
										   KEEP_DIRECT,
					       .mode = finding->type,
					       .is_guard = true,
					       .may_vanish = true,
					       .reason = cause });
	}
}

static int check_tracked(struct arena *arena, struct plan *plan, const struct finding *finding,
			 struct error *err)
{
	const struct repo *repo = repos_around(&plan->survey.repos, finding->path);

	if (plan_view(arena, plan, repo->layout.common_dir).access == ACCESS_NONE)
		return 0;
	if (!finding->is_default)
		return fail(
			err,
			"%s covers %s, which git tracks: `git show` would print it, and `git "
			"commit -a` would commit it empty; untrack it with `git rm --cached`, hide "
			"\".git\" too, or move it to \"protect\"",
			finding->cause, finding->tracked_as);
	strings_add(
		arena, &plan->alerts,
		arena_printf(arena,
			     "%s stays hidden although git now tracks it, since an earlier run hid "
			     "it; untrack it with `git rm --cached`, or show it with --hide '!%s'",
			     finding->tracked_as, finding->path));
	return 0;
}

static int see_to_git(struct arena *arena, struct plan *plan, struct error *err)
{
	const struct survey *survey = &plan->survey;

	ARRAY_EACH(trouble, &survey->repos.troubles)
		strings_add(arena, &plan->alerts,
			    arena_printf(arena,
					 "%s; what git would find through that file is not guarded",
					 *trouble));
	ARRAY_EACH(item, &survey->findings) {
		const struct finding *finding = *item;

		if (finding->list != GUARD_HIDE || !finding->covers || finding->is_spared)
			continue;
		if (finding->tracked_as && finding->has_tracked_content &&
		    check_tracked(arena, plan, finding, err) < 0)
			return -1;
		if (repos_around(&survey->repos, finding->path) ||
		    path_within(finding->path, plan->caller->project))
			strings_add(arena, &plan->git_ignore,
				    survey_ignore_line(arena, &survey->repos, finding->path));
	}
	return 0;
}

int plan_add_pins(struct arena *arena, struct plan *plan, struct watches *watches,
		  struct error *err)
{
	plan->unguarded = plan_copy(arena, plan);
	plan->survey = (struct survey){ .repos = { .guard = plan_make_guard(arena, plan),
						   .watches = watches },
					.memory = plan->caller->state_dir };
	if (survey_take(&plan->survey, plan->caller->project, err) < 0)
		return -1;
	narrow_grants(arena, plan);
	ARRAY_EACH(finding, &plan->survey.findings)
		if (!(*finding)->is_spared)
			apply_finding(arena, plan, *finding);
	return see_to_git(arena, plan, err);
}

void plan_add_holds(struct arena *arena, struct plan *plan)
{
	struct table held = { 0 };

	ARRAY_EACH(mount, &plan->mounts) {
		const struct plan_mount *around = plan_mount_around(plan, mount->target);

		if (!around || around->kind != MOUNT_GRANT || around->access != ACCESS_WRITE)
			continue;

		const char *path = mount->target;

		while (!text_equal(path = path_parent(arena, path), around->target) &&
		       !table_get(&held, path)) {
			table_put(arena, &held, path, plan);
			strings_add(arena, &plan->holds, path);
		}
	}
}
