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

mode_t tool_mode_of(struct planner *planner, const char *path)
{
	mode_t *mode = table_get(&planner->modes, path);

	if (mode)
		return *mode;

	const struct strings *names = table_get(&planner->listings,
						path_parent(planner->arena, path));

	if (names && !strings_has(names, path_name(path)))
		return 0;
	mode = arena_alloc(planner->arena, sizeof(*mode));
	*mode = io_mode_of(path);
	table_put(planner->arena, &planner->modes, path, mode);
	return *mode;
}

static const struct strings *names_in(struct planner *planner, const char *folder)
{
	struct strings *names = table_get(&planner->listings, folder);

	if (names)
		return names;
	names = arena_alloc(planner->arena, sizeof(*names));
	if (die_on_resource_error(io_list_dir(planner->arena, AT_FDCWD, folder, names)) == 0)
		table_put(planner->arena, &planner->listings, folder, names);
	return names;
}

const struct resolution *tool_resolve(struct planner *planner, const char *path)
{
	struct arena *arena = planner->arena;
	struct resolution *found = table_get(&planner->resolved, path);
	const char *name = path_name(path);

	if (found)
		return found;
	found = arena_alloc(arena, sizeof(*found));
	if (name > path + 1 && *name && !text_in_words(name, ". .."))
		*found = *tool_resolve(planner, arena_copy(arena, path, (size_t)(name - path - 1)));
	found->mode = S_ISDIR(found->mode) ?
			      tool_mode_of(planner,
					   found->real = path_join(arena, found->real, name)) :
			      0;
	if (!found->mode || S_ISLNK(found->mode))
		found = resolve_path(arena, path);
	table_put(arena, &planner->resolved, path, found);
	return found;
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

static void add_matches(struct planner *planner, const char *folder, const char *pattern,
			struct strings *paths)
{
	size_t length = strcspn(pattern, "/");
	const char *name = arena_copy(planner->arena, pattern, length);
	const struct strings names = pattern_has_wildcards(name) ? *names_in(planner, folder) :
								   (struct strings){ &name, 1, 1 };

	ARRAY_EACH(found, &names) {
		if (*found != name &&
		    (!pattern_match_name(name, *found) || (*name == '*' && **found == '.')))
			continue;

		const char *path = path_join(planner->arena, folder, *found);
		mode_t mode = tool_mode_of(planner, path);

		if (mode && !pattern[length])
			strings_add(planner->arena, paths, path);
		else if (S_ISDIR(mode))
			add_matches(planner, path, pattern + length + 1, paths);
	}
}

const struct strings *tool_matches(struct planner *planner, const char *folder,
				   const char *patterns)
{
	struct strings *paths = arena_alloc(planner->arena, sizeof(*paths));

	TEXT_EACH(pattern, planner->arena, patterns, " ")
		add_matches(planner, folder, *pattern, paths);
	return paths;
}

void tool_differs(struct planner *planner, const struct tool_difference *difference)
{
	ARRAY_EACH(known, &planner->tools->differences)
		if (text_equal(known->subject, difference->subject) &&
		    text_equal(known->cause, difference->cause))
			return;
	*ARRAY_ADD(planner->arena, &planner->tools->differences) = *difference;
}

void tool_leave_out(struct planner *planner, const char *name, const char *cause,
		    enum tool_telling telling)
{
	tool_differs(planner,
		     &(struct tool_difference){
			     .subject = name, .name = name, .cause = cause, .telling = telling });
}

void tool_grant_at(struct planner *planner, const struct resolution *found, const char *target,
		   const char *what)
{
	struct plan *plan = planner->plan;
	const char *origin = origin_text(planner->arena, &plan->policy->tools.origin);

	if (!(S_ISDIR(found->mode) || S_ISREG(found->mode)) || !plan_place_is_free(plan, target) ||
	    tool_is_crowded(planner, found->real) || tool_has_planted_link(planner, found) ||
	    plan_forbids(planner->arena, plan, found->real, ACCESS_READ))
		return;
	ARRAY_EACH(folder, &planner->own_dirs)
		if (path_within(found->real, *folder))
			return;

	struct plan_mount *made = plan_new_mount(
		planner->arena, MOUNT_GRANT, target, found->mode,
		arena_printf(planner->arena, "filesystem.tools (%s), for %s", origin, what));

	made->source = found->real;
	plan_imply(planner->arena, plan, made);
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
			       plan_new_mount(planner->arena, MOUNT_SCRATCH, place, S_IFDIR | 0755,
					      arena_printf(planner->arena,
							   "filesystem.tools, for %s", what)));
}

/* What the user has granted by name stays as it is. */
static void mask_matches(struct planner *planner, const char *folder, const char *patterns,
			 const char *text)
{
	const struct strings *paths = tool_matches(planner, folder, patterns);

	ARRAY_EACH(path, paths) {
		mode_t mode = tool_mode_of(planner, *path);
		const struct plan_mount *around = plan_mount_at(planner->plan, *path);

		if (!plan_shows_in_place(planner->plan, *path) || around->rule || S_ISLNK(mode))
			continue;

		struct plan_mount *made =
			plan_new_mount(planner->arena, text ? MOUNT_TEXT : MOUNT_MASK, *path, mode,
				       "filesystem.tools, since it may hold credentials");

		made->text = text;
		made->is_guard = true;
		made->may_vanish = true;
		made->access = ACCESS_NONE;
		plan_put_mount(planner->arena, planner->plan, made);
	}
}

void tool_mask(struct planner *planner, const char *folder, const char *patterns)
{
	if (patterns) {
		mask_matches(planner, folder, patterns, NULL);
		return;
	}
	/* One listing spares a lookup for each name. */
	(void)names_in(planner, folder);
	for (const struct private_file *file = private_files; file->paths; file++)
		if (!file->sign || tool_matches(planner, folder, file->sign)->count)
			mask_matches(planner, folder, file->paths, file->text);
}
