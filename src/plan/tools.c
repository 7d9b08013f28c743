/*
 * `filesystem.tools`: gives the box what the caller's PATH finds. A folder that belongs to a
 * manager or an installation comes whole. Any other, such as ~/bin, comes file by file, so that the
 * user's scripts stay out, even those that are saved during the run.
 */
#include "plan/tools.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"
#include "plan/tool_planner.h"

enum { MAX_NAMES = 4096 }; /* in one folder */

/* These have thousands of names, and no links of the user's. */
#define DISTRIBUTION_FOLDERS "/usr/bin /usr/sbin /bin /sbin"

/* Build tools find these installations without PATH. */
#define NAMED_PREFIXES "$JAVA_HOME/bin $GOROOT/bin $VIRTUAL_ENV/bin $CONDA_PREFIX/bin"

const char *tools_mark(struct arena *arena, const char *kind, const char *subject)
{
	return arena_printf(arena, TOOLS_FOLDER "/%016" PRIx64,
			    text_hash(arena_printf(arena, "%s\n%s", kind, subject)));
}

const char *tools_find(struct arena *arena, const struct toolbox *tools, size_t first,
		       const char *name)
{
	for (size_t i = first; i < tools->folders.count; i++) {
		const char *path = arena_printf(arena, "%s/%s", tools->folders.items[i], name);
		struct stat status;

		if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111)
			return path;
	}
	return NULL;
}

/*
 * The toolchains' presets grant some managers' roots whole, with their credentials and their
 * package stores. Those give way to the manager's own row.
 */
static void replace_preset_grants(struct planner *planner)
{
	struct plan *plan = planner->plan;
	struct strings sources = { 0 };
	size_t kept = 0;

	ARRAY_EACH(mount, &plan->mounts) {
		if (mount->kind == MOUNT_GRANT && mount->access == ACCESS_READ && mount->rule &&
		    mount->rule->origin.shipped && mount->rule->text[0] == '~' &&
		    (tool_root_of(planner, mount->source) ||
		     tool_matches(planner, mount->source, "lib/node_modules")->count))
			strings_add(planner->arena, &sources, mount->source);
		else
			plan->mounts.items[kept++] = *mount;
	}
	plan->mounts.count = kept;
	ARRAY_EACH(source, &sources)
		tool_take_folder(planner, *source);
}

static bool is_boxes_choice(struct planner *planner, const char *entry,
			    const struct resolution *found)
{
	return tool_has_planted_link(planner, found) ||
	       tool_is_from_version_file(planner, entry, found);
}

static void take_entry(struct planner *planner, const char *entry)
{
	/* WSL adds Windows's PATH, whose many files are slow to read and cannot run here. */
	if (getenv("WSL_DISTRO_NAME") && pattern_match("/mnt/?/**", entry)) {
		tool_leave_out(planner, entry, "Windows's programs", TELL_ON_CHECK);
		return;
	}

	const struct resolution *found = tool_resolve(planner, entry);

	if (is_boxes_choice(planner, entry, found)) {
		if (!found->error && !tool_is_reached(planner->plan, found))
			tool_leave_out(
				planner, entry,
				"on PATH through a link or a version file that a box could have "
				"written; "
				"if it is yours, grant it with --read",
				TELL_ALWAYS);
		return;
	}
	if (!found->error)
		plan_put_links(planner->arena, planner->plan, &found->links);
	if (strings_has(&planner->tools->folders, found->real))
		return;
	strings_add(planner->arena, &planner->tools->folders, found->real);
	if (S_ISDIR(found->mode))
		tool_take_folder(planner, found->real);
}

static void take_unlisted(struct planner *planner)
{
	const struct strings *folders = managers_places(planner->arena, "/", NAMED_PREFIXES);

	ARRAY_EACH(folder, folders) {
		const struct resolution *found = tool_resolve(planner, *folder);

		if (!S_ISDIR(found->mode) || is_boxes_choice(planner, *folder, found))
			continue;
		tool_take_folder(planner, found->real);
		if (plan_shows_in_place(planner->plan, found->real))
			plan_put_links(planner->arena, planner->plan, &found->links);
	}
	ARRAY_EACH(root, &planner->roots) {
		const char *words = root->manager->programs;

		TEXT_EACH(program, planner->arena, words, " ")
			if (!root->is_taken &&
			    (**program == '*' ||
			     tools_find(planner->arena, planner->tools, 0, *program)))
				tool_take_root(planner, root);
	}
}

/* A relative link into a granted folder is taken to end there, except after `npm link`. */
static bool leads_elsewhere(struct planner *planner, const char *path, DIR *folder,
			    const char *name)
{
	char text[PATH_MAX];
	ssize_t length = readlinkat(dirfd(folder), name, text, sizeof(text) - 1);

	if (length <= 0)
		return false;
	text[length] = '\0';
	if (*text != '/')
		return strstr(text, "/node_modules/") ||
		       !plan_shows_in_place(planner->plan, path_join(planner->arena, path, text));

	/* mise's many shims all have one target, which the box usually has by now. */
	const struct resolution *target = tool_resolve(planner, text);

	return !tool_is_reached(planner->plan, target);
}

/* The names in a folder of PATH that may need more than the box has so far. */
static struct strings names_to_follow(struct planner *planner, const char *path)
{
	const struct plan *plan = planner->plan;
	const struct root *root = tool_root_of(planner, path);
	const struct plan_mount *mount = plan_shows_in_place(plan, path) ?
						 plan_mount_at(plan, path) :
						 NULL;
	struct strings names = { 0 };

	if ((mount && root && root->manager->is_closed) || path_within(path, "/nix/store") ||
	    text_in_words(path, DISTRIBUTION_FOLDERS) || plan_is_box_territory(plan, path))
		return names;

	AUTO_CLOSEDIR DIR *folder = opendir(path);
	bool has_only_links = mount && (mount->is_system || !mount->rule);

	(void)die_on_resource_error(folder ? 0 : -1);
	for (const struct dirent *entry;
	     folder && names.count < MAX_NAMES && (entry = readdir(folder));)
		if (entry->d_type != DT_DIR &&
		    (!has_only_links || (entry->d_type != DT_REG &&
					 leads_elsewhere(planner, path, folder, entry->d_name))) &&
		    faccessat(dirfd(folder), entry->d_name, X_OK, 0) == 0)
			strings_add(planner->arena, &names,
				    arena_text(planner->arena, entry->d_name));
	strings_sort(&names);
	return names;
}

/* What the box runs under this name; or NULL. */
static const char *find_in_box(struct planner *planner, const char *name)
{
	for (size_t i = 0; i < planner->tools->folders.count; i++) {
		const char *path = tools_find(planner->arena, planner->tools, i, name);

		if (!path)
			break;

		const struct resolution *found = tool_resolve(planner, path);

		if (tool_is_reached(planner->plan, found))
			return path;
	}
	return NULL;
}

/* No flag is advised for the target of a link that a box could have aimed. */
static struct tool_difference describe_lack(struct planner *planner, const char *path,
					    const struct resolution *found)
{
	const char *rule = plan_forbids(planner->arena, planner->plan, found->real, ACCESS_READ);
	const char *folder = path_parent(planner->arena, path);
	struct tool_difference lack = { .subject = path,
					.name = path_name(path),
					.cause = "your own scripts, which may hold tokens",
					.grant = found->links.count ? found->real : folder,
					.telling = TELL_ONCE };

	if (rule) {
		lack.cause = arena_printf(planner->arena, "kept out by %s", rule);
		lack.grant = NULL;
	} else if (tool_has_planted_link(planner, found)) {
		lack.cause = "links that a box could have made";
		lack.grant = plan_shows_in_place(planner->plan, folder) ? NULL : folder;
	} else if (tool_is_boxes(planner, found->real, false)) {
		lack.cause = "where a box could have written";
	}
	if (lack.grant == folder && plan_is_crowded(planner->plan, folder))
		lack.grant = found->links.count ? NULL : path;
	if (plan_taken_out(planner->plan, found->real))
		lack.telling = TELL_ON_CHECK;
	return lack;
}

static void note_lack(struct planner *planner, const char *path)
{
	const struct resolution *found = tool_resolve(planner, path);
	const char *first = tool_is_reached(planner->plan, found) ?
				    NULL :
				    tools_find(planner->arena, planner->tools, 0, path_name(path));

	if (!first || !text_equal(first, path))
		return;

	struct tool_difference lack = describe_lack(planner, path, found);
	const char *instead = find_in_box(planner, lack.name);

	if (instead)
		lack.name = arena_printf(planner->arena, "%s (%s runs instead)", path, instead);
	if (instead && lack.telling == TELL_ONCE)
		lack.telling = TELL_ALWAYS;
	tool_differs(planner, &lack);
}

/* Folders that come file by file go first, since the others' links often lead into them. */
static void take_programs(struct planner *planner)
{
	struct strings missed = { 0 };
	struct strings order = { 0 };

	for (int is_shown = 0; is_shown <= 1; is_shown++)
		ARRAY_EACH(folder, &planner->tools->folders)
			if (plan_shows_in_place(planner->plan, *folder) == is_shown)
				strings_add(planner->arena, &order, *folder);
	ARRAY_EACH(folder, &order) {
		struct strings names = names_to_follow(planner, *folder);

		ARRAY_EACH(name, &names) {
			const char *path = path_join(planner->arena, *folder, *name);
			const struct resolution *found = tool_take_program(planner, path);

			if (S_ISREG(found->mode) && !tool_is_reached(planner->plan, found))
				strings_add(planner->arena, &missed, path);
		}
	}
	ARRAY_EACH(path, &missed)
		note_lack(planner, *path);
}

void plan_add_tools(struct arena *arena, struct plan *plan)
{
	struct planner planner = { .arena = arena, .plan = plan };

	if (!plan->policy->tools.number || plan->policy->root.text)
		return;
	planner.tools = plan->tools = arena_alloc(arena, sizeof(*plan->tools));
	ARRAY_EACH(folder, &plan->caller->own_dirs)
		strings_add(arena, &planner.own_dirs, tool_resolve(&planner, *folder)->real);
	territory_open(arena, plan->caller, &planner.territory);
	tool_find_roots(&planner);
	replace_preset_grants(&planner);
	TEXT_EACH(entry, arena, plan_search_path(plan), ":")
		if (**entry == '/')
			take_entry(&planner, *entry);
	take_unlisted(&planner);
	take_programs(&planner);
	tool_take_user_packages(&planner);
	tool_take_project_python(&planner);
	territory_close(&planner.territory);
}
