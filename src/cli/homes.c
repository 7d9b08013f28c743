/* `agentbox homes` */
#include "store/homes.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/commands.h"

int command_homes(struct invocation *call)
{
	const char *doomed = call->arguments.home_to_remove;
	AUTO_STORE struct store store = { .fd = -1 };
	struct strings names = { 0 };

	if (store_open(call->arena, call->caller.state_dir, STORE_READ, &store, call->err) < 0)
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
	ARRAY_EACH(name, &names) {
		struct home_summary home = home_summarise(call->arena, &store, *name);

		cli_print("%-36s %14s  %s", *name,
			  arena_printf(call->arena, "%s%s", home.partial ? "over " : "",
				       text_size(call->arena, home.bytes)),
			  home.project ? home.project : "(shared by name)");
	}
	if (names.count == 0)
		say("there are no lasting homes yet");
	return 0;
}
