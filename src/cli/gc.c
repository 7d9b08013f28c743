/* `agentbox gc` */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "files/changes/tidy.h"

int command_gc(struct invocation *call)
{
	const char *age = call->arguments.older_than;
	AUTO_STORE struct store store = { .fd = -1 };
	int64_t age_ms = call->arguments.all ? 0 : 7 * DAY_SECONDS * 1000;

	if (age && call->arguments.all)
		return fail(call->err,
			    "--all frees runs of any age; leave out one of it and --older-than");
	if (age && !clock_parse_duration(age, &age_ms))
		return fail(call->err, "--older-than: \"%s\" is not a duration, like 12h or 3d",
			    age);

	struct tidying tidying = { .run_seconds = age_ms / 1000,
				   .changes_seconds = age_ms / 1000,
				   .waits = true };

	if (cli_confine(call, WRITES_STATE) < 0 || cli_open_store(call, &store) < 0 ||
	    tidy_store(&store, &tidying, call->err) < 0)
		return -1;
	cli_print("freed %s: %" PRIu64 " run%s and %" PRIu64 " snapshot%s",
		  text_size(call->arena, tidying.freed_bytes), tidying.freed_runs,
		  text_plural(tidying.freed_runs), tidying.freed_snapshots,
		  text_plural(tidying.freed_snapshots));
	if (tidying.held_runs)
		cli_print("kept %" PRIu64 " with held changes; `agentbox discard RUN` drops those",
			  tidying.held_runs);
	if (!tidying.freed_bytes && age_ms)
		cli_print("nothing else is old enough; --all frees what is not held, and so gives "
			  "up undo");
	return 0;
}
