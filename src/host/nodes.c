/* Device nodes on the host: which may be granted, whose they are, and who has one open. */
#include "host/nodes.h"

#include <grp.h>
#include <sys/sysmacros.h>

#include "base/io.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

/* Nodes that no box may have, by the name of their class, or in "misc" by their own name. */
static const struct {
	const char *names;
	const char *danger;
} dangers[] = {
	{ "mem msr cpuid dax nd nvram snapshot uio vfio vfio-dev", "memory" },
	{ "scsi_generic bsg scsi_tape scsi_changer nvme nvme-generic nvme-fabrics mtd ubi ubi_ctrl "
	  "mmc_rpmb raw aoe ublk-char loop-control device-mapper btrfs-control zfs",
	  "a disk" },
	{ "vc", "a console's screen" },
};

static const char *class_of(struct arena *arena, const struct stat *status)
{
	const char *entry = arena_printf(arena, "/sys/dev/char/%u:%u", major(status->st_rdev),
					 minor(status->st_rdev));
	struct resolution *class = resolve_path(arena, path_join(arena, entry, "subsystem"));

	if (class->error)
		return "";
	return path_name(text_equal(path_name(class->real), "misc") ?
				 resolve_path(arena, entry)->real :
				 class->real);
}

bool node_is_pty(const struct stat *status)
{
	return major(status->st_rdev) >= 136 && major(status->st_rdev) <= 143;
}

bool node_is_terminal(struct arena *arena, const struct stat *status)
{
	return S_ISCHR(status->st_mode) &&
	       (node_is_pty(status) || text_equal(class_of(arena, status), "tty"));
}

const char *node_danger(struct arena *arena, const struct stat *status)
{
	unsigned int major_number = major(status->st_rdev);

	if (S_ISBLK(status->st_mode))
		return "a disk";
	/* These are known by number, which holds even where /sys is not there to ask. */
	if (major_number == 1)
		return "memory";
	if (major_number == 5 || (major_number == 4 && minor(status->st_rdev) < 64))
		return "a console";

	const char *class = class_of(arena, status);

	for (size_t i = 0; i < COUNT_OF(dangers); i++)
		if (text_in_words(class, dangers[i].names))
			return dangers[i].danger;
	return NULL;
}

int node_check_access(const char *path, const struct stat *status, struct error *err)
{
	if (access(path, R_OK | W_OK) == 0)
		return 0;
	error_set_errno(err, "open %s", path);

	const struct group *group = getgrgid(status->st_gid);

	if (group && status->st_gid != 0 && (status->st_mode & 0060) == 0060)
		error_append(err,
			     "; it belongs to the group %s: run `sudo usermod -aG %s $USER`, and "
			     "log in again",
			     group->gr_name, group->gr_name);
	else
		error_append(err,
			     "; it belongs to the group %s, with mode %03o: give it to a group of "
			     "yours with a udev rule",
			     group ? group->gr_name : "(unnamed)", status->st_mode & 0777);
	return -1;
}

static const char *describe_process(struct arena *arena, const char *pid)
{
	char *name = io_read_text(arena, AT_FDCWD, arena_printf(arena, "/proc/%s/comm", pid), 64);

	if (!name)
		return NULL;
	name[strcspn(name, "\n")] = '\0';
	return arena_printf(arena, "%s (process %s)",
			    text_equal(name, "agentbox") ? "another box" : name, pid);
}

const char *node_locker(struct arena *arena, const struct stat *status)
{
	const char *file = arena_printf(arena, "%02x:%02x:%lu", major(status->st_dev),
					minor(status->st_dev), (unsigned long)status->st_ino);
	const char *before = NULL;

	/* Each line has the holder's id just before the file's. */
	TEXT_EACH(word, arena, io_read_text(arena, AT_FDCWD, "/proc/locks", 16 << 20), " \n") {
		if (before && text_equal(*word, file))
			return describe_process(arena, before);
		before = *word;
	}
	return NULL;
}

/* Looks at each link's text first, since stat() would hang on a file whose server has gone. */
static bool has_open(const char *pid, const struct stat *status)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int fds_fd = open(arena_printf(&arena, "/proc/%s/fd", pid), O_PATH | O_CLOEXEC);

	DIR_EACH(fd, &arena, fds_fd, ".") {
		char start[sizeof("/dev/")] = "";
		struct stat opened;

		if (readlinkat(fds_fd, *fd, start, sizeof(start) - 1) > 0 &&
		    text_equal(start, "/dev/") && fstatat(fds_fd, *fd, &opened, 0) == 0 &&
		    opened.st_dev == status->st_dev && opened.st_ino == status->st_ino)
			return true;
	}
	return false;
}

const char *node_opener(struct arena *arena, const struct stat *status)
{
	DIR_EACH(name, arena, AT_FDCWD, "/proc")
		if (text_made_of(*name, TEXT_DIGITS) && has_open(*name, status))
			return describe_process(arena, *name);
	return NULL;
}
