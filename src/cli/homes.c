/* `agentbox homes` */
#include "store/homes.h"

#include "base/cleanup.h"
#include "cli/commands.h"

static const char *size_text(struct arena *arena, const struct home_summary *home)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double amount = (double)home->bytes / 1024;
	size_t unit = 0;

	for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
		amount /= 1024;
	return arena_printf(arena, "%s%.1f %s", home->partial ? "over " : "", amount, units[unit]);
}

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

		cli_print("%-36s %14s  %s", *name, size_text(call->arena, &home),
			  home.project ? home.project : "(shared by name)");
	}
	if (names.count == 0)
		say("there are no lasting homes yet");
	return 0;
}
