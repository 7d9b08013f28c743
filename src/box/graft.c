/*
 * Mounts and revokes late grants, in a worker. A revoked grant is made read-only and covered. A
 * lazy unmount would leave it writable through open folders, and would strip its masks and pins
 * too.
 */
#include "box/graft.h"

#include <fcntl.h>
#include <sched.h>

#include "base/cleanup.h"
#include "base/mount.h"
#include "base/path.h"
#include "box/private_mounts.h"
#include "box/root.h"

/* Only mounts of a namespace that the box's user namespace owns can be copied. */
static int *copy_sources(const struct late *late, const struct plan *grafted, int view_channel_fd)
{
	AUTO_CLOSE int view_fd = -1;
	int *fds = arena_alloc(late->arena, (grafted->mounts.count + 1) * sizeof(int));

	if (setns(late->box.user_fd, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    (view_channel_fd >= 0 &&
	     (view_fd = root_take_view(view_channel_fd, AT_FDCWD, BOX_STAGE)) < 0)) {
		error_set_errno(late->err, "get a copy of the host's mounts");
		return NULL;
	}
	for (size_t i = 0; i < grafted->mounts.count; i++) {
		const struct plan_mount *mount = &grafted->mounts.items[i];

		fds[i] = mount->kind == MOUNT_GRANT ? root_copy_grant(mount, view_fd) : -1;
		if (fds[i] < 0 && mount->kind == MOUNT_GRANT &&
		    !(mount->may_vanish && errno == ENOENT)) {
			error_set_errno(late->err, "take %s into the box", mount->source);
			return NULL;
		}
	}
	if (setns(late->box.mounts_fd, CLONE_NEWNS) == 0)
		return fds;
	error_set_errno(late->err, "enter the box");
	return NULL;
}

static int attach_out_of_sight(const struct late *late, int tree_fd)
{
	const char *place = io_draft_name(late->arena);
	int private_mounts_fd = late->box.private_mounts_fd;
	struct stat status;

	if (tree_fd < 0 || fstat(tree_fd, &status) < 0 ||
	    (S_ISDIR(status.st_mode) ? mkdirat(private_mounts_fd, place, 0755) :
				       mknodat(private_mounts_fd, place, S_IFREG, 0)) < 0)
		return -1;
	return mount_attach(tree_fd, private_mounts_fd, place);
}

static int add_inner(const struct late *late, int top_fd, const char *rest,
		     const struct plan_mount *mount, int copy_fd)
{
	AUTO_CLOSE int tree_fd = mount->kind == MOUNT_GRANT ?
					 copy_fd :
					 private_mounts_mask(late->box.private_mounts_fd,
							     S_ISDIR(mount->mode));
	AUTO_CLOSE int point_fd = io_open_exact(top_fd, rest, O_PATH | O_NOFOLLOW);

	if (point_fd < 0 && errno == ENOENT && mount->may_vanish)
		return 0;
	if (point_fd < 0 || tree_fd < 0 || mount_attach(tree_fd, point_fd, "") < 0)
		return fail_errno(late->err, "guard %s", mount->target);
	return 0;
}

static int add_restrictions(const struct late *late, const struct plan *grafted,
			    const int *copy_fds, int top_fd)
{
	const struct plan_mount *mounts = grafted->mounts.items;

	for (size_t i = 1; i < grafted->mounts.count; i++)
		if (add_inner(late, top_fd, path_below(mounts[i].target, mounts->target),
			      &mounts[i], copy_fds[i]) < 0)
			return -1;
	ARRAY_EACH(folder, &grafted->rename_locks) {
		AUTO_CLOSE int fd = io_open_folder(top_fd, path_below(*folder, mounts->target));

		if (fd < 0 ? errno != ENOENT :
			     private_mounts_rename_lock(late->box.private_mounts_fd, fd) < 0)
			return fail_errno(late->err, "hold %s in place", *folder);
	}
	return 0;
}

int graft_attach(const struct late *late, const struct plan *grafted, int view_channel_fd,
		 int over_fd)
{
	const struct plan_mount *top = grafted->mounts.count ? grafted->mounts.items : NULL;
	const int *copy_fds = copy_sources(late, grafted, view_channel_fd);
	struct stat covered = { .st_mode = top ? top->mode : 0 };

	if (!copy_fds)
		return -1;
	umask(0);
	(void)fstat(over_fd, &covered);

	AUTO_CLOSE int top_fd = top && top->kind == MOUNT_GRANT ?
					copy_fds[0] :
					private_mounts_mask(late->box.private_mounts_fd,
							    S_ISDIR(covered.st_mode));

	if (attach_out_of_sight(late, top_fd) < 0)
		return fail_errno(late->err, "prepare the mount");
	if (top && add_restrictions(late, grafted, copy_fds, top_fd) < 0)
		return -1;
	if (over_fd < 0 && top)
		return late_attach(late, top_fd, top->target, NULL) < 0 ? -1 : take_fd(&top_fd);
	return mount_attach(top_fd, over_fd, "") < 0 ? fail_errno(late->err, "cover the grant") :
						       take_fd(&top_fd);
}

/* The view has a device number of its own, and may set an inode's highest bits. */
static bool is_same_file(const struct stat *ours, const struct stat *theirs, bool is_served)
{
	return is_served ? (uint32_t)ours->st_ino == (uint32_t)theirs->st_ino :
			   ours->st_dev == theirs->st_dev && ours->st_ino == theirs->st_ino;
}

int graft_find(const struct late *late, const struct plan_mount *wanted)
{
	const char *source = wanted->source;
	const char *target = wanted->target;
	struct stat ours;
	struct stat theirs;

	if (lstat(source, &ours) < 0)
		return fail_errno(late->err, "find %s", source);
	if (late_enter(late) < 0)
		return -1;

	AUTO_CLOSE int fd = io_open_exact(AT_FDCWD, target, O_PATH);

	if (fd < 0 || fstat(fd, &theirs) < 0 || !is_same_file(&ours, &theirs, wanted->is_served))
		return fail(late->err,
			    "%s has been moved or replaced; only `agentbox stop` takes it away",
			    target);
	return take_fd(&fd);
}

int graft_seal(const struct late *late, int mount_fd)
{
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_RDONLY };

	if (late_enter(late) < 0)
		return -1;
	if (mount_setattr(mount_fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &attr, sizeof(attr)) < 0)
		return fail_errno(late->err, "make it read-only");
	return 0;
}
