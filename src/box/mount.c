/* The kernel's mount calls, by descriptor. */
#include "box/mount.h"

#include <fcntl.h>

#include "base/cleanup.h"

int mount_copy(int dir_fd, const char *path, uint64_t attributes)
{
	const unsigned int whole_tree = AT_EMPTY_PATH | AT_RECURSIVE;
	struct mount_attr attr = { .attr_set = attributes };
	AUTO_CLOSE int tree_fd = open_tree(dir_fd, path,
					   whole_tree | AT_SYMLINK_NOFOLLOW | OPEN_TREE_CLONE |
						   OPEN_TREE_CLOEXEC);

	/* Restricted while still detached. Unlike a remount, this keeps the flags that are locked.
	 */
	if (tree_fd < 0 ||
	    (attributes && mount_setattr(tree_fd, "", whole_tree, &attr, sizeof(attr)) < 0))
		return -1;
	return take_fd(&tree_fd);
}

int mount_copy_alone(int source_fd, uint64_t attributes)
{
	struct mount_attr attr = { .attr_set = attributes, .propagation = MS_PRIVATE };
	AUTO_CLOSE int tree_fd = open_tree(source_fd, "",
					   AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	if (tree_fd < 0 || mount_setattr(tree_fd, "", AT_EMPTY_PATH, &attr, sizeof(attr)) < 0)
		return -1;
	return take_fd(&tree_fd);
}

int mount_new(const char *type, const char *const *options, unsigned int attributes)
{
	AUTO_CLOSE int context_fd = fsopen(type, FSOPEN_CLOEXEC);

	if (context_fd < 0 || fsconfig(context_fd, FSCONFIG_SET_STRING, "source", type, 0) < 0)
		return -1;
	for (; options && *options; options += 2)
		if (fsconfig(context_fd, FSCONFIG_SET_STRING, options[0], options[1], 0) < 0)
			return -1;
	if (fsconfig(context_fd, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(context_fd, FSMOUNT_CLOEXEC, attributes);
}

int mount_attach(int tree_fd, int dir_fd, const char *path)
{
	return move_mount(tree_fd, "", dir_fd, path,
			  MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int mount_seal(int mount_fd)
{
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_RDONLY };

	return mount_setattr(mount_fd, "", AT_EMPTY_PATH, &attr, sizeof(attr));
}
