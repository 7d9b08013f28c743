/* `filesystem.tools` at launch: tidies the lasting home, and tells the user what differs. */
#pragma once

#include "plan/tools.h"
#include "store/store.h"

/* `home_fd` is the folder around a lasting home, with its shared lock. Sets `keep_existing`. */
int tools_prepare(struct arena *arena, struct plan *plan, const struct store *store, int home_fd,
		  bool is_quiet, struct error *err);

/* One line for differences that have the same cause, with the flags that cure them. */
const char *tools_describe(struct arena *arena, const struct tool_difference *differences,
			   size_t count);
