/*
 * Builds a request's folder of results. What the box left in $AGENTBOX_OUT is hostile, so a files
 * worker that can reach only this try's folder copies it, and takes only plain files and folders.
 */
#include "queue/deliverable.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/copy.h"
#include "base/io.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "base/tree.h"
#include "files/changes/confined.h"

#define OUT "out"
#define FINISHED "finished"

enum { MAX_REMARKS = 20, REMARK_SIZE = 320 };

static const char *const own_names[] = { "stdout",	"stderr",    "changes.patch",
					 "audit.jsonl", "report.md", "status.json" };

/* A box of a killed try may still be dying in the old folder, so each try has a new one. */
int deliverable_begin(struct arena *arena, const struct inbox *inbox, const char *request,
		      struct deliverable *out, struct error *err)
{
	bool is_done;
	const char *name = inbox_folder_for(arena, inbox, request, &is_done);
	const char *attempt = io_draft_name(arena);

	(void)tree_remove(inbox->work_fd, name);

	AUTO_CLOSE int folder_fd = io_open_or_make_dir(inbox->work_fd, name);

	*out = (struct deliverable){ inbox, name,
				     arena_printf(arena, "%s/" QUEUE_WORK "/%s/%s/" OUT,
						  inbox->deliverables, name, attempt),
				     folder_fd < 0 ? -1 : io_open_or_make_dir(folder_fd, attempt),
				     -1 };
	if (mkdirat(out->attempt_fd, OUT, 0700) < 0 ||
	    mkdirat(out->attempt_fd, FINISHED, 0777) < 0 ||
	    (out->fd = io_open_exact(out->attempt_fd, FINISHED, O_RDONLY | O_DIRECTORY)) < 0)
		return fail_errno(err, "make a folder in %s/" QUEUE_WORK, inbox->deliverables);
	return 0;
}

int deliverable_create(const struct deliverable *deliverable, const char *name)
{
	return openat(deliverable->fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

struct copier {
	struct arena *arena;
	const struct deliverable *deliverable;
	mode_t umask;
	int64_t bytes, entries;
	size_t remark_count;
	char remarks[MAX_REMARKS][REMARK_SIZE]; /* the worker's result */
};

static int remark(struct copier *copier, const char *path, const char *what)
{
	if (copier->remark_count < MAX_REMARKS)
		text_format(copier->remarks[copier->remark_count++], REMARK_SIZE, "%.200s: %s",
			    path, what);
	return TREE_SKIP;
}

/* Some filesystems ignore case. */
static bool starts_with_own_name(const char *path)
{
	size_t length = strcspn(path, "/");

	for (size_t i = 0; i < COUNT_OF(own_names); i++)
		if (strlen(own_names[i]) == length && strncasecmp(path, own_names[i], length) == 0)
			return true;
	return false;
}

static bool is_too_deep(const char *path)
{
	size_t depth = 0;

	for (const char *at = path; (at = strchr(at, '/')); at++)
		depth++;
	return depth >= DELIVERABLE_MAX_OUT_DEPTH || strlen(path) >= PATH_MAX / 2;
}

/* The copy gets our own default modes, and of the box's only the bit that makes it executable. */
static int copy_one(const struct copier *copier, const struct tree_entry *entry, const char *to)
{
	if (S_ISDIR(entry->status.st_mode))
		return mkdirat(copier->deliverable->fd, to, 0777);

	AUTO_CLOSE int from_fd = io_open_exact(entry->dir_fd, entry->name, O_RDONLY | O_NONBLOCK);
	AUTO_CLOSE int to_fd = from_fd < 0 ? -1 :
					     openat(copier->deliverable->fd, to,
						    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
						    entry->status.st_mode & S_IXUSR ? 0777 : 0666);

	return to_fd < 0 ? -1 : copy_contents(from_fd, 0, to_fd, 0, entry->status.st_size);
}

static int visit(const struct tree_entry *entry, void *context)
{
	struct copier *copier = context;
	const char *path = text_after(entry->path, OUT "/");
	mode_t mode = entry->status.st_mode;

	if (!S_ISREG(mode) && !S_ISDIR(mode))
		return remark(copier, path ? path : OUT,
			      "left out, since it is not a plain file or a folder");
	if (fchmodat(entry->dir_fd, entry->name,
		     (mode & 0777) | (S_ISDIR(mode) ? S_IRWXU : S_IRUSR), 0) < 0)
		return remark(copier, path ? path : OUT, "left out, since it cannot be read");
	if (!path)
		return TREE_GO_ON;
	if (++copier->entries > DELIVERABLE_MAX_OUT_ENTRIES || is_too_deep(path) ||
	    (S_ISREG(mode) && entry->status.st_size > DELIVERABLE_MAX_OUT_BYTES - copier->bytes))
		return remark(copier, path,
			      "left out, since it is beyond 256 MiB, 10,000 entries or 32 levels");
	copier->bytes += S_ISREG(mode) ? entry->status.st_size : 0;

	const char *to = starts_with_own_name(path) ? arena_printf(copier->arena, "out-%s", path) :
						      path;

	if (to != path && !strchr(path, '/'))
		remark(copier, path, arena_printf(copier->arena, "kept as %s", to));
	if (copy_one(copier, entry, to) == 0)
		return TREE_GO_ON;
	return io_is_disk_full() ? TREE_FAIL : remark(copier, path, strerror(errno));
}

static int copy_out(void *context, struct error *err)
{
	struct copier *copier = context;

	umask(copier->umask);
	if (tree_visit(copier->deliverable->attempt_fd, OUT, visit, copier) < 0)
		return fail_errno(err, "copy what the box left for %s", copier->deliverable->name);
	return 0;
}

int deliverable_take_out(struct arena *arena, const struct deliverable *deliverable,
			 struct strings *remarks, struct error *err)
{
	struct copier copier = { .arena = arena, .deliverable = deliverable, .umask = umask(0) };
	struct worker_folder attempt = {
		.path = resolve_path(arena, path_parent(arena, deliverable->out))->real,
		.is_writable = true
	};
	const struct files_job job = { copy_out,
				       &copier,
				       copier.remarks,
				       sizeof(copier.remarks),
				       .folders = { &attempt, 1, 1 },
				       .dir_fds = { deliverable->attempt_fd, deliverable->fd } };

	umask(copier.umask);
	if (files_call(&job, err) < 0)
		return -1;
	for (size_t i = 0; i < MAX_REMARKS && *copier.remarks[i]; i++)
		strings_printf(arena, remarks, "%.*s", REMARK_SIZE, copier.remarks[i]);
	return 0;
}

/*
 * Moves an earlier result aside. It has no status file, so the user wants the request done again.
 */
static int keep_earlier(struct arena *arena, int dir_fd, const char *name)
{
	intmax_t stamp = time(NULL);
	const char *kept;

	/* It may have been run again within this second. */
	do
		kept = arena_printf(arena, "%s.earlier-%jd", name, stamp++);
	while (faccessat(dir_fd, kept, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
	return renameat(dir_fd, name, dir_fd, kept) < 0 && errno != ENOENT ? -1 : 0;
}

int deliverable_publish(struct arena *arena, struct deliverable *deliverable, struct error *err)
{
	const struct inbox *inbox = deliverable->inbox;
	int to_fd = inbox->deliverables_fd;

	if (keep_earlier(arena, to_fd, deliverable->name) < 0 ||
	    renameat(deliverable->attempt_fd, FINISHED, to_fd, deliverable->name) < 0)
		return fail_errno(err, "put %s into %s", deliverable->name, inbox->deliverables);
	(void)tree_remove(inbox->work_fd, deliverable->name);
	return 0;
}
