/* The hidden mount on which folders are held in place. */
#include "box/backstage.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/mount.h"

int backstage_make(int stage_fd)
{
	if (mkdirat(stage_fd, "backstage", 0755) < 0 ||
	    mkdirat(stage_fd, "backstage/folder", 0755) < 0 ||
	    mknodat(stage_fd, "backstage/file", S_IFREG | 0644, 0) < 0)
		return -1;
	return mount_copy(stage_fd, "backstage", 0);
}

int backstage_mask(int backstage_fd, bool is_dir)
{
	return mount_copy(backstage_fd, is_dir ? "folder" : "file", MOUNT_READ_ONLY);
}

/* Each has a place of its own: when the host deletes a folder, all that is mounted on it goes. */
int backstage_hold(int backstage_fd, int folder_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *place = io_draft_name(&arena);
	AUTO_CLOSE int cap_fd = backstage_mask(backstage_fd, true);
	AUTO_CLOSE int tree_fd = mount_copy_alone(folder_fd, MOUNT_READ_ONLY);

	/* The host's own mounts in it cannot be left out. */
	if (tree_fd < 0 && errno == EINVAL)
		tree_fd = mount_copy(folder_fd, "", MOUNT_READ_ONLY);
	if (tree_fd < 0 || cap_fd < 0 || mkdirat(backstage_fd, place, 0755) < 0 ||
	    mount_attach(tree_fd, backstage_fd, place) < 0)
		return -1;
	return mount_attach(cap_fd, tree_fd, "");
}
