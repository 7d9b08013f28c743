/* Takes things out of a project. Nothing is removed before there is a whole copy of it. */
#include "store/aside.h"

#include "base/cleanup.h"
#include "base/copy.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#include <fcntl.h>
#include <stdio.h>

enum { UNLOCK_TRIES = 8 };

/* Returns a new, empty folder. */
static int make_slot(struct arena *arena, struct aside *aside, const char *path)
{
	AUTO_CLOSE int fd = io_open_or_make_dir(aside->run_fd, RUN_ASIDE);

	while (fd >= 0) {
		const char *number = arena_printf(arena, "%u", ++aside->next);

		if (mkdirat(fd, number, 0700) == 0)
			return io_replace_file(fd, arena_printf(arena, "%s.path", number), path,
					       0600) < 0 ?
				       -1 :
				       io_open_exact(fd, number, O_PATH);
		if (errno != EEXIST)
			break;
	}
	return -1;
}

/* The box can take away the rights that a rename needs, both to a folder and to its parent. */
static int force_rename(int dir_fd, const char *name, int to_fd, const char *to)
{
	struct stat folder;
	struct stat moved;
	int result = renameat2(dir_fd, name, to_fd, to, RENAME_NOREPLACE);

	if (result < 0 && errno == EINVAL && faccessat(to_fd, to, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		result = renameat(dir_fd, name, to_fd, to);
	if (result == 0 || errno != EACCES || fstat(dir_fd, &folder) < 0)
		return result;
	for (int i = 0; i < UNLOCK_TRIES && result < 0 && errno == EACCES; i++) {
		(void)fchmod(dir_fd, (folder.st_mode & 07777) | S_IRWXU);
		if (fstatat(dir_fd, name, &moved, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISDIR(moved.st_mode) &&
		    fchmodat(dir_fd, name, (moved.st_mode & 0777) | S_IRWXU, AT_SYMLINK_NOFOLLOW) <
			    0)
			errno = EACCES;
		result = renameat(dir_fd, name, to_fd, to);
	}

	int cause = errno;
	(void)fchmod(dir_fd, folder.st_mode & 07777);
	errno = cause;
	return result;
}

const char *aside_take(struct arena *arena, struct aside *aside, int dir_fd, const char *name,
		       const char *path, struct error *err)
{
	AUTO_CLOSE int slot_fd = make_slot(arena, aside, path);
	const char *kept = arena_printf(arena, "%s/" RUN_ASIDE "/%u/%s", aside->run_path,
					aside->next, name);
	const char *harmless = io_draft_name(arena);

	if (slot_fd >= 0 && force_rename(dir_fd, name, slot_fd, name) == 0)
		return kept;
	/* Across filesystems, it stops being dangerous first, and is copied at leisure. */
	if (force_rename(dir_fd, name, dir_fd, harmless) < 0) {
		error_set_errno(err, "set %s aside", path);
		return errno == ENOENT ? "" : NULL;
	}
	if (slot_fd < 0 || copy_tree(dir_fd, harmless, slot_fd) < 0 ||
	    renameat(slot_fd, harmless, slot_fd, name) < 0)
		return path_join(arena, path_parent(arena, path), harmless);
	(void)tree_remove(dir_fd, harmless);
	return kept;
}
