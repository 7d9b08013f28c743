/* Removes a run's changes, a whole run, or a snapshot. */
#include "files/changes/tidy_parts.h"

#include <stdio.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "base/tree.h"
#include "files/changes/stored.h"

int tidy_lock(const struct store *store, const char *project_folder)
{
	AUTO_CLOSE int fd = io_open_exact(store->fd, project_folder, O_RDONLY | O_DIRECTORY);

	return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -1 : take_fd(&fd);
}

static int count_unshared(const struct tree_entry *entry, void *context)
{
	if (S_ISDIR(entry->status.st_mode) || entry->status.st_nlink == 1)
		*(uint64_t *)context += (uint64_t)entry->status.st_blocks * 512;
	return TREE_GO_ON;
}

static uint64_t unshared_bytes(int dir_fd, const char *name)
{
	uint64_t bytes = 0;

	/* What cannot be counted is freed all the same. */
	(void)tree_visit(dir_fd, name, count_unshared, &bytes);
	return bytes;
}

int tidy_free_tree(const struct store *store, const char *folder, const char *name,
		   struct tidying *tidying, struct error *err)
{
	AUTO_CLOSE int fd = io_open_folder(store->fd, folder);

	if (fd >= 0)
		tidying->freed_bytes += unshared_bytes(fd, name);
	if (fd < 0 || tree_remove(fd, name) < 0)
		return fail_errno(err, "remove %s/%s/%s", store->path, folder, name);
	return 0;
}

void tidy_list_changes(struct arena *arena, int run_fd, struct strings *names)
{
	struct strings packs = { 0 };

	if (faccessat(run_fd, RUN_CHANGED, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		strings_add(arena, names, RUN_CHANGED);
	(void)io_list_dir(arena, run_fd, RUN_PACKS, &packs);
	ARRAY_EACH(name, &packs)
		if (text_after(*name, JOURNAL_PREFIX))
			strings_printf(arena, names, RUN_PACKS "/%s", *name);
}

/*
 * The mark comes first, so that no part of a journal is ever taken for the whole. It is made out of
 * one of the lists, since a full disk may have no inode for it.
 */
static int remove_lists(int run_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings names = { 0 };

	tidy_list_changes(&arena, run_fd, &names);
	ARRAY_EACH(name, &names)
		if (renameat(run_fd, *name, run_fd, RUN_FREED) < 0)
			return -1;

	AUTO_CLOSE int mark_fd = io_open_exact(run_fd, RUN_FREED, O_WRONLY | O_TRUNC);

	return mark_fd < 0 && errno != ENOENT ? -1 : 0;
}

static int remove_changes(int run_fd)
{
	if (remove_lists(run_fd) < 0)
		return -1;
	if (faccessat(run_fd, RUN_HELD, F_OK, 0) < 0 && errno == ENOENT)
		return tree_remove(run_fd, RUN_PACKS);
	stored_sweep(run_fd);
	return 0;
}

int tidy_free_changes(const struct store *store, const char *run_folder, struct tidying *tidying,
		      struct error *err)
{
	AUTO_CLOSE int run_fd = io_open_folder(store->fd, run_folder);

	/* Another command may have just removed the run. */
	if (run_fd < 0 && errno == ENOENT)
		return 0;

	uint64_t before = unshared_bytes(run_fd, RUN_PACKS) + unshared_bytes(run_fd, RUN_CHANGED);

	if (run_fd < 0 || remove_changes(run_fd) < 0)
		return fail_errno(err, "remove the changes of %s/%s", store->path, run_folder);

	uint64_t after = unshared_bytes(run_fd, RUN_PACKS);

	tidying->freed_bytes += before > after ? before - after : 0;
	return 0;
}
