/*
 * Makes a box's cgroup. A cgroup that has processes cannot hand controllers down to its children,
 * so the box's parent is the first of these that is delegated to the caller: the parent of the
 * monitor's cgroup, if the box would escape no limits there; the monitor's own cgroup, if the
 * monitor is alone in it and can move to a leaf; a scope that systemd makes on request.
 */
#include "host/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define BOX_PREFIX "agentbox-"
#define MONITOR_LEAF "agentbox"

enum { MAX_FILE_BYTES = 1 << 16, SYSTEMD_PATIENCE_MS = 5000 };

static const char *const controller_names[] = { "memory", "cpu", "pids" };

static const char *read_text(struct arena *arena, int dir_fd, const char *name)
{
	const char *text = io_read_text(arena, dir_fd, name, MAX_FILE_BYTES);

	return text ? text : "";
}

static unsigned int listed_in(struct arena *arena, const char *folder, const char *file)
{
	unsigned int found = 0;

	TEXT_EACH(word, arena, read_text(arena, AT_FDCWD, path_join(arena, folder, file)), " \n")
		for (size_t i = 0; i < COUNT_OF(controller_names); i++)
			found |= text_equal(*word, controller_names[i]) ? 1U << i : 0;
	return found;
}

/* The folder of this process's cgroup; NULL if that lies outside its cgroup namespace. */
static const char *own_folder(struct arena *arena)
{
	TEXT_EACH(line, arena, read_text(arena, AT_FDCWD, "/proc/self/cgroup"), "\n")
		if (text_after(*line, "0::/") && !strstr(*line, "/.."))
			return path_join(arena, CGROUP_ROOT, text_after(*line, "0::/"));
	return NULL;
}

static bool has_systemd(void)
{
	return access("/run/systemd/system", F_OK) == 0;
}

/* systemd owns every cgroup that it has not delegated, even if root could write there. */
static bool is_delegated(struct arena *arena, const char *folder)
{
	char mark = 0;

	if (access(path_join(arena, folder, "cgroup.procs"), W_OK) < 0 || access(folder, W_OK) < 0)
		return false;
	if (!has_systemd())
		return true;
	if (!text_ends_with(folder, ".scope") && !text_ends_with(folder, ".service"))
		return false;
	return !text_after(path_name(folder), "user@") &&
	       (text_after(path_name(folder), BOX_PREFIX) ||
		getxattr(folder, "user.delegate", &mark, 1) == 1 ||
		getxattr(folder, "trusted.delegate", &mark, 1) == 1);
}

/* Leaves `folder` without processes, so that it can hand controllers down. The root always can. */
static bool vacate(struct arena *arena, const char *folder)
{
	if (access(path_join(arena, folder, "cgroup.type"), F_OK) < 0)
		return true;
	if (!text_equal(read_text(arena, AT_FDCWD, path_join(arena, folder, "cgroup.procs")),
			arena_printf(arena, "%d\n", getpid())))
		return false;

	const char *leaf = path_join(arena, folder, MONITOR_LEAF);

	return (mkdir(leaf, 0755) == 0 || errno == EEXIST) &&
	       io_write_setting(AT_FDCWD, path_join(arena, leaf, "cgroup.procs"), "0") == 0;
}

static bool has_limits(struct arena *arena, const char *folder)
{
	for (size_t i = 0; i < COUNT_OF(controller_names); i++) {
		const char *most =
			read_text(arena, AT_FDCWD,
				  arena_printf(arena, "%s/%s.max", folder, controller_names[i]));

		if (*most && !text_after(most, "max"))
			return true;
	}
	return false;
}

static const char *delegated_place(struct arena *arena)
{
	const char *own = own_folder(arena);

	if (!own)
		return NULL;

	const char *above = path_parent(arena, own);

	if (path_within(above, CGROUP_ROOT) && is_delegated(arena, above) &&
	    !has_limits(arena, own))
		return above;
	return is_delegated(arena, own) && vacate(arena, own) ? own : NULL;
}

static bool ask_systemd(struct arena *arena, const struct caller *caller, const char *id)
{
	const char *unit = arena_printf(arena, BOX_PREFIX "%s.scope", id);
	const char *runtime = getenv("XDG_RUNTIME_DIR");
	const char *const variables[] = {
		runtime ? arena_printf(arena, "XDG_RUNTIME_DIR=%s", runtime) :
			  arena_printf(arena, "XDG_RUNTIME_DIR=/run/user/%u", caller->uid),
		NULL
	};
	/* clang-format off */
	const char *const words[] = {
		"busctl", caller->uid ? "--user" : "--system", "--timeout=5", "call",
		"org.freedesktop.systemd1", "/org/freedesktop/systemd1",
		"org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))",
		unit, "fail", "3", "PIDs", "au", "1", arena_printf(arena, "%d", getpid()),
		"Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed", "0", NULL
	};
	/* clang-format on */
	pid_t pid = process_fork_tied();

	if (pid == 0)
		process_become_tool(words, variables, -1);
	if (pid < 0 || process_wait(pid) != 0)
		return false;
	/* The call only queues the job. */
	for (int64_t give_up_ms = clock_steady_ms() + SYSTEMD_PATIENCE_MS;
	     clock_steady_ms() < give_up_ms; (void)poll(NULL, 0, 1))
		if (strstr(read_text(arena, AT_FDCWD, "/proc/self/cgroup"), unit))
			return true;
	return false;
}

/* Removes the cgroups of runs that were killed. A run that is alive holds a lock on its own. */
static void remove_leftovers(struct arena *arena, int parent_fd)
{
	DIR_EACH(name, arena, parent_fd, ".") {
		AUTO_CLOSE int fd = text_after(*name, BOX_PREFIX) && !strchr(*name, '.') ?
					    io_open_exact(parent_fd, *name,
							  O_RDONLY | O_DIRECTORY) :
					    -1;

		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			(void)unlinkat(parent_fd, *name, AT_REMOVEDIR);
	}
}

static void make_in(struct arena *arena, const char *place, unsigned int wanted,
		    struct cgroup *cgroup)
{
	int parent_fd = cgroup->parent_fd = io_open_exact(AT_FDCWD, place, O_RDONLY | O_DIRECTORY);
	unsigned int missing = wanted & ~listed_in(arena, place, "cgroup.subtree_control");

	for (size_t i = 0; i < COUNT_OF(controller_names); i++)
		if (missing & 1U << i)
			(void)io_write_setting(parent_fd, "cgroup.subtree_control",
					       arena_printf(arena, "+%s", controller_names[i]));
	if (flock(parent_fd, LOCK_EX) < 0)
		return;
	remove_leftovers(arena, parent_fd);
	if (mkdirat(parent_fd, cgroup->name, 0755) == 0)
		cgroup->fd = io_open_exact(parent_fd, cgroup->name, O_RDONLY | O_DIRECTORY);
	if (flock(cgroup->fd, LOCK_EX) == 0)
		cgroup->controllers = listed_in(arena, place, "cgroup.subtree_control");
	(void)flock(parent_fd, LOCK_UN);
}

struct cgroup cgroup_make(const struct caller *caller, const char *id, unsigned int wanted)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct cgroup cgroup = CGROUP_NONE;
	struct statfs root;

	if (statfs(CGROUP_ROOT, &root) < 0 || root.f_type != CGROUP2_SUPER_MAGIC)
		return cgroup;

	const char *place = delegated_place(&arena);

	if (!place && has_systemd() && ask_systemd(&arena, caller, id))
		place = delegated_place(&arena);
	text_format(cgroup.name, sizeof(cgroup.name), BOX_PREFIX "%s", id);
	if (place)
		make_in(&arena, place, wanted, &cgroup);
	return cgroup;
}

void cgroup_remove(struct cgroup *cgroup)
{
	/* If this fails, the next run removes the cgroup. */
	if (cgroup->fd >= 0)
		(void)unlinkat(cgroup->parent_fd, cgroup->name, AT_REMOVEDIR);
	close_fd(&cgroup->fd);
	close_fd(&cgroup->parent_fd);
}

int64_t cgroup_read(const struct cgroup *cgroup, const char *file, const char *key)
{
	AUTO_ARENA struct arena arena = { 0 };

	TEXT_EACH(line, &arena, read_text(&arena, cgroup->fd, file), "\n") {
		const char *rest = text_after(*line, key);

		if (rest && (!*key || *rest == ' '))
			return strtoll(rest, NULL, 10);
	}
	return -1;
}
