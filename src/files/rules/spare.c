/* The facts about a path that only the disk can give: spared files, git directories, and case. */
#include "files/rules/spare.h"

#include <ctype.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/io.h"
#include "base/text.h"
#include "store/made.h"

enum { PEM_MAX_BYTES = 4 << 20 };

/* An empty or unfinished file may be a key that is being written, so an END line is required. */
static bool has_only_public_blocks(int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || status.st_size > PEM_MAX_BYTES)
		return false;

	size_t size = (size_t)status.st_size;
	AUTO_FREE char *text = must_alloc(size + 2);

	return pread(fd, text, size + 1, 0) == status.st_size && strlen(text) == size &&
	       strstr(text, "-----END ") && !strcasestr(text, "PRIVATE") &&
	       !strcasestr(text, "SECRET") && !strstr(text, "Static key");
}

bool spare_open_file(const struct guard_rule *hiding, int made_fd, int fd, const char *name)
{
	return made_by_box(made_fd, fd, "") ||
	       (hiding->marks & MARK_DEFAULT && text_ends_with(name, ".pem") &&
		has_only_public_blocks(fd));
}

static bool is_python_environment(const struct walk_entry *entry)
{
	AUTO_CLOSE int fd = io_open_folder(entry->dir_fd, entry->name);

	return fd >= 0 && faccessat(fd, "pyvenv.cfg", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool spare_entry(const struct guard *guard, int made_fd, const struct walk_entry *entry)
{
	const struct guard_rule *hiding = spot_rule(guard, entry->spot, GUARD_HIDE);

	if (!hiding || spot_rule(guard, entry->folder, GUARD_HIDE))
		return false;
	if (S_ISDIR(entry->type))
		return hiding->marks & MARK_DEFAULT &&
		       (is_python_environment(entry) ||
			made_by_box(made_fd, entry->dir_fd, entry->name));
	if (!S_ISREG(entry->type) || !text_ends_with(entry->name, ".pem"))
		return made_by_box(made_fd, entry->dir_fd, entry->name);

	AUTO_CLOSE int fd = io_open_exact(entry->dir_fd, entry->name, O_RDONLY | O_NONBLOCK);

	return fd >= 0 && spare_open_file(hiding, made_fd, fd, entry->name);
}

bool folder_is_git_dir(int made_fd, int dir_fd)
{
	return made_was_git_dir(made_fd, dir_fd) || git_has_pieces(dir_fd, NULL);
}

struct spot spot_on_disk(struct arena *arena, const struct guard *guard, int made_fd,
			 const char *path)
{
	uint64_t *sets = arena_alloc(arena, 2 * guard->set_words * sizeof(*sets));
	struct spot spot = spot_of_root(guard, sets);
	AUTO_CLOSE int fd = die_on_resource_error(open("/", O_PATH | O_CLOEXEC));

	TEXT_EACH(name, arena, path, "/") {
		const struct spot folder = spot;
		AUTO_CLOSE int dir_fd = take_fd(&fd);

		spot = spot_step(guard, &folder, *name,
				 folder.live == sets ? sets + guard->set_words : sets);
		if (dir_fd < 0 || (fd = die_on_resource_error(io_open_folder(dir_fd, *name))) < 0 ||
		    !spot_is_seen(&spot))
			continue;
		if (spare_entry(guard, made_fd,
				&(struct walk_entry){ dir_fd, *name, NULL, S_IFDIR, &spot, &folder,
						      NULL }))
			spot_spare(guard, &spot, true);
		if (folder_is_git_dir(made_fd, fd))
			spot_make_git_dir(guard, &spot);
	}
	return spot;
}

/* Probes by looking up an existing name with the case of its letters swapped. */
static bool answers_to_other_case(int dir_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings names = { 0 };

	if (io_list_dir(&arena, dir_fd, ".", &names) < 0)
		return true;
	ARRAY_EACH(name, &names) {
		char *other = arena_text(&arena, *name);

		for (char *at = other; *at; at++)
			*at = (char)(*at ^ (isalpha((unsigned char)*at) ? 'a' ^ 'A' : 0));
		if (!text_equal(other, *name))
			return faccessat(dir_fd, other, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
	}
	return true;
}

bool folder_ignores_case(int dir_fd)
{
	struct statfs filesystem;
	int flags = 0;

	if (fstatfs(dir_fd, &filesystem) < 0)
		return true;
	switch (filesystem.f_type) {
	case EXT4_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case TMPFS_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
		return ioctl(dir_fd, FS_IOC_GETFLAGS, &flags) == 0 && flags & FS_CASEFOLD_FL;
	case BTRFS_SUPER_MAGIC:
	case XFS_SUPER_MAGIC:
		return false;
	default:
		return answers_to_other_case(dir_fd);
	}
}
