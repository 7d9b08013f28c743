/*
 * Puts inotify watches on the sensitive paths, for the gateway to read. They are on what the box
 * really reads. For a served grant that is the host's file, which the view opens before it answers.
 * The others are set from inside the box: a copy under `review`, an overlay under `append`.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/statvfs.h>

#include "base/path.h"
#include "base/tree.h"
#include "monitor/sensitive.h"
#include "plan/access.h"

struct watch_job {
	struct late late;
	struct strings on_host, in_box;
	int inotify_fd;
};

/*
 * A folder's watch reports the files in it. A file that has another hard link, or that the box
 * could give one, needs its own watch.
 */
static uint32_t events_for(const struct tree_entry *entry)
{
	bool is_top = !strchr(entry->path, '/');
	struct statvfs mount;

	if (S_ISDIR(entry->status.st_mode))
		return IN_OPEN | IN_CREATE | IN_MOVED_TO;
	if (!S_ISREG(entry->status.st_mode))
		return 0;
	if (is_top)
		return IN_OPEN | IN_ATTRIB | IN_MOVE_SELF;
	/* An empty file may be a mask, whose inode all hidden files share. */
	if (entry->status.st_size == 0)
		return 0;
	if (entry->status.st_nlink > 1 || fstatvfs(entry->dir_fd, &mount) < 0 ||
	    !(mount.f_flag & ST_RDONLY))
		return IN_OPEN;
	return 0;
}

static int watch_entry(const struct tree_entry *entry, void *context)
{
	const struct watch_job *job = context;
	uint32_t events = events_for(entry);

	if (!events || (fchdir(entry->dir_fd) == 0 &&
			inotify_add_watch(job->inotify_fd, entry->name,
					  events | IN_DONT_FOLLOW | IN_MASK_ADD) >= 0))
		return TREE_GO_ON;
	if (errno == ENOENT)
		return TREE_SKIP;
	/* What we can neither read nor enter, the box cannot either. */
	if (errno == EACCES &&
	    (!S_ISDIR(entry->status.st_mode) ||
	     die_on_resource_error(faccessat(entry->dir_fd, entry->name, X_OK, AT_EACCESS)) < 0))
		return TREE_SKIP;
	return TREE_FAIL;
}

static int open_parent(struct watch_job *job, const char *place)
{
	return io_open_exact(AT_FDCWD, path_parent(job->late.arena, place), O_PATH);
}

static int watch_place(struct watch_job *job, int owned_fd, const char *place, struct error *err)
{
	AUTO_CLOSE int parent_fd = owned_fd;

	if (parent_fd >= 0 && tree_visit(parent_fd, path_name(place), watch_entry, job) == 0)
		return 0;
	error_set_errno(err, "watch all of %s", place);
	if (errno == ENOSPC)
		error_append(err, "; raise fs.inotify.max_user_watches, or grant it as \"read\"");
	return -1;
}

/* In the box's user namespace we can enter any folder that the box could unlock. */
static int watch_places(int channel_fd, void *context, struct error *err)
{
	struct watch_job *job = context;
	int *host_fds = arena_alloc(job->late.arena, job->on_host.count * sizeof(int));
	char events[4096];

	(void)channel_fd;
	job->late.err = err;
	for (size_t i = 0; i < job->on_host.count; i++)
		if ((host_fds[i] = open_parent(job, job->on_host.items[i])) < 0)
			return fail_errno(err, "watch %s", job->on_host.items[i]);
	if (late_enter(&job->late) < 0)
		return -1;
	for (size_t i = 0; i < job->on_host.count; i++)
		if (watch_place(job, host_fds[i], job->on_host.items[i], err) < 0)
			return -1;
	ARRAY_EACH(place, &job->in_box)
		if (watch_place(job, open_parent(job, *place), *place, err) < 0)
			return -1;
	/* The command has not started, so the events so far are our own. */
	while (read(job->inotify_fd, events, sizeof(events)) > 0)
		continue;
	return 0;
}

static int watch_rule(struct late late, const struct rule *rule, struct gateway_sockets *sockets,
		      struct error *err)
{
	struct arena *arena = late.arena;
	const struct plan *plan = late.plan;
	const struct strings *places = plan_places_of(arena, plan,
						      resolve_path(arena, rule->path)->real);
	struct watch_job job = { .late = late,
				 .inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC) };

	if (job.inotify_fd < 0) {
		error_set_errno(err, "watch %s", rule->path);
		error_append(err, "; raise fs.inotify.max_user_instances");
		return -1;
	}
	ARRAY_EACH(place, places) {
		const struct plan_mount *mount = plan_mount_at(plan, *place);

		if (mount->is_served && !mount->keeping)
			strings_add(arena, &job.on_host,
				    path_moved(arena, *place, mount->target, mount->source));
		else
			strings_add(arena, &job.in_box, *place);
	}
	*ARRAY_ADD(arena, sockets) = (struct gateway_socket){ job.inotify_fd, SOCKET_SENSITIVE,
							      rule };
	return worker_call(&(struct worker_job){ ROLE_MOUNTER, watch_places, &job, NULL, 0 }, err);
}

int sensitive_start(struct arena *arena, const struct plan *plan, const struct box_handles *box,
		    struct gateway_sockets *sockets, struct error *err)
{
	const struct rules *rules = &plan->policy->sensitive;

	ARRAY_EACH(rule, rules) {
		if (!rule_in_force(rules, rule) ||
		    watch_rule((struct late){ arena, plan, *box, NULL }, rule, sockets, err) == 0)
			continue;
		error_locate(err, &rule->origin);
		return -1;
	}
	return 0;
}
