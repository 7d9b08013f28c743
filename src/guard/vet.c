/* Which of git's own files a box may leave in a repository that it has made. In doubt, none. */
#include "guard/vet.h"

#include "base/cleanup.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "git/config.h"
#include "git/layout.h"

#include <fcntl.h>
#include <sys/stat.h>

/*
 * Where a path in one of git's files leads, or NULL if that could change unseen, or is a place
 * that a box fills without being watched. With `workdir`, it may exist only in the box.
 */
static const char *safe_target(struct arena *arena, const struct guard *guard,
			       const struct walk_entry *entry, const char *text)
{
	const char *folder = path_parent(arena, entry->path);
	struct resolution found = resolve_path(
		arena, *text == '/' ? text : arena_printf(arena, "%s/%s", folder, text));
	enum area area = spot_at(arena, guard, found.real).area;

	ARRAY_EACH(link, &found.links)
		if (spot_at(arena, guard, link->location).area == AREA_WRITE ||
		    spot_at(arena, guard, link->location).area == AREA_OURS)
			return NULL;
	/* A folder that is left through ".." could become a link. */
	while (text_after(text, "../"))
		text += strlen("../");
	if (strstr(text, "/..") || area == AREA_OURS || (found.error && found.error != ENOENT))
		return NULL;
	return area >= AREA_READ || found.error ? found.real : NULL;
}

/* git makes the file before it writes it. */
static bool vet_pointer(struct guard *guard, const struct walk_entry *entry)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = git_read_pointer(&arena, entry->dir_fd, entry->name);
	const char *target = text && *text ? safe_target(&arena, guard, entry, text) : NULL;

	if (target && spot_at(&arena, guard, target).area == AREA_WRITE)
		guard_note(guard, (struct note){ .kind = NOTE_GIT_DIR, .path = target });
	return target || (text && !*text);
}

/* A checkout writes wherever this says. */
static bool is_safe_work_tree(struct arena *arena, const struct guard *guard,
			      const struct walk_entry *entry, const char *text)
{
	const char *target = text ? safe_target(arena, guard, entry, text) : NULL;
	struct spot spot = spot_at(arena, guard, target ? target : "/");

	return spot.area == AREA_WRITE && !spot.in_git && !spot_rule(guard, &spot, GUARD_PROTECT);
}

static bool vet_config(struct guard *guard, const struct walk_entry *entry)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int fd = io_open_exact(entry->dir_fd, entry->name, O_RDONLY | O_NONBLOCK);
	struct git_config config = { 0 };
	struct bytes text;

	if (fd < 0 || io_read_all(&arena, fd, GIT_CONFIG_MAX_BYTES, &text) < 0 ||
	    !git_config_parse(&arena, text.data, text.length, entry->path, &config))
		return false;
	ARRAY_EACH(setting, &config.settings)
		if (git_setting_names_command(setting) ||
		    (text_equal(setting->section, "core") &&
		     text_equal(setting->name, "worktree") &&
		     !is_safe_work_tree(&arena, guard, entry, setting->value)))
			return false;
	return true;
}

static bool is_users_repository(const struct guard *guard, const struct walk_entry *entry)
{
	AUTO_ARENA struct arena arena = { 0 };

	return (table_get(&guard->pinned, path_join(&arena, entry->path, "../config")) &&
		!text_equal(entry->name, "config")) ||
	       table_get(&guard->pinned, path_join(&arena, entry->path, "../commondir"));
}

/* Through a second name, the next box could change a file that is pinned under this one. */
static bool is_plain_file(const struct walk_entry *entry)
{
	struct stat status;

	return fstatat(entry->dir_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(status.st_mode) && status.st_nlink == 1;
}

bool vet_git_file(struct guard *guard, const struct walk_entry *entry)
{
	const char *name = entry->name;

	if (text_equal(name, ".git"))
		return !spot_rule(guard, entry->spot, GUARD_PROTECT) && is_plain_file(entry) &&
		       vet_pointer(guard, entry);
	if (entry->spot->is_for_git || !entry->folder->in_git)
		return false;
	if (!entry->folder->is_git_dir)
		return text_ends_with(name, ".sample") && S_ISREG(entry->type);
	if (is_users_repository(guard, entry))
		return false;
	if (S_ISDIR(entry->type))
		return text_in_words(name, "hooks config");
	if (text_equal(name, "commondir"))
		return is_plain_file(entry) && vet_pointer(guard, entry);
	return text_in_words(name, "config config.worktree") && is_plain_file(entry) &&
	       vet_config(guard, entry);
}

/* git writes through links, COMMIT_EDITMSG for one. `git init` makes this one to try them out. */
bool vet_git_link(const struct walk_entry *entry)
{
	char text[sizeof("testing") + 1] = "";

	return entry->name[0] == 't' && (must_know((int)readlinkat(entry->dir_fd, entry->name, text,
								   sizeof(text) - 1)) < 0 ||
					 text_equal(text, "testing"));
}
