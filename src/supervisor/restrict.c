/* Adds masks and pins to the running box, through a helper that enters it. */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "plan/view.h"
#include "supervisor/state.h"

struct job {
	struct restriction restriction;
	const struct duty *duty; /* NULL for a hold, which follows the job that it serves */
	const char *hold_key;
};

struct jobs {
	ARRAY_BODY(struct job);
};

/* Shared with the helper. */
struct results {
	struct error err;
	bool is_complete;
	bool done[];
};

/* With its birth in the key, a new folder is not taken for an old one of the same number. */
static void add_holds(struct arena *arena, struct jobs *jobs, const struct plan_mount *grant,
		      const char *path, const struct table *held)
{
	while (!text_equal(path, grant->source) &&
	       !text_equal(path = path_parent(arena, path), grant->source)) {
		struct statx folder;

		if (must_know(statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME,
				    &folder)) < 0)
			continue;

		const char *key = arena_printf(arena, "%s %llu %lld %u", path, folder.stx_ino,
					       folder.stx_btime.tv_sec, folder.stx_btime.tv_nsec);

		if (!table_get(held, key))
			*ARRAY_ADD(arena, jobs) = (struct job){
				{ RESTRICT_HOLD,
				  path_moved(arena, path, grant->source, grant->target),
				  folder.stx_ino },
				NULL,
				key
			};
	}
}

static void add_jobs(struct arena *arena, struct jobs *jobs, const struct plan *plan,
		     const struct duty *duty, const struct table *held)
{
	struct stat status;

	if (must_know(lstat(duty->path, &status)) < 0)
		return;
	ARRAY_EACH(grant, &plan->mounts) {
		const char *inside = plan_seen_through(arena, plan, grant, duty->path);

		if (!inside)
			continue;
		*ARRAY_ADD(arena, jobs) =
			(struct job){ { duty->list == GUARD_HIDE ? RESTRICT_MASK : RESTRICT_PIN,
					inside, status.st_ino },
				      duty,
				      NULL };
		if (grant->access == ACCESS_WRITE)
			add_holds(arena, jobs, grant, duty->path, held);
	}
}

__attribute__((noreturn)) static void be_helper(const struct late *late, const struct jobs *jobs,
						struct results *results)
{
	int result = late_enter(late);
	bool wants_holds = false;

	for (size_t i = 0; i < jobs->count && result >= 0; i++) {
		const struct job *job = &jobs->items[i];

		if (!job->duty && !wants_holds)
			continue;
		result = late_restrict(late, &job->restriction);
		results->done[i] = result > 0;
		if (job->duty)
			wants_holds = result > 0;
	}
	results->is_complete = result >= 0;
	_exit(0);
}

int restrict_late(const struct supervisor *supervisor, struct duties *duties, struct table *held,
		  struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct duty *last = NULL;
	struct jobs jobs = { 0 };

	ARRAY_EACH(duty, duties)
		add_jobs(&arena, &jobs, supervisor->plan->unguarded, duty, held);
	duties->count = 0;
	if (!jobs.count)
		return 0;

	size_t size = sizeof(struct results) + jobs.count * sizeof(bool);
	struct results *results = process_share_memory(size);

	error_set(&results->err, "the helper that adds masks and pins was killed");

	pid_t pid = process_fork_helper();

	if (pid == 0)
		be_helper(
			&(struct late){ &arena, supervisor->plan, supervisor->box, &results->err },
			&jobs, results);
	if (pid < 0 || process_wait(pid) < 0)
		error_set_errno(&results->err, "run the helper that adds masks and pins");
	for (size_t i = 0; i < jobs.count; i++) {
		const struct job *job = &jobs.items[i];

		if (results->done[i] && !job->duty)
			table_put(supervisor->arena, held, job->hold_key, held);
		else if (results->done[i] && job->duty != last)
			duties->items[duties->count++] = *(last = job->duty);
	}

	int result = results->is_complete ? 0 : fail(err, "%s", results->err.text);

	munmap(results, size);
	return result;
}
