/* `agentbox homes` */
#include "store/homes.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/commands.h"
#include "files/changes/holding.h"

static int print_home(struct invocation *call, const struct store *store, const char *name)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct home_summary home = home_summarise(&arena, store, name);
	uint64_t held;

	if (holding_count_own(store, arena_printf(&arena, "homes/%s/" OWN_FOLDER, name), &held,
			      call->err) < 0)
		return -1;
	cli_print("%-36s %14s  %s%s", name,
		  arena_printf(&arena, "%s%s", home.partial ? "over " : "",
			       text_size(&arena, home.bytes)),
		  home.project ? home.project : "(shared by name)",
		  held ? arena_printf(&arena, ", %" PRIu64 " held", held) : "");
	return 0;
}

int command_homes(struct invocation *call)
{
	const char *doomed = call->arguments.home_to_remove;
	AUTO_STORE struct store store = { .fd = -1 };
	struct strings names = { 0 };

	if (cli_open_store(call, &store) < 0)
		return -1;
	if (doomed) {
		int result = home_remove(call->arena, &store, doomed, call->err);

		return result > 0 ? fail(call->err,
					 "there is no home \"%s\"; `agentbox homes` lists them",
					 doomed) :
				    result;
	}
	if (store_list(call->arena, &store, "homes", &names, call->err) < 0)
		return -1;
	ARRAY_EACH(name, &names)
		if (print_home(call, &store, *name) < 0)
			return -1;
	if (names.count == 0)
		say("there are no lasting homes yet");
	return 0;
}
