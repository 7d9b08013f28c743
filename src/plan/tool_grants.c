/*
 * Adds the mounts of `filesystem.tools`. All are read-only. None is reached through a link that a
 * box could have made, and `never` and "!" entries keep any of them out.
 */
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"
#include "plan/tool_planner.h"

struct resolution tool_resolve(struct planner *planner, const char *path)
{
	struct arena *arena = planner->arena;
	struct resolution *found = table_get(&planner->resolved, path);
	const char *name = path_name(path);
	struct stat status;

	if (found)
		return *found;
	found = arena_alloc(arena, sizeof(*found));
	if (name > path + 1 && *name && !text_in_words(name, ". .."))
		*found = tool_resolve(planner, arena_copy(arena, path, (size_t)(name - path - 1)));
	if (S_ISDIR(found->mode) &&
	    lstat(found->real = path_join(arena, found->real, name), &status) == 0 &&
	    !S_ISLNK(status.st_mode))
		found->mode = status.st_mode;
	else
		*found = resolve_path(arena, path);
	table_put(arena, &planner->resolved, path, found);
	return *found;
}

bool tool_is_boxes(struct planner *planner, const char *place, bool is_folder)
{
	return plan_is_box_territory(planner->plan, place) ||
	       territory_is_marked(&planner->territory, place, is_folder);
}

bool tool_has_planted_link(struct planner *planner, const struct resolution *found)
{
	ARRAY_EACH(link, &found->links)
		if (tool_is_boxes(planner, link->location, false))
			return true;
	return false;
}

bool tool_is_crowded(const struct planner *planner, const char *folder)
{
	const struct plan *plan = planner->plan;
	const char *in_home = path_below(folder, plan->home);

	return plan_is_crowded(plan, folder) || path_within(plan->caller->project, folder) ||
	       (in_home && text_in_words(in_home, "bin .local/bin"));
}

bool tool_place_is_free(const struct plan *plan, const char *place)
{
	const struct plan_mount *there = plan_mount_at(plan, place);

	return !there || ((there->kind == MOUNT_HOME || there->kind == MOUNT_SCRATCH) &&
			  !text_equal(there->target, place));
}

bool tool_is_reached(const struct plan *plan, const struct resolution *found)
{
	ARRAY_EACH(link, &found->links) {
		bool is_there = plan_shows_in_place(plan, link->location);

		for (size_t i = plan->links.count; !is_there && i-- > 0;)
			is_there = text_equal(plan->links.items[i].location, link->location);
		if (!is_there)
			return false;
	}
	return plan_shows_in_place(plan, found->real);
}

static void add_matches(struct arena *arena, const char *folder, const char *pattern,
			struct strings *paths)
{
	size_t length = strcspn(pattern, "/");
	const char *name = arena_copy(arena, pattern, length);
	struct strings names = { 0 };
	struct stat status;

	if (!pattern_has_wildcards(name))
		strings_add(arena, &names, name);
	else if (die_on_resource_error(io_list_dir(arena, AT_FDCWD, folder, &names)) < 0)
		return;
	ARRAY_EACH(found, &names) {
		if (!pattern_match_name(name, *found) || (*name == '*' && **found == '.'))
			continue;

		const char *path = path_join(arena, folder, *found);

		if (die_on_resource_error(lstat(path, &status)) < 0)
			continue;
		if (!pattern[length])
			strings_add(arena, paths, path);
		else if (S_ISDIR(status.st_mode))
			add_matches(arena, path, pattern + length + 1, paths);
	}
}

struct strings tool_matches(struct planner *planner, const char *folder, const char *patterns)
{
	struct strings each = text_split(planner->arena, patterns ? patterns : "", " ");
	struct strings paths = { 0 };

	ARRAY_EACH(pattern, &each)
		add_matches(planner->arena, folder, *pattern, &paths);
	return paths;
}

void tool_differs(struct planner *planner, struct tool_difference difference)
{
	ARRAY_EACH(known, &planner->tools->differences)
		if (text_equal(known->subject, difference.subject) &&
		    text_equal(known->cause, difference.cause))
			return;
	*ARRAY_ADD(planner->arena, &planner->tools->differences) = difference;
}

void tool_grant_at(struct planner *planner, const struct resolution *found, const char *target,
		   const char *what)
{
	struct plan *plan = planner->plan;
	const char *origin = origin_text(planner->arena, &plan->policy->tools.origin);

	if (!(S_ISDIR(found->mode) || S_ISREG(found->mode)) || !tool_place_is_free(plan, target) ||
	    tool_is_crowded(planner, found->real) || tool_has_planted_link(planner, found) ||
	    plan_forbids(planner->arena, plan, found->real, ACCESS_READ))
		return;
	ARRAY_EACH(folder, &planner->own_dirs)
		if (path_within(found->real, *folder))
			return;
	plan_imply(planner->arena, plan,
		   (struct plan_mount){ .source = found->real,
					.target = target,
					.access = ACCESS_READ,
					.mode = found->mode,
					.reason = arena_printf(planner->arena,
							       "filesystem.tools (%s), for %s",
							       origin, what) });
}

void tool_grant(struct planner *planner, const struct resolution *found, const char *what)
{
	tool_grant_at(planner, found, found->real, what);
	if (plan_shows_in_place(planner->plan, found->real) &&
	    !tool_has_planted_link(planner, found))
		plan_put_links(planner->arena, planner->plan, &found->links);
}

void tool_put_scratch(struct planner *planner, const char *place, const char *what)
{
	if (!plan_mount_at(planner->plan, place) && !tool_is_crowded(planner, place))
		plan_put_mount(planner->arena, planner->plan,
			       (struct plan_mount){
				       .kind = MOUNT_SCRATCH,
				       .target = place,
				       .access = ACCESS_WRITE,
				       .mode = S_IFDIR | 0755,
				       .reason = arena_printf(planner->arena,
							      "filesystem.tools, for %s", what) });
}

/* What the user has granted by name stays as it is. */
static void mask_matches(struct planner *planner, const char *folder, const char *patterns,
			 const char *text)
{
	struct strings paths = tool_matches(planner, folder, patterns);
	struct stat status;

	ARRAY_EACH(path, &paths) {
		const struct plan_mount *around = plan_mount_at(planner->plan, *path);

		if (!plan_shows_in_place(planner->plan, *path) || around->rule ||
		    die_on_resource_error(lstat(*path, &status)) < 0 || S_ISLNK(status.st_mode))
			continue;
		plan_put_mount(
			planner->arena, planner->plan,
			(struct plan_mount){
				.kind = text ? MOUNT_TEXT : MOUNT_MASK,
				.target = *path,
				.text = text,
				.mode = status.st_mode,
				.is_guard = true,
				.may_vanish = true,
				.reason = "filesystem.tools, since it may hold credentials" });
	}
}

void tool_mask(struct planner *planner, const char *folder, const char *patterns)
{
	struct strings names = { 0 };

	if (patterns) {
		mask_matches(planner, folder, patterns, NULL);
		return;
	}
	/* One listing spares a lookup for each row. */
	bool is_listed =
		die_on_resource_error(io_list_dir(planner->arena, AT_FDCWD, folder, &names)) == 0;

	for (const struct private_file *file = private_files; file->path; file++) {
		bool may_exist = !is_listed;

		ARRAY_EACH(name, &names)
			may_exist |= text_after(file->path, *name) != NULL;
		if (may_exist)
			mask_matches(planner, folder, file->path, file->text);
	}
}
