/*
 * With `nesting`, a box can rename a file over a pin, from a mount namespace of its own. So each
 * pinned file is known by its inode, and a copy of it is kept with the run.
 */
#pragma once

#include "base/error.h"
#include "guard/walk.h"

int originals_keep(struct guard *guard, int run_fd, struct error *err);

/* Is the entry still the file that was pinned? Without `nesting`, whatever is there is. */
bool originals_match(const struct note *pin, const struct walk_entry *entry);

/* Puts the copy, if there is one, where the entry was. Returns 1 if so, 0, or -1. */
int originals_restore(struct guard *guard, int run_fd, const struct note *pin,
		      const struct walk_entry *entry, struct error *err);
