/*
 * Follows a program to what it needs. A manager's parts come from its row, so they can be granted
 * whoever wrote in them. Anything else is granted on the word of a link, a sign or a file's head,
 * and so only where no box could have written those.
 */
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/executable.h"
#include "plan/steps.h"
#include "plan/tool_planner.h"

static bool is_first_visit(struct planner *planner, const char *kind, const char *path)
{
	const char *key = arena_printf(planner->arena, "%s %s", kind, path);

	if (table_get(&planner->visited, key))
		return false;
	table_put(planner->arena, &planner->visited, key, planner);
	return true;
}

void tool_find_roots(struct planner *planner)
{
	struct arena *arena = planner->arena;

	for (const struct manager *manager = managers; manager->name; manager++) {
		const struct strings *places = managers_places(arena, planner->plan->caller->home,
							       manager->roots);

		ARRAY_EACH(place, places) {
			if (die_on_resource_error(access(*place, F_OK)) < 0)
				continue;

			struct root root = { .manager = manager,
					     .found = *tool_resolve(planner, *place),
					     .spelling = *place,
					     .is_usual = text_equal(
						     *place, places->items[places->count - 1]) };

			if (S_ISDIR(root.found.mode) &&
			    !tool_is_crowded(planner, root.found.real) &&
			    !tool_has_planted_link(planner, &root.found) &&
			    is_first_visit(planner, manager->name, root.found.real))
				*ARRAY_ADD(arena, &planner->roots) = root;
		}
	}
}

struct root *tool_root_of(const struct planner *planner, const char *path)
{
	ARRAY_EACH(root, &planner->roots)
		if (path_within(path, root->found.real))
			return root;
	return NULL;
}

/* A shim whose manager lacks a part may quietly run the system's program instead. */
static void take_part(struct planner *planner, const struct root *root, const char *path)
{
	const struct resolution *found = tool_resolve(planner, path);

	tool_grant(planner, found, root->manager->name);
	if (found->error || tool_is_reached(planner->plan, found))
		return;

	const char *rule = plan_forbids(planner->arena, planner->plan, found->real, ACCESS_READ);

	tool_leave_out(planner, path,
		       rule ? arena_printf(planner->arena, "kept out by %s", rule) :
			      "behind a link that is not followed",
		       TELL_ONCE);
}

/* A version may be a link to an installation elsewhere, as after `rustup toolchain link`. */
static void take_version(struct planner *planner, const char *path)
{
	if (!S_ISLNK(tool_mode_of(planner, path))) {
		tool_mask(planner, path, NULL);
		return;
	}

	char text[2] = "";

	if (readlink(path, text, 1) != 1 || *text != '/')
		return;

	const struct resolution *found = tool_resolve(planner, path);

	if (!found->error && !tool_has_planted_link(planner, found))
		tool_take_folder(planner, path_join(planner->arena, found->real, "bin"));
}

/* The part that a pattern starts in may be a link of the user's, such as to a larger disk. */
static const struct strings *matches_in_parts(struct planner *planner, const struct root *root,
					      const char *patterns)
{
	struct strings *paths = arena_alloc(planner->arena, sizeof(*paths));

	TEXT_EACH(pattern, planner->arena, patterns, " ") {
		size_t length = **pattern == '*' ? 0 : strcspn(*pattern, "/");
		const char *part = path_join(planner->arena, root->found.real,
					     arena_copy(planner->arena, *pattern, length));
		const struct resolution *found = tool_resolve(planner, part);
		const struct strings *more = tool_matches(
			planner, found->real,
			plan_shows_in_place(planner->plan, found->real) || !found->links.count ?
				*pattern + length + (length > 0) :
				NULL);

		ARRAY_EACH(path, more)
			strings_add(planner->arena, paths, *path);
	}
	return paths;
}

void tool_take_root(struct planner *planner, struct root *root)
{
	const struct manager *manager = root->manager;

	if (root->is_taken)
		return;
	root->is_taken = true;
	planner->tools->has_mise |= text_equal(manager->name, "mise");

	const struct strings *parts = tool_matches(planner, root->found.real, manager->parts);

	/* A manager makes folders beside its parts, which it could not do outside the box's home.
	 */
	if (parts->count && !text_equal(manager->parts, "."))
		tool_put_scratch(planner, root->found.real, manager->name);
	ARRAY_EACH(part, parts)
		take_part(planner, root, *part);
	if (parts->count)
		plan_put_links(planner->arena, planner->plan, &root->found.links);

	const char *variable = text_parts(planner->arena, manager->roots, "$ ")[0];

	if (parts->count && manager->is_told && (!root->is_usual || getenv(variable)))
		tool_set_variable(planner, variable, root->spelling);

	const struct strings *versions = matches_in_parts(planner, root, manager->versions);
	const struct strings *privates = matches_in_parts(planner, root, manager->privates);

	ARRAY_EACH(version, versions)
		take_version(planner, *version);
	ARRAY_EACH(path, privates)
		tool_mask(planner, path_parent(planner->arena, *path), path_name(*path));
}

/* An archive can bring any link with it, so a part may lead only to another, as lib64 does. */
static void take_prefix(struct planner *planner, const char *prefix, const struct prefix_kind *kind)
{
	const struct strings *parts = tool_matches(planner, prefix, kind->parts);

	ARRAY_EACH(part, parts) {
		const struct resolution *found = tool_resolve(planner, *part);

		if (!found->links.count || (path_within(found->real, prefix) &&
					    plan_shows_in_place(planner->plan, found->real)))
			tool_grant(planner, found, kind->name);
	}
	tool_mask(planner, prefix, NULL);
}

static bool is_systems(const struct plan *plan, const char *path)
{
	return plan_shows_in_place(plan, path) && plan_mount_at(plan, path)->is_system;
}

void tool_take_folder(struct planner *planner, const char *folder)
{
	struct arena *arena = planner->arena;
	struct root *root = tool_root_of(planner, folder);
	const char *modules = strstr(folder, "/node_modules/");
	const char *prefix = text_in_words(path_name(folder), "bin condabin") ?
				     path_parent(arena, folder) :
				     folder;

	if (!is_first_visit(planner, "folder", folder))
		return;
	if (root)
		tool_take_root(planner, root);
	/* A root may be an installation too, as when Go itself is unpacked to ~/go. */
	if (plan_shows_in_place(planner->plan,
				root && text_equal(root->found.real, prefix) ? prefix : folder) ||
	    tool_is_boxes(planner, folder, true))
		return;
	if (modules) {
		const struct resolution *found = tool_resolve(
			planner,
			arena_printf(arena, "%.*s/node_modules", (int)(modules - folder), folder));

		tool_grant(planner, found, "npm's packages");
		tool_mask(planner, found->real, "npm/npmrc .package-lock.json");
		return;
	}
	for (const struct prefix_kind *kind = prefix_kinds;
	     kind->name && !tool_is_crowded(planner, prefix); kind++)
		if (tool_matches(planner, prefix, kind->sign)->count)
			take_prefix(planner, prefix, kind);
}

static const struct resolution *take_file(struct planner *planner, const char *path,
					  const char *search_path);

/* $ORIGIN is the folder that the binary really lies in. */
static const char *library_path(struct arena *arena, const char *run_path, const char *binary)
{
	struct strings folders = text_split(arena, run_path ? run_path : "", ":");

	ARRAY_EACH(folder, &folders) {
		const char *rest = text_after(*folder, "$ORIGIN");

		if (rest || (rest = text_after(*folder, "${ORIGIN}")))
			*folder = arena_printf(arena, "%s%s", path_parent(arena, binary), rest);
	}
	return strings_join(arena, &folders, ":");
}

static void take_libraries(struct planner *planner, const char *binary,
			   const struct executable *executable, const char *inherited)
{
	struct arena *arena = planner->arena;
	const char *search_path = arena_printf(
		arena, "%s:%s", library_path(arena, executable->run_path, binary), inherited);

	ARRAY_EACH(name, &executable->libraries) {
		if (**name == '/')
			take_file(planner, *name, search_path);
		TEXT_EACH(folder, arena, search_path, ":") {
			const char *path = arena_printf(arena, "%s/%s", *folder, *name);

			if (*path == '/' && access(path, F_OK) == 0 &&
			    is_first_visit(planner, "library", path))
				take_file(planner, path, search_path);
		}
	}
}

/* A program keeps its files under its own name. In ~/.local/share, those are its logins. */
static void take_data(struct planner *planner, const char *binary)
{
	struct arena *arena = planner->arena;
	const char *prefix = path_join(arena, binary, "../..");
	const char *parts = !tool_is_crowded(planner, prefix)	    ? "lib libexec share" :
			    text_equal(path_name(prefix), ".local") ? "lib libexec" :
								      "";
	const struct strings *folders =
		tool_matches(planner, prefix,
			     text_equal(path_name(path_parent(arena, binary)), "bin") ? parts : "");

	ARRAY_EACH(folder, folders) {
		const char *path = path_join(arena, *folder, path_name(binary));

		if (!tool_mode_of(planner, path))
			continue;

		const struct resolution *found = tool_resolve(planner, path);

		if (!found->links.count)
			tool_grant(planner, found, path_name(binary));
	}
}

static void take_contents(struct planner *planner, const char *real, mode_t mode,
			  const char *search_path)
{
	const char *folder = path_parent(planner->arena, real);
	const struct root *root = tool_root_of(planner, folder);
	AUTO_CLOSE int fd =
		die_on_resource_error(io_open_exact(AT_FDCWD, real, O_RDONLY | O_NONBLOCK));
	struct executable executable = executable_read(planner->arena, fd);

	if (executable.kind != EXECUTABLE_SCRIPT ||
	    (root && root->manager->makes_scripts && text_equal(root->found.real, folder)))
		tool_grant(planner, &(struct resolution){ .real = real, .mode = mode },
			   path_name(real));
	if (!plan_shows_in_place(planner->plan, real))
		return;
	if (executable.kind == EXECUTABLE_BINARY)
		take_data(planner, real);
	if (executable.interpreter && *executable.interpreter == '/' &&
	    is_first_visit(planner, "interpreter", executable.interpreter))
		take_file(planner, executable.interpreter, search_path);
	take_libraries(planner, real, &executable, search_path);
}

static const struct resolution *take_file(struct planner *planner, const char *path,
					  const char *search_path)
{
	struct arena *arena = planner->arena;
	const struct resolution *found = tool_resolve(planner, path);

	if (!S_ISREG(found->mode) || tool_has_planted_link(planner, found))
		return found;
	/* A virtual environment's python is a link, and finds its packages beside that link. */
	ARRAY_EACH(link, &found->links)
		if (text_after(path_name(link->location), "python"))
			tool_take_folder(planner, path_parent(arena, link->location));
	tool_take_folder(planner, path_parent(arena, found->real));
	if (!is_systems(planner->plan, found->real) &&
	    is_first_visit(planner, "file", found->real) &&
	    !tool_is_boxes(planner, found->real, false))
		take_contents(planner, found->real, found->mode, search_path);
	if (plan_shows_in_place(planner->plan, found->real))
		plan_put_links(arena, planner->plan, &found->links);
	return found;
}

const struct resolution *tool_take_program(struct planner *planner, const char *path)
{
	const char *search_path = getenv("LD_LIBRARY_PATH");

	return take_file(planner, path, search_path ? search_path : "");
}
