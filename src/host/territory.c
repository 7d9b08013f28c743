/* Marks where boxes could write. The marks outlast the runs, since a box's files do too. */
#include "host/territory.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "store/made.h"

enum { MAX_INTERPRETERS = 4 }; /* the kernel's own limit */

/* A place is marked by its path, and a folder also by its inode, which survives a rename. */
int territory_add(const struct store *store, const char *path, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int fd = io_open_or_make_dir(store->fd, TERRITORY_FOLDER);
	struct stat status;

	if (fd < 0 ||
	    (mknodat(fd, store_project_key(&arena, path), S_IFREG | 0600, 0) < 0 &&
	     errno != EEXIST) ||
	    (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
	     made_mark(fd, AT_FDCWD, path) < 0))
		return fail_errno(err, "write to %s/" TERRITORY_FOLDER, store->path);
	return 0;
}

static bool has_entry(struct arena *arena, int state_fd, const char *folder, const char *place)
{
	const char *name = arena_printf(arena, "%s/%s", folder, store_project_key(arena, place));

	return die_on_resource_error(faccessat(state_fd, name, F_OK, 0)) == 0;
}

struct marks {
	const char *state_dir; /* free of links */
	int state_fd, folder_fd;
};

void territory_open(struct arena *arena, const struct caller *caller, struct territory *out)
{
	*out = (struct territory){ .arena = arena,
				   .project = caller->project,
				   .home = resolve_path(arena, caller->home)->real };
	ARRAY_EACH(folder, &caller->own_dirs) {
		AUTO_CLOSE int fd =
			die_on_resource_error(open(*folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
		struct stat status;

		if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != caller->uid)
			continue;

		int folder_fd =
			die_on_resource_error(openat(fd, TERRITORY_FOLDER, O_PATH | O_CLOEXEC));

		*ARRAY_ADD(arena, &out->marks) = (struct marks){ resolve_path(arena, *folder)->real,
								 take_fd(&fd), folder_fd };
	}
}

void territory_close(struct territory *territory)
{
	ARRAY_EACH(marks, &territory->marks) {
		close_fd(&marks->state_fd);
		close_fd(&marks->folder_fd);
	}
}

/* Version 0.1.0 left no marks, so any project with a run counts, unless it holds the home. */
static bool has_mark(const struct territory *territory, const struct marks *marks,
		     const char *place, bool is_folder)
{
	const char *inside = path_below(place, marks->state_dir);

	if ((inside && (text_after(inside, "homes/") || text_after(inside, "runs/"))) ||
	    has_entry(territory->arena, marks->state_fd, TERRITORY_FOLDER, place))
		return true;
	return is_folder && (made_by_box(marks->folder_fd, AT_FDCWD, place) ||
			     (!path_within(territory->home, place) &&
			      has_entry(territory->arena, marks->state_fd, "runs", place)));
}

bool territory_is_marked(struct territory *territory, const char *place, bool is_folder)
{
	if (table_get(&territory->unmarked, place))
		return false;
	if (place[1] && territory_is_marked(territory, path_parent(territory->arena, place), true))
		return true;
	ARRAY_EACH(marks, &territory->marks)
		if (has_mark(territory, marks, place, is_folder))
			return true;
	if (is_folder)
		table_put(territory->arena, &territory->unmarked, place, territory);
	return false;
}

static bool has_place(struct territory *territory, const char *place)
{
	return territory_is_marked(territory, place, true) ||
	       (path_within(place, territory->project) &&
		!path_within(territory->home, territory->project));
}

bool territory_has(const struct caller *caller, const char *path)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_TERRITORY struct territory territory;
	struct resolution *found = resolve_path(&arena, path);

	territory_open(&arena, caller, &territory);
	ARRAY_EACH(link, &found->links)
		if (has_place(&territory, link->location))
			return true;
	return has_place(&territory, path_join(&arena, "/", found->real));
}

#define BETWEEN_PATHS " \t\r\n:;,=|'\""

static bool has_program(const struct caller *caller, const char *path, int depth)
{
	AUTO_ARENA struct arena arena = { 0 };
	char line[256] = "";

	if (territory_has(caller, path) || depth > MAX_INTERPRETERS)
		return true;

	AUTO_CLOSE int fd = die_on_resource_error(io_follow_to_regular(AT_FDCWD, path));

	if (fd < 0 || read(fd, line, sizeof(line) - 1) < 2 || !text_after(line, "#!"))
		return false;
	line[strcspn(line, "\n")] = '\0';

	TEXT_EACH(word, &arena, line + 2, BETWEEN_PATHS)
		if (**word == '/' && has_program(caller, *word, depth + 1))
			return true;
	return false;
}

bool territory_has_program(const struct caller *caller, const char *path)
{
	return has_program(caller, path, 0);
}

static bool has_part(const struct caller *caller, const char *text, const char *separators)
{
	AUTO_ARENA struct arena arena = { 0 };

	TEXT_EACH(part, &arena, text, separators)
		if (**part == '/' && territory_has(caller, *part))
			return true;
	return false;
}

/* The parts between colons are tried whole too, for paths with spaces. */
bool territory_is_named_in(const struct caller *caller, const char *text)
{
	return has_part(caller, text, BETWEEN_PATHS) || has_part(caller, text, ":");
}
