/*
 * Makes the command's own installation readable. Nothing is granted on the word of a link or a
 * script that a box could have written, or the next run would read whatever those name.
 */
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"

enum { MAX_INTERPRETERS = 4 }; /* the kernel's own limit */

/* Only these parts of a prefix are granted, since it may be a checkout with secrets in it. */
static const char prefix_parts[] = "bin lib lib64 libexec include share pyvenv.cfg";

struct installer {
	struct arena *arena;
	struct plan *plan;
	const char *reason;
};

static void grant(const struct installer *installer, const char *path)
{
	struct plan *plan = installer->plan;
	struct resolution *found = resolve_path(installer->arena, path);

	/* `never` is left to stop the launch, since another program might run under this name. */
	if (plan_taken_out(plan, found->real))
		return;
	/* A link to a sibling (lib64 to lib) is kept as one; a link to elsewhere grants nothing. */
	if (found->links.count) {
		if (path_within(found->real, path_parent(installer->arena, path)))
			plan_put_links(installer->arena, plan, &found->links);
		return;
	}
	if (!found->error && !plan_is_reserved(path) && plan_place_is_free(plan, path))
		plan_imply(installer->arena, plan,
			   plan_new_mount(installer->arena, MOUNT_GRANT, path, found->mode,
					  installer->reason));
}

static bool is_shared(const struct installer *installer, const char *folder)
{
	return plan_is_crowded(installer->plan, folder) ||
	       path_within(installer->plan->caller->project, folder);
}

static bool grant_prefix(const struct installer *installer, const char *program,
			 const char *telltale)
{
	const char *folder = path_parent(installer->arena, program);
	const char *prefix = path_parent(installer->arena, folder);

	if (!text_equal(path_name(folder), "bin") || is_shared(installer, prefix) ||
	    access(path_join(installer->arena, prefix, telltale), F_OK) < 0)
		return false;
	TEXT_EACH(part, installer->arena, prefix_parts, " ")
		grant(installer, path_join(installer->arena, prefix, *part));
	return true;
}

static void grant_package(const struct installer *installer, const char *program)
{
	const char *modules = strstr(program, "/node_modules/");
	const char *folder = path_parent(installer->arena, program);
	const char *above = path_parent(installer->arena, folder);

	if (modules)
		grant(installer, arena_printf(installer->arena, "%.*s/node_modules",
					      (int)(modules - program), program));
	/* ~/.local/share/claude/versions/V, and ~/.pyenv/shims/python. */
	else if (text_in_words(path_name(folder), "versions shims") && !is_shared(installer, above))
		grant(installer, above);
	else if (!grant_prefix(installer, program, "lib"))
		grant(installer, program);
}

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static const char *find_program(const struct installer *installer, const char *name)
{
	const char *project = installer->plan->caller->project;

	if (strchr(name, '/'))
		return path_join(installer->arena, project, name);
	TEXT_EACH(folder, installer->arena, plan_search_path(installer->plan), ":") {
		const char *path =
			path_join(installer->arena, project,
				  arena_printf(installer->arena, "%s/%s", *folder, name));

		if (is_program(path))
			return path;
	}
	return NULL;
}

/* The program that a script's first line names, past `env` and its options. */
static const char *interpreter_of(const struct installer *installer, const char *script)
{
	AUTO_CLOSE int fd = io_open_exact(AT_FDCWD, script, O_RDONLY | O_NONBLOCK);
	char line[256] = "";

	if (fd < 0 || read(fd, line, sizeof(line) - 1) < 2 || !text_after(line, "#!"))
		return NULL;
	line[strcspn(line, "\r\n")] = '\0';

	const char **words = text_parts(installer->arena, line + 2, " \t");

	for (const char **word = words; *word; word++) {
		bool first = word == words;

		if (first ? !text_equal(path_name(*word), "env") :
			    **word != '-' && !strchr(*word, '='))
			return *word;
	}
	return NULL;
}

/* Returns the program's real path, or NULL if it is not to be trusted or not there. */
static const char *grant_installation(const struct installer *installer, const char *name)
{
	struct plan *plan = installer->plan;
	const char *path = find_program(installer, name);

	if (!path)
		return NULL;

	struct resolution *found = resolve_path(installer->arena, path);

	if (!S_ISREG(found->mode) || plan_planted_link(plan, &found->links))
		return NULL;
	plan_put_links(installer->arena, plan, &found->links);
	if (plan_is_box_territory(plan, found->real))
		return NULL;
	/* A virtual environment's python is a link, and finds its packages beside that link. */
	ARRAY_EACH(link, &found->links)
		grant_prefix(installer, link->location, "pyvenv.cfg");

	const struct plan_mount *there = plan_mount_at(plan, found->real);

	/* `filesystem.tools` may have granted the file alone. */
	if (!plan_shows_in_place(plan, found->real) || (!there->rule && S_ISREG(there->mode)))
		grant_package(installer, found->real);
	return found->real;
}

void plan_add_installation(struct arena *arena, struct plan *plan)
{
	struct installer installer = { arena, plan, NULL };
	const char *name = plan->command[0];

	for (int depth = 0; name && depth <= MAX_INTERPRETERS; depth++) {
		installer.reason = arena_printf(arena, "the installation of %s", path_name(name));

		const char *program = grant_installation(&installer, name);

		name = program ? interpreter_of(&installer, program) : NULL;
	}
}
