/*
 * Makes mount points, links and files under the new root. A lasting home was written by the last
 * box, so no link is followed, and whatever stands in the way there is renamed, never deleted.
 * Nothing is made or moved inside a grant, which is the user's.
 */
#include "box/places.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"

static bool is_outside_grants(const struct plan_mount *around)
{
	return !around || around->kind != MOUNT_GRANT;
}

static int make(int dir_fd, const char *name, bool is_dir)
{
	return is_dir ? mkdirat(dir_fd, name, 0755) : mknodat(dir_fd, name, S_IFREG | 0644, 0);
}

/* Makes the file or folder, if need be. Another box with the same home may be doing the same. */
static int make_or_mend(int dir_fd, const char *name, bool is_dir)
{
	struct stat status;

	if (make(dir_fd, name, is_dir) == 0)
		return 0;
	if (errno != EEXIST || io_status(dir_fd, name, &status) < 0)
		return -1;
	if (is_dir ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode))
		return 0;
	if (io_move_aside(dir_fd, name) < 0)
		return -1;
	return make(dir_fd, name, is_dir) < 0 && errno != EEXIST ? -1 : 0;
}

/* Opens a folder of the box, and makes it if it is missing and lies in no grant. */
static int open_folder(const struct places *places, const char *path)
{
	int fd = io_open_folder(places->root_fd, path[1] ? path + 1 : ".");

	if (fd >= 0 || !path[1] || !is_outside_grants(plan_mount_at(places->plan, path)))
		return fd;

	AUTO_CLOSE int parent_fd = open_folder(places, path_parent(places->arena, path));

	if (parent_fd < 0 || make_or_mend(parent_fd, path_name(path), true) < 0)
		return -1;
	return io_open_folder(parent_fd, path_name(path));
}

static int open_parent(const struct places *places, const char *path)
{
	return open_folder(places, path_parent(places->arena, path));
}

int place_mount_point(const struct places *places, const struct plan_mount *mount)
{
	const struct plan_mount *around = plan_mount_around(places->plan, mount->target);
	const int flags = O_PATH | O_NOFOLLOW | (S_ISDIR(mount->mode) ? O_DIRECTORY : 0);
	const char *name = path_name(mount->target);
	AUTO_CLOSE int parent_fd = open_parent(places, mount->target);
	int fd = -1;

	if (parent_fd >= 0 && (!is_outside_grants(around) ||
			       make_or_mend(parent_fd, name, S_ISDIR(mount->mode)) == 0))
		fd = io_open_exact(parent_fd, name, flags);
	if (fd >= 0)
		return fd;
	error_set_errno(places->err, "put %s at %s", plan_mount_cause(places->arena, mount),
			mount->target);
	if (!is_outside_grants(around))
		error_append(
			places->err,
			"; that is inside %s, where it must exist already, and not behind a link",
			plan_mount_cause(places->arena, around));
	return -1;
}

static int make_link(int dir_fd, const char *name, const char *text)
{
	char found[PATH_MAX];

	if (symlinkat(text, dir_fd, name) == 0)
		return 0;
	if (errno != EEXIST)
		return -1;

	ssize_t length = readlinkat(dir_fd, name, found, sizeof(found));

	if (length == (ssize_t)strlen(text) && memcmp(found, text, (size_t)length) == 0)
		return 0;
	/* An old link holds no data. It is usually agentbox's, from before a tool's upgrade. */
	if ((length >= 0 ? unlinkat(dir_fd, name, 0) : io_move_aside(dir_fd, name)) < 0 &&
	    errno != ENOENT)
		return -1;
	return symlinkat(text, dir_fd, name) < 0 && errno != EEXIST ? -1 : 0;
}

int place_link(const struct places *places, const struct symlink *link)
{
	AUTO_CLOSE int parent_fd = open_parent(places, link->location);

	if (parent_fd < 0 || make_link(parent_fd, path_name(link->location), link->text) < 0)
		return fail_errno(places->err, "make the link %s in the box", link->location);
	return 0;
}

static int put_file(int dir_fd, const char *name, const struct plan_file *file)
{
	struct stat status;

	if (io_status(dir_fd, name, &status) == 0) {
		if (file->keep_existing)
			return 0;
		if (S_ISDIR(status.st_mode) && io_move_aside(dir_fd, name) < 0)
			return -1;
	}
	/* What is not text goes only into a new folder of the box's own. */
	if (file->length) {
		AUTO_CLOSE int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
					   0600);

		return fd < 0 ? -1 : io_write_all(fd, file->text, file->length);
	}
	return io_replace_file(dir_fd, name, file->text,
			       text_after(file->text, "#!") ? 0700 : 0600);
}

int place_file(const struct places *places, const struct plan_file *file)
{
	AUTO_CLOSE int parent_fd = open_parent(places, file->target);

	if (parent_fd < 0 || put_file(parent_fd, path_name(file->target), file) < 0)
		return fail_errno(places->err, "write %s in the box's home", file->target);
	return 0;
}
