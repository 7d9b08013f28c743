/* What has been taken out of a project: aside/N/NAME with its run, and aside/N.path beside it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define RUN_ASIDE "aside"

struct aside {
	int run_fd;
	const char *run_path;
	unsigned int next;
};

/*
 * Moves `name`, which is at `path`, out of a folder that a box may be changing. If it cannot be
 * kept with the run, it is only renamed. Returns where it is now, "" if it has gone, or NULL.
 */
const char *aside_take(struct arena *arena, struct aside *aside, int dir_fd, const char *name,
		       const char *path, struct error *err);
