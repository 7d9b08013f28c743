/*
 * Changes files in the box's home, which an earlier box has written and another may be writing now.
 * No link is followed, and no file that exists is opened for writing.
 */
#include <stdio.h>

#include "base/path.h"
#include "base/text.h"
#include "import/job.h"

static const char *folder_of(struct home_cursor *home, const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? arena_copy(home->arena, path, (size_t)(slash - path)) : ".";
}

/* A box can take its own rights to a folder away. */
static int open_with_rights(int dir_fd, const char *name)
{
	AUTO_CLOSE int fd = io_open_exact(dir_fd, name, O_PATH | O_DIRECTORY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 ||
	    ((status.st_mode & S_IRWXU) != S_IRWXU && chmod(FD_PATH(fd), S_IRWXU) < 0))
		return -1;
	return take_fd(&fd);
}

/*
 * With `makes`, whatever stands in a folder's place is renamed. Each folder on the way is opened by
 * itself once, to give it its rights back.
 */
static int open_folder(struct home_cursor *home, const char *folder, bool makes)
{
	const char *parent = folder_of(home, folder);
	const char *name = path_name(folder);

	if (text_equal(folder, ".") || (!makes && table_get(&home->passable, parent)))
		return open_with_rights(home->home_fd, folder);

	AUTO_CLOSE int parent_fd = open_folder(home, parent, makes);

	if (parent_fd < 0)
		return -1;
	table_put(home->arena, &home->passable, parent, home);

	const int fd = open_with_rights(parent_fd, name);

	if (fd >= 0 || !makes)
		return fd;
	if (((errno == ENOTDIR || errno == ELOOP) && io_move_aside(parent_fd, name) < 0) ||
	    (mkdirat(parent_fd, name, 0700) < 0 && errno != EEXIST))
		return -1;
	return open_with_rights(parent_fd, name);
}

static int move_to(struct home_cursor *home, const char *path, bool makes)
{
	const char *folder = folder_of(home, path);

	if (home->folder_fd < 0 || !text_equal(folder, home->folder)) {
		close_fd(&home->folder_fd);
		home->folder = folder;
		home->folder_fd = open_folder(home, folder, makes);
	}
	return home->folder_fd;
}

uint64_t home_stamp(struct home_cursor *home, const char *path)
{
	struct stat status;

	if (move_to(home, path, false) < 0 ||
	    fstatat(home->folder_fd, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	return stamp_of_file(&status);
}

int home_open_file(struct home_cursor *home, const char *path)
{
	AUTO_CLOSE int fd = move_to(home, path, false) < 0 ?
				    -1 :
				    io_open_exact(home->folder_fd, path_name(path), O_PATH);
	struct stat status;

	/* Root could read it here, but not in the box. */
	if (fd < 0 || fstat(fd, &status) < 0 || !(status.st_mode & S_IRUSR))
		return -1;
	return io_follow_to_regular(AT_FDCWD, FD_PATH(fd));
}

int home_set_aside(struct home_cursor *home, const char *path, const char **aside)
{
	const int number = move_to(home, path, false) < 0 ?
				   -1 :
				   io_move_aside(home->folder_fd, path_name(path));

	*aside = arena_printf(home->arena, "~/%s.moved-%d", path, number);
	return number;
}

int home_remove_file(struct home_cursor *home, const char *path)
{
	if (move_to(home, path, false) < 0 || unlinkat(home->folder_fd, path_name(path), 0) < 0)
		return errno == ENOENT ? 0 : -1;
	/* A folder at the top is the agent's own, which init may be about to use. */
	for (path = folder_of(home, path); strchr(path, '/'); path = folder_of(home, path))
		if (move_to(home, path, false) < 0 ||
		    unlinkat(home->folder_fd, path_name(path), AT_REMOVEDIR) < 0)
			break;
	return 0;
}

int home_draft(struct home_cursor *home, const char *path, const char *link, const char **name)
{
	*name = io_draft_name(home->arena);
	if (move_to(home, path, true) < 0)
		return -1;
	if (link)
		return symlinkat(link, home->folder_fd, *name);
	return openat(home->folder_fd, *name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

void home_discard(struct home_cursor *home, const char *name)
{
	const int cause = errno;

	unlinkat(home->folder_fd, name, 0);
	errno = cause;
}

int home_commit(struct home_cursor *home, const char *path, const char *name)
{
	if (renameat(home->folder_fd, name, home->folder_fd, path_name(path)) == 0)
		return 0;
	home_discard(home, name);
	return -1;
}
