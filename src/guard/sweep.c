/* The exit sweep. It works from the journal alone, so it is the same after a SIGKILL. */
#include "guard/sweep.h"

#include "base/cleanup.h"
#include "base/io.h"
#include "guard/journal.h"
#include "guard/patrol.h"
#include "store/runs.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { MAX_SAID = 10 };

static int sweep(struct guard *guard, const struct store *store, int journal_fd, struct error *err)
{
	struct arena *arena = guard->arena;
	const char *run_path = arena_printf(arena, "%s/%s", store->path, guard->run_folder);
	/* The user may have deleted the run. */
	AUTO_CLOSE int run_fd = io_make_dirs(run_path) < 0 ?
					-1 :
					io_open_exact(store->fd, guard->run_folder,
						      O_PATH | O_DIRECTORY);
	AUTO_CLOSE int log_fd = openat(run_fd, RUN_AUDIT_LOG, O_WRONLY | O_APPEND | O_CLOEXEC);
	struct patrol patrol = { .repos = { .guard = guard, .is_under_way = true },
				 .aside = { run_fd, run_path, 0 },
				 .audit = &(struct audit){ .fd = log_fd, .path = run_path },
				 .arena = arena,
				 .err = err };
	const struct walker walker = patrol_walker(&patrol);
	struct error ignored;

	if (walk_path(&walker, "/") < 0 || repos_settle(&patrol.repos, &walker) < 0 ||
	    patrol.failed) {
		(void)journal_save(guard, journal_fd, &ignored);
		error_append(err, "; remove it yourself before you run git or an editor there");
		return -1;
	}
	return 0;
}

int sweep_run(struct arena *arena, const struct store *store, const char *run_id, int journal_fd,
	      struct strings *news, struct error *err)
{
	struct guard *guard = journal_load(arena, journal_fd, err);

	if (!guard)
		return -1;

	int result = guard->run_folder ? sweep(guard, store, journal_fd, err) : 0;
	ARRAY_EACH(note, &guard->notes)
		if (note->kind == NOTE_NEWS)
			strings_add(arena, news, note->text);
	if (result == 0)
		journal_remove(store, run_id);
	return result;
}

void sweep_tell(const struct strings *news, const char *run_id)
{
	for (size_t i = 0; i < news->count && i < MAX_SAID; i++)
		say("%s", news->items[i]);
	if (news->count > MAX_SAID)
		say("and more like that; `agentbox log %s` lists them", run_id);
}

/* A journal is locked before it has its first byte, and for as long as its run lives. */
static void sweep_leftover(const struct store *store, const char *run_id)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int fd = io_open_exact(store->fd, arena_printf(&arena, JOURNALS "/%s", run_id),
					  O_RDWR | O_APPEND);
	struct strings news = { 0 };
	struct stat status;
	struct error err;

	if (fd < 0 || fstat(fd, &status) < 0 || status.st_size == 0 ||
	    flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 || status.st_nlink == 0)
		return;

	int result = sweep_run(&arena, store, run_id, fd, &news, &err);
	if (news.count || result < 0)
		say("the run %s was cut short; finishing its sweep", run_id);
	sweep_tell(&news, run_id);
	if (result < 0)
		say("%s", err.text);
}

void sweep_leftovers(const struct store *store)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings ids = { 0 };
	struct error err;

	if (store_list(&arena, store, JOURNALS, &ids, &err) < 0)
		say("%s", err.text);
	ARRAY_EACH(id, &ids)
		sweep_leftover(store, *id);
}
