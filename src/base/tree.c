/*
 * Walks a tree with only one folder open. The walk climbs back through "..", and checks that this
 * is the folder it came from, so a tree that is moved about meanwhile cannot lead it outside.
 */
#include "base/tree.h"

#include <string.h>

#include "base/io.h"

struct level {
	struct level *above;
	struct arena arena;
	struct strings names;
	size_t next;
	size_t path_length;
	dev_t device;
	ino_t inode;
};

struct walk {
	const struct tree_visitor *visitor;
	struct level *level;
	int dir_fd;
	char *path;
};

static int push_level(struct walk *walk, size_t path_length)
{
	struct level *level = must_have(calloc(1, sizeof(*level)));
	struct stat status;

	level->above = walk->level;
	level->path_length = path_length;
	walk->level = level;
	if (fstat(walk->dir_fd, &status) < 0)
		return -1;
	level->device = status.st_dev;
	level->inode = status.st_ino;
	return 0;
}

static void pop_level(struct walk *walk)
{
	struct level *level = walk->level;

	walk->level = level->above;
	arena_free(&level->arena);
	free(level);
}

static int move_to(struct walk *walk, const char *name)
{
	int fd = openat(walk->dir_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return -1;
	close_fd(&walk->dir_fd);
	walk->dir_fd = fd;
	return 0;
}

static struct tree_entry entry_at(struct walk *walk, const char *name)
{
	size_t length = walk->level->path_length;
	size_t room = strlen(name) + 2;

	walk->path = must_have(realloc(walk->path, length + room));
	stpcpy(stpcpy(walk->path + length, length ? "/" : ""), name);
	return (struct tree_entry){ .dir_fd = walk->dir_fd, .name = name, .path = walk->path };
}

static int visit_next(struct walk *walk)
{
	struct tree_entry entry = entry_at(walk, walk->level->names.items[walk->level->next++]);

	if (fstatat(entry.dir_fd, entry.name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -1;

	int verdict = walk->visitor->visit(&entry, walk->visitor->context);

	if (verdict != TREE_GO_ON || !S_ISDIR(entry.status.st_mode))
		return verdict == TREE_FAIL ? -1 : 0;
	if (move_to(walk, entry.name) < 0) {
		if (errno != ENOENT && errno != ENOTDIR)
			return -1;
		return walk->visitor->leave ? walk->visitor->leave(&entry, walk->visitor->context) :
					      0;
	}
	if (push_level(walk, strlen(walk->path)) < 0)
		return -1;
	return io_list_dir(&walk->level->arena, walk->dir_fd, ".", &walk->level->names);
}

static int climb(struct walk *walk)
{
	struct stat status;

	pop_level(walk);
	if (!walk->level)
		return 0;
	if (move_to(walk, "..") < 0 || fstat(walk->dir_fd, &status) < 0)
		return -1;
	if (status.st_dev != walk->level->device || status.st_ino != walk->level->inode) {
		errno = ESTALE;
		return -1;
	}
	if (!walk->visitor->leave)
		return 0;

	struct tree_entry entry = entry_at(walk, walk->level->names.items[walk->level->next - 1]);

	return walk->visitor->leave(&entry, walk->visitor->context);
}

int tree_walk(int dir_fd, const char *name, const struct tree_visitor *visitor)
{
	struct walk walk = { .visitor = visitor, .dir_fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 0) };
	int result = push_level(&walk, 0);

	strings_add(&walk.level->arena, &walk.level->names, name);
	while (walk.level && result == 0)
		result = walk.level->next < walk.level->names.count ? visit_next(&walk) :
								      climb(&walk);
	while (walk.level)
		pop_level(&walk);
	close_fd(&walk.dir_fd);
	free(walk.path);
	return result;
}

static int remove_file(const struct tree_entry *entry, void *context)
{
	(void)context;
	if (!S_ISDIR(entry->status.st_mode))
		return unlinkat(entry->dir_fd, entry->name, 0);
	if ((entry->status.st_mode & S_IRWXU) == S_IRWXU)
		return TREE_GO_ON;
	return fchmodat(entry->dir_fd, entry->name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
}

static int remove_folder(const struct tree_entry *entry, void *context)
{
	(void)context;
	return unlinkat(entry->dir_fd, entry->name, AT_REMOVEDIR) < 0 && errno != ENOENT ? -1 : 0;
}

int tree_remove(int dir_fd, const char *name)
{
	static const struct tree_visitor remover = { remove_file, remove_folder, NULL };

	return tree_walk(dir_fd, name, &remover);
}

int tree_visit(int dir_fd, const char *name,
	       int (*visit)(const struct tree_entry *entry, void *context), void *context)
{
	return tree_walk(dir_fd, name, &(struct tree_visitor){ visit, NULL, context });
}

static int stop_at_file(const struct tree_entry *entry, void *context)
{
	(void)context;
	return S_ISDIR(entry->status.st_mode) ? TREE_GO_ON : TREE_FAIL;
}

bool tree_has_file(int dir_fd, const char *name)
{
	return tree_visit(dir_fd, name, stop_at_file, NULL) < 0;
}
