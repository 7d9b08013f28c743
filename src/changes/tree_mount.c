/* Shows a held tree at its real path, in the mount namespace of a helper. */
#include "base/io.h"
#include "base/mount.h"
#include "base/path.h"
#include "base/text.h"
#include "changes/rights.h"
#include "changes/trees.h"

static int make_mount_point(int dir_fd, const char *name, mode_t like)
{
	return S_ISDIR(like) ? mkdirat(dir_fd, name, 0755) : mknodat(dir_fd, name, S_IFREG, 0);
}

static int carry_over(int from_fd, const char *name, int to_fd)
{
	AUTO_CLOSE int fd = mount_copy(from_fd, name, 0);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || make_mount_point(to_fd, name, status.st_mode) < 0)
		return -1;
	return mount_attach(fd, to_fd, name);
}

/*
 * The user has moved, deleted or replaced the real tree. In our mount namespace, the last folder
 * that is left on the way to it is covered by a likeness, in which the way can be made again.
 */
static int make_stand_in(const char *root, mode_t like)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int likeness_fd = mount_new("tmpfs", NULL, MOUNT_WRITABLE);
	AUTO_CLOSE int folder_fd = -1;
	struct strings names = { 0 };
	const char *gone = root;
	const char *folder = path_parent(&arena, root);

	while ((folder_fd = io_open_exact(AT_FDCWD, folder, O_PATH | O_DIRECTORY)) < 0 && folder[1])
		folder = path_parent(&arena, gone = folder);
	(void)io_list_dir(&arena, folder_fd, ".", &names);
	if (likeness_fd < 0 || mount_attach(likeness_fd, folder_fd, "") < 0)
		return -1;
	/* The sweep takes what cannot be carried over as missing. */
	ARRAY_EACH(name, &names)
		if (!text_equal(*name, path_name(gone)))
			(void)carry_over(folder_fd, *name, likeness_fd);
	/* A mount on the root does not show by itself. */
	if ((!folder[1] && (fchdir(likeness_fd) < 0 || chroot(".") < 0)) ||
	    io_make_dirs(path_parent(&arena, root)) < 0)
		return -1;
	return make_mount_point(AT_FDCWD, root, like);
}

/* Returns the real tree, or something of the layer's kind in its place. */
static int open_mount_point(const char *root, const char *layer)
{
	AUTO_CLOSE int fd = io_open_exact(AT_FDCWD, root, O_PATH);
	struct stat real;
	struct stat held;

	if (lstat(layer, &held) < 0)
		return -1;
	if (fd >= 0 && fstat(fd, &real) == 0 && S_ISDIR(real.st_mode) == S_ISDIR(held.st_mode))
		return take_fd(&fd);
	return make_stand_in(root, held.st_mode) < 0 ? -1 : io_open_exact(AT_FDCWD, root, O_PATH);
}

int trees_mount(const struct tree *tree, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *layer = path_join(&arena, tree->folder, TREE_LAYER);

	if (rights_take_mounts(err) < 0)
		return -1;

	AUTO_CLOSE int real_fd = open_mount_point(tree->root, layer);
	AUTO_CLOSE int tree_fd = tree->keeping == KEEP_REVIEW ?
					 mount_copy(AT_FDCWD, layer, MOUNT_WRITABLE) :
					 mount_overlay(real_fd, layer);

	if (real_fd < 0 || tree_fd < 0 || mount_attach(tree_fd, real_fd, "") < 0)
		return fail_errno(err, "look at what the box made of %s", tree->root);
	return 0;
}
