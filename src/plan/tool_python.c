/* Python's packages and interpreters that PATH does not lead to. */
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"
#include "plan/tool_planner.h"

#define USER_PACKAGES "user-packages"

/* Beside the box's own folder, rather than over it, so that `pip install --user` still works. */
void tool_take_user_packages(struct planner *planner)
{
	static const char line[] = "import os, site, sys; site.addsitedir(os.path.join("
				   "os.path.dirname(site.getusersitepackages()), \"" USER_PACKAGES
				   "\"))\n";
	struct arena *arena = planner->arena;
	struct plan *plan = planner->plan;
	const struct resolution *lib = tool_resolve(planner,
						    path_join(arena, plan->home, ".local/lib"));
	const struct strings *folders = tool_matches(planner, lib->real, "python3*/site-packages");

	if (tool_has_planted_link(planner, lib))
		return;
	ARRAY_EACH(folder, folders) {
		const struct resolution *found = tool_resolve(planner, *folder);
		const char *own = path_moved(arena, *folder, lib->real,
					     path_join(arena, plan->home, ".local/lib"));
		const char *target = path_join(arena, own, "../" USER_PACKAGES);

		if (!plan_place_is_free(plan, own))
			continue;
		tool_grant_at(planner, found, target, "pip's --user packages");
		if (!plan_place_is_free(plan, target))
			tool_put_copy(planner, path_join(arena, own, USER_PACKAGES ".pth"), line,
				      true);
	}
}

/* The installation that a file is the interpreter of; or NULL. */
static const char *python_prefix(struct planner *planner, const struct resolution *found)
{
	const char *prefix = path_join(planner->arena, found->real, "../..");
	const char *name = path_name(found->real);
	bool is_managed = tool_root_of(planner, path_parent(planner->arena, prefix)) != NULL;

	return S_ISREG(found->mode) && (text_after(name, "python") || text_after(name, "pypy")) &&
			       !tool_is_boxes(planner, found->real, false) &&
			       (is_managed ||
				tool_matches(planner, prefix, "lib/p*y*[23]*/os.py")->count) ?
		       prefix :
		       NULL;
}

/*
 * A box can aim the environment's link anywhere. So the link counts only as it was before the
 * project's first box, and a mark in the state directory remembers where it led then.
 */
static bool was_users_choice(struct planner *planner, const char *venv,
			     const struct resolution *found)
{
	const char *way = found->real;
	bool is_marked = false;

	ARRAY_EACH(link, &found->links) {
		is_marked |= territory_is_marked(&planner->territory, link->location, false);
		way = arena_printf(planner->arena, "%s\n%s", way, link->location);
	}

	const char *mark = tools_mark(planner->arena, venv, way);

	if (is_marked)
		return access(path_join(planner->arena, planner->plan->caller->state_dir, mark),
			      F_OK) == 0;
	strings_add(planner->arena, &planner->tools->venv_marks, mark);
	return true;
}

/* Only an environment or a Python installation is ever advised, whatever a box has linked to. */
static void note_lack(struct planner *planner, const char *venv, const char *prefix)
{
	const char *folder = tool_resolve(planner, venv)->real;
	bool is_seen = plan_places_of(planner->arena, planner->plan, folder)->count;
	const char *grant = is_seen ? prefix : folder;

	tool_differs(
		planner,
		&(struct tool_difference){
			.subject = venv,
			.name = arena_printf(planner->arena, "%s/bin/python", venv),
			.cause =
				"a box could have chosen where it leads; a tool in the box may now "
				"build that environment anew",
			.grant = grant && !tool_is_crowded(planner, grant) &&
						 !plan_shows_in_place(planner->plan, grant) ?
					 grant :
					 NULL,
			.telling = TELL_ALWAYS });
}

static void take_venv(struct planner *planner, const char *venv)
{
	struct arena *arena = planner->arena;
	const struct plan *plan = planner->plan;
	const struct resolution *found = tool_resolve(planner,
						      path_join(arena, venv, "bin/python"));
	struct resolution rest = *found; /* the way on from the links that the box has */

	while (rest.links.count && plan_access(arena, plan, rest.links.items->location)->access) {
		rest.links.items++;
		rest.links.count--;
	}
	if (found->error || tool_is_reached(plan, &rest) ||
	    (!rest.links.count && plan_access(arena, plan, found->real)->access))
		return;

	const char *prefix = python_prefix(planner, found);

	if (prefix && plan_places_of(arena, plan, tool_resolve(planner, venv)->real)->count &&
	    !tool_has_planted_link(planner, &rest) && was_users_choice(planner, venv, found)) {
		tool_take_program(planner, found->real);
		if (plan_shows_in_place(plan, found->real))
			plan_put_links(arena, planner->plan, &rest.links);
	}
	if (!tool_is_reached(plan, &rest))
		note_lack(planner, venv, prefix);
}

void tool_take_project_python(struct planner *planner)
{
	struct arena *arena = planner->arena;
	const char *project = planner->plan->caller->project;
	struct strings *venvs = managers_places(arena, "/", "$VIRTUAL_ENV $UV_PROJECT_ENVIRONMENT");

	strings_add(arena, venvs, path_join(arena, project, "venv"));
	/* A workspace has one environment, at its top. */
	for (const char *folder = project;
	     folder == project || (folder[1] && plan_shows_in_place(planner->plan, folder));
	     folder = path_parent(arena, folder))
		strings_add(arena, venvs, path_join(arena, folder, ".venv"));
	ARRAY_EACH(venv, venvs)
		if (access(path_join(arena, *venv, "pyvenv.cfg"), F_OK) == 0)
			take_venv(planner, *venv);
}
