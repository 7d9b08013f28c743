/* Decides, at a run's exit, whether the state directory is due to be tidied. Mostly it is not. */
#include <sys/param.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/process.h"
#include "base/text.h"
#include "files/changes/confined.h"
#include "files/changes/journal.h"
#include "files/changes/tidy_parts.h"
#include "files/git/starter.h"

/* A file in the store, whose time is that of the last tidying. */
#define STAMP "tidied"

/* In the store: a byte for each MiB that runs have stored since. Appending to it needs no lock. */
#define GROWTH "grown"

enum { DUE_MEBIBYTES = 128, FULL_DISK_PAUSE_SECONDS = 600 };

struct chore {
	const struct store *store;
	struct tidying tidying;
	const char *unsynced; /* the run's mark, in the store, if it has one */
};

static int apply_bounds(void *context, struct error *err)
{
	struct chore *chore = context;
	AUTO_CLOSE int fd = chore->unsynced ?
				    io_open_exact(chore->store->fd, chore->unsynced, O_RDONLY) :
				    -1;

	if (fd >= 0 && syncfs(fd) == 0)
		(void)unlinkat(chore->store->fd, chore->unsynced, 0);
	return tidy_store(chore->store, &chore->tidying, err);
}

/* Git says which stored files are build output, by settings that may lie anywhere. */
static struct files_job job_for(struct arena *arena, struct chore *chore)
{
	struct files_job job = files_job_in(arena, chore->store, -1, apply_bounds, chore);

	job.asks_git = true;
	files_job_see_host(arena, &job, false);
	return job;
}

/* No one should wait for a gigabyte to be synced or deleted. `gc` shows what fails here. */
static int tidy_in_background(int channel_fd, void *context, struct error *err)
{
	const struct files_job *job = context;

	(void)channel_fd;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (open("/dev/null", O_RDWR) != fd)
			return -1;

	bool has_failed = chdir("/") < 0 || process_reset_signals() < 0 ||
			  files_confine(ROLE_TIDY, job, err) < 0 ||
			  apply_bounds(job->context, err) < 0;

	git_starter_end();
	return has_failed ? -1 : 0;
}

/* Counts what a run has stored. True once a tidying is due, or if there is no room to count. */
static bool add_growth(const struct store *store, uint64_t mebibytes)
{
	static const char marks[DUE_MEBIBYTES];
	AUTO_CLOSE int fd = openat(store->fd, GROWTH,
				   O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);

	return fd < 0 || io_write_all(fd, marks, MIN(mebibytes, sizeof(marks))) < 0 ||
	       lseek(fd, 0, SEEK_END) >= DUE_MEBIBYTES;
}

static void put_stamp(const struct store *store)
{
	/* Neither failure does more than bring the next tidying forward. */
	if (utimensat(store->fd, STAMP, NULL, AT_SYMLINK_NOFOLLOW) < 0)
		(void)io_replace_file(store->fd, STAMP, "", 0600);
	(void)unlinkat(store->fd, GROWTH, 0);
}

void tidy_now_and_then(const struct store *store, const char *project, const char *run_id)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct chore chore = { store,
			       { .run_seconds = TIDY_RUN_SECONDS,
				 .changes_seconds = TIDY_CHANGES_SECONDS },
			       NULL };
	const char *folder = run_folder_of(&arena, store, project, run_id);
	AUTO_CLOSE int run_fd = io_open_folder(store->fd, folder);
	uint64_t stored_bytes = run_bytes(run_fd, RUN_PACKS);
	struct stat stamp;
	struct error err;

	if (store_has(run_fd, RUN_PACKS "/" JOURNAL_UNSYNCED))
		chore.unsynced = arena_printf(&arena, "%s/" RUN_PACKS "/" JOURNAL_UNSYNCED, folder);
	/* A new state directory has nothing old in it. */
	if (fstatat(store->fd, STAMP, &stamp, 0) < 0) {
		put_stamp(store);
		stamp.st_mtime = time(NULL);
	}

	time_t age_seconds = time(NULL) - stamp.st_mtime;
	uint64_t mebibytes = stored_bytes >> 20;
	bool has_grown = (mebibytes && add_growth(store, mebibytes)) || chore.unsynced;
	/* A disk may stay nearly full for good, and then not every small run should pay for it. */
	bool is_short = (mebibytes || age_seconds >= FULL_DISK_PAUSE_SECONDS) &&
			room_missing(store);
	bool is_due = has_grown || is_short || age_seconds >= DAY_SECONDS;

	/* A run's id ends in random digits, so this picks one run in 256. */
	if (!is_due && !text_ends_with(run_id, "00"))
		return;
	/* Runs that store nothing add only to their own project's count. */
	if (!is_due && !stored_bytes)
		chore.tidying.only_project = project;
	else
		put_stamp(store);

	/* The next command may need the room, and a container ends with its first process. */
	chore.tidying.waits = has_grown && !is_short && getpid() != 1;

	struct files_job job = job_for(&arena, &chore);
	const struct worker_job background = { ROLE_TIDY, tidy_in_background, &job,
					       WORKER_KEEPS(store->fd) };
	struct worker worker = WORKER_NONE;

	if ((chore.tidying.waits ? worker_start(&background, &worker, &err) :
				   files_call(&job, &err)) < 0)
		say("%s", err.text);
	worker_let_go(&worker);
}
