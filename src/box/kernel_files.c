/*
 * Mounts the box's /proc and /sys, in init. A root caller's box needs parts of them covered: root
 * needs no capability to write most of /proc/sys, or to chmod a /proc entry for the whole machine.
 */
#include "box/kernel_files.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/io.h"
#include "base/mount.h"
#include "base/text.h"

/* Where /sys keeps what only root may read: firmware tables, serial numbers, side channels. */
static const char *const private_in_sys[] = { "firmware", "devices/virtual/dmi",
					      "devices/virtual/powercap", "kernel/slab" };

int kernel_files_mount(const struct plan_mount *mount)
{
	unsigned int attributes = MOUNT_ATTR_NOEXEC |
				  (mount->kind == MOUNT_PROC ? MOUNT_WRITABLE : MOUNT_READ_ONLY);
	struct statvfs host;

	/* The kernel insists that a new one keeps the time flags of the host's. */
	if (statvfs(mount->target, &host) < 0)
		return -1;
	if (host.f_flag & ST_NOATIME)
		attributes |= MOUNT_ATTR_NOATIME;
	else if (!(host.f_flag & ST_RELATIME))
		attributes |= MOUNT_ATTR_STRICTATIME;
	if (host.f_flag & ST_NODIRATIME)
		attributes |= MOUNT_ATTR_NODIRATIME;
	return mount_new(mount->kind == MOUNT_PROC ? "proc" : "sysfs", NULL, attributes);
}

static int hide(int dir_fd, const char *name, int stage_fd)
{
	struct stat status;

	if (io_status(dir_fd, name, &status) < 0)
		return errno == ENOENT ? 0 : -1;

	AUTO_CLOSE int tree_fd = mount_copy(stage_fd, S_ISDIR(status.st_mode) ? "folder" : "file",
					    MOUNT_READ_ONLY);

	return tree_fd < 0 ? -1 : mount_attach(tree_fd, dir_fd, name);
}

/*
 * Makes each public entry of /proc read-only, and hides the rest. A bind takes its source's flags,
 * so while /proc is read-only, one mount() covers each. That call takes paths, hence the fchdir().
 */
static int cover_proc_for_root(int proc_fd, int stage_fd)
{
	struct mount_attr writable = { .attr_clr = MOUNT_ATTR_RDONLY };
	AUTO_ARENA struct arena arena = { 0 };
	struct strings names = { 0 };

	if (io_list_dir(&arena, proc_fd, ".", &names) < 0 || fchdir(proc_fd) < 0 ||
	    mount_seal(proc_fd) < 0)
		return -1;
	ARRAY_EACH(name, &names) {
		struct stat status;

		if (io_status(proc_fd, *name, &status) < 0)
			return -1;
		if (S_ISLNK(status.st_mode) || text_made_of(*name, TEXT_DIGITS))
			continue;

		/* /proc/tty/driver is root's alone too. */
		bool public = status.st_mode & S_IROTH && !text_equal(*name, "tty");

		if ((public ? mount(*name, *name, NULL, MS_BIND, NULL) :
			      hide(proc_fd, *name, stage_fd)) < 0)
			return -1;
	}
	return mount_setattr(proc_fd, "", AT_EMPTY_PATH, &writable, sizeof(writable));
}

/* Each of these settings belongs to one of the box's own namespaces, so the host is unchanged. */
static int apply_settings(const struct plan *plan, int proc_fd, struct error *err)
{
	bool nesting = plan->policy->nesting.number != 0;
	const struct {
		bool wanted;
		const char *path;
	} zeroed[] = {
		/* The box's own servers may listen on port 80. */
		{ true, "sys/net/ipv4/ip_unprivileged_port_start" },
		/* A second wall behind the filter. */
		{ !nesting, "sys/user/max_user_namespaces" },
		/*
		 * In a cgroup namespace root could mount the host's cgroups, whose files it owns;
		 * and anyone could mount the box's own, and lift its limits.
		 */
		{ plan->caller->is_root || policy_limits_resources(plan->policy),
		  "sys/user/max_cgroup_namespaces" },
	};

	for (size_t i = 0; i < COUNT_OF(zeroed); i++)
		if (zeroed[i].wanted && io_write_setting(proc_fd, zeroed[i].path, "0") < 0)
			return fail_errno(err, "set the box's /proc/%s", zeroed[i].path);
	return 0;
}

static int finish_proc(const struct plan *plan, int proc_fd, int stage_fd, struct error *err)
{
	bool is_root = plan->caller->is_root;

	if (apply_settings(plan, proc_fd, err) < 0)
		return -1;
	if (is_root && cover_proc_for_root(proc_fd, stage_fd) < 0)
		return fail_errno(err, "cover root's files in /proc");
	/* `keys` names the caller's keys. But covering it denies an inner sandbox its /proc. */
	if ((is_root || !plan->policy->nesting.number) && hide(proc_fd, "keys", stage_fd) < 0)
		return fail_errno(err, "cover /proc/keys");
	return 0;
}

int kernel_files_finish(const struct plan *plan, const struct plan_mount *mount, int mount_fd,
			int stage_fd, struct error *err)
{
	if (mount->kind == MOUNT_PROC)
		return finish_proc(plan, mount_fd, stage_fd, err);
	for (size_t i = 0; i < COUNT_OF(private_in_sys) && plan->caller->is_root; i++)
		if (hide(mount_fd, private_in_sys[i], stage_fd) < 0)
			return fail_errno(err, "cover /sys/%s", private_in_sys[i]);
	return 0;
}
