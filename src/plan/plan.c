/*
 * Makes a plan, with the caller's rights and before any box exists. The table of mounts starts with
 * what every box has, gains the grants, and is then narrowed by `hide` and `protect`. `never` is
 * checked against the result. The network, the variables and the box's README come last.
 */
#include "plan/plan.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/devices.h"
#include "plan/steps.h"

const char *plan_real_target(struct arena *arena, const struct plan *plan, const char *target)
{
	return path_moved(arena, target, plan->caller->home, plan->home);
}

static int choose_workdir(struct arena *arena, struct plan *plan, struct error *err)
{
	const struct setting *workdir = &plan->policy->workdir;
	const struct caller *caller = plan->caller;

	plan->workdir = workdir->text ? plan_real_target(arena, plan, workdir->path) :
					caller->project;
	if (workdir->text && plan_is_reserved(plan->workdir))
		return fail_at(err, &workdir->origin,
			       "the box has its own %s; choose a path like /src", plan->workdir);
	if (!workdir->text && !text_equal(caller->project_spelling, caller->project)) {
		struct resolution *spelling = resolve_path(arena, caller->project_spelling);

		plan_put_links(arena, plan, &spelling->links);
	}
	return 0;
}

static void add_home_files(struct arena *arena, struct plan *plan)
{
	const struct rules *files = &plan->policy->home_files;

	ARRAY_EACH(rule, files) {
		if (!rule->value || !rule_in_force(files, rule))
			continue;

		const char *target = plan_real_target(arena, plan, rule->path);
		const struct plan_mount *mount = plan_mount_at(plan, target);

		if (mount->kind == MOUNT_HOME || mount->kind == MOUNT_SCRATCH)
			*ARRAY_ADD(arena, &plan->files) = (struct plan_file){ .target = target,
									      .text = rule->value };
		else
			strings_printf(arena, &plan->warnings,
				       "%s is not written, since %s is in its place",
				       rule_describe(arena, rule), plan_mount_cause(arena, mount));
	}
}

static void follow_search_path(struct arena *arena, struct plan *plan)
{
	TEXT_EACH(entry, arena, plan_search_path(plan), ":") {
		struct resolution *found = resolve_path(arena, **entry == '/' ? *entry : "/");

		if (found->error || **entry != '/')
			continue;
		if (plan_shows_in_place(plan, found->real))
			plan_put_links(arena, plan, &found->links);
		else
			strings_add(arena, &plan->unseen_path, *entry);
	}
}

/* A link is made only in a folder of the box's own, and only where no mount is in its way. */
static void drop_needless_links(struct plan *plan)
{
	size_t kept = 0;

	ARRAY_EACH(link, &plan->links) {
		const struct plan_mount *around = plan_mount_at(plan, link->location);
		bool needed = !around || around->kind == MOUNT_HOME ||
			      around->kind == MOUNT_SCRATCH;

		ARRAY_EACH(mount, &plan->mounts)
			needed &= !path_within(mount->target, link->location);
		if (needed)
			plan->links.items[kept++] = *link;
	}
	plan->links.count = kept;
}

void plan_add_note(struct arena *arena, struct plan *plan, const char *name, const char *text)
{
	*ARRAY_ADD(arena, &plan->notes) = (struct plan_file){ .target = name, .text = text };
}

/* A `sensitive` path must exist, since a mistyped one would guard nothing. */
static int check_sensitive(struct arena *arena, struct plan *plan, struct error *err)
{
	const struct rules *rules = &plan->policy->sensitive;

	ARRAY_EACH(rule, rules) {
		struct resolution *found = resolve_path(arena, rule->path);

		if (!rule_in_force(rules, rule))
			continue;
		if (found->error)
			return fail_at(err, &rule->origin,
				       "the sensitive path %s cannot be watched: %s; correct it, "
				       "or remove it",
				       rule->path, strerror(found->error));
		plan_pin_links(arena, plan, found, "a link to a sensitive path");
	}
	return 0;
}

int plan_add_files(struct arena *arena, struct plan *plan, struct error *err)
{
	if (plan_add_skeleton(arena, plan, err) < 0 || choose_workdir(arena, plan, err) < 0 ||
	    plan_add_grants(arena, plan, err) < 0)
		return -1;
	plan_add_repository(arena, plan);
	plan_grant_git_global(arena, plan);
	plan_add_tools(arena, plan);
	if (plan->command && !plan->policy->root.text)
		plan_add_installation(arena, plan);
	plan_add_etc(arena, plan);
	if (plan_add_image(arena, plan, err) < 0 || plan_guard_own_folders(arena, plan, err) < 0)
		return -1;
	return check_sensitive(arena, plan, err);
}

int plan_guard_files(struct arena *arena, struct plan *plan, struct error *err)
{
	if (plan_add_pins(arena, plan, err) < 0)
		return -1;
	plan_add_rename_locks(arena, plan);
	if (plan_add_trees(arena, plan, err) < 0 || plan_check_never(arena, plan, err) < 0)
		return -1;
	plan_bind_sockets(arena, plan);
	plan_number_served(plan);
	return 0;
}

int plan_make(struct arena *arena, const struct plan_request *request, struct plan *out,
	      struct error *err)
{
	struct plan *plan = arena_alloc(arena, sizeof(*plan));

	*plan = (struct plan){ .policy = request->policy,
			       .caller = request->caller,
			       .command = request->command };
	if (plan_add_files(arena, plan, err) < 0 || plan_add_signing_key(arena, plan, err) < 0 ||
	    plan_guard_files(arena, plan, err) < 0 || plan_add_network(arena, plan, err) < 0 ||
	    plan_check_devices(arena, plan, err) < 0)
		return -1;
	add_home_files(arena, plan);
	plan_add_tool_settings(arena, plan);
	if (!plan->policy->root.text && !plan->tools)
		follow_search_path(arena, plan);
	drop_needless_links(plan);
	plan_add_environment(arena, plan, request->run_id);
	plan_add_git_config(arena, plan);
	plan_add_browser(arena, plan);

	struct plan_mount *made = plan_new_mount(arena, MOUNT_NOTES, BOX_NOTES_DIR, S_IFDIR,
						 "the box's own notes");

	made->text = plan_readme(arena, plan);
	plan_put_mount(arena, plan, made);
	*out = *plan;
	return 0;
}

int plan_check_workdir(struct arena *arena, const struct plan *plan, struct error *err)
{
	const struct plan_mount *mount = plan_mount_at(plan, plan->workdir);
	const char *project = plan->caller->project;

	if (mount && mount->kind == MOUNT_GRANT &&
	    text_equal(path_moved(arena, plan->workdir, mount->target, mount->source), project))
		return 0;

	const struct access_at *seen = plan_access(arena, plan, project);

	if (seen->access != ACCESS_NONE)
		return fail(err,
			    "the box sees the project at %s, not %s; set \"workdir\" to \"%s\"",
			    seen->inside, plan->workdir, seen->inside);
	/* The root of a box is always there, though it is not the host's. */
	if (text_equal(project, "/") && plan_shows_in_place(plan, "/usr"))
		return 0;
	return fail(err,
		    "the box cannot see the working directory %s; add --write . or --read . "
		    "(in a policy: \"extends\": \"default\")",
		    project);
}

const char *plan_mount_cause(struct arena *arena, const struct plan_mount *mount)
{
	return mount->rule ? rule_describe(arena, mount->rule) : mount->reason;
}

#define UNSHARE(arena, array)                                                           \
	((array)->items = (void *)arena_copy(arena, (const void *)(array)->items,       \
					     (array)->count * sizeof(*(array)->items)), \
	 (array)->capacity = (array)->count)

struct plan *plan_copy(struct arena *arena, const struct plan *plan)
{
	struct plan *copy = memcpy(arena_alloc(arena, sizeof(*plan)), plan, sizeof(*plan));

	UNSHARE(arena, &copy->mounts);
	UNSHARE(arena, &copy->trees);
	UNSHARE(arena, &copy->files);
	UNSHARE(arena, &copy->notes);
	UNSHARE(arena, &copy->environment);
	UNSHARE(arena, &copy->ports);
	return copy;
}
