/* `agentbox diff` */
#include <signal.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "changes/patch.h"
#include "cli/recorded.h"

static int add_list(struct invocation *call, const struct recorded *recorded, const char *name,
		    struct changes *all)
{
	struct changes changes;

	if (changes_load(call->arena, recorded->run_fd, name, &changes, call->err) < 0)
		return -1;
	if (recorded->paths.count)
		changes = changes_select(call->arena, &changes, &recorded->paths);
	if (all->count == 0)
		*all = changes;
	else
		ARRAY_EACH(change, &changes)
			*ARRAY_ADD(call->arena, all) = *change;
	return 0;
}

static FILE *open_pager(void)
{
	const char *pager = getenv("PAGER");

	if (pager && !*pager)
		return NULL;
	/* The pager has the keyboard, and may leave before the end. */
	(void)signal(SIGPIPE, SIG_IGN);
	/* NOLINTNEXTLINE(cert-env33-c): the command is the user's own */
	return popen(
		pager ? "export LESS=\"${LESS-FRX}\"; eval \"$PAGER\"" :
			"command -v less >/dev/null || exec cat; LESS=\"${LESS-FRX}\" exec less -R",
		"we");
}

int command_diff(struct invocation *call)
{
	AUTO_RECORDED struct recorded recorded = RECORDED_NONE;
	struct changes changes = { 0 };

	if (recorded_find(call, WANT_CHANGED | WANT_HELD, false, &recorded) < 0 ||
	    (recorded.id && (add_list(call, &recorded, RUN_CHANGED, &changes) < 0 ||
			     add_list(call, &recorded, RUN_HELD, &changes) < 0)))
		return -1;
	if (changes.count == 0) {
		recorded_nothing(call, &recorded, "changes on record");
		return 0;
	}
	changes_sort(&changes);

	const char *terminal = isatty(STDOUT_FILENO) ? getenv("TERM") : NULL;
	const char *no_colour = getenv("NO_COLOR");
	bool is_capable = terminal && !text_equal(terminal, "dumb");
	FILE *pager = is_capable ? open_pager() : NULL;
	struct patch patch = { .out = pager ? pager : stdout,
			       .project = recorded.project,
			       .packs_fd = recorded.packs_fd,
			       .is_for_eyes = isatty(STDOUT_FILENO) || call->arguments.stat,
			       .has_colour = is_capable && !(no_colour && *no_colour),
			       .is_stat = call->arguments.stat,
			       .has_named_paths = recorded.paths.count > 0,
			       .err = call->err };
	int result = patch_print(&patch, &changes);

	if (pager && signal(SIGINT, SIG_IGN) != SIG_ERR)
		(void)pclose(pager);
	return result;
}
