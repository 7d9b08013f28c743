/* The exit sweep. It works from the journal alone, so it is the same after a SIGKILL. */
#include "guard/sweep.h"

#include "base/cleanup.h"
#include "base/io.h"
#include "guard/journal.h"
#include "guard/patrol.h"
#include "store/runs.h"

#include <fcntl.h>

int sweep_tree(struct guard *guard, const struct run_folder *run, int journal_fd,
	       const char *held_root, struct error *err)
{
	AUTO_CLOSE int log_fd = openat(run->fd, RUN_AUDIT_LOG, O_WRONLY | O_APPEND | O_CLOEXEC);
	struct patrol patrol = { .repos = { .guard = guard, .is_under_way = true },
				 .aside = { run->fd, run->path, 0 },
				 .audit = &(struct audit){ .fd = log_fd, .path = run->path },
				 .held_root = held_root,
				 .arena = guard->arena,
				 .err = err };
	const struct walker walker = patrol_walker(&patrol);
	struct error ignored;
	bool swept = walk_path(&walker, held_root ? held_root : "/") == 0 &&
		     repos_settle(&patrol.repos, &walker) == 0 && !patrol.failed;

	/* That is only for the summary; the log has it too. */
	(void)journal_save(guard, journal_fd, &ignored);
	if (!swept && !held_root)
		error_append(err, "; remove it yourself before you run git or an editor there");
	return swept ? 0 : -1;
}
