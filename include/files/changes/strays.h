/*
 * Strays: files that a box has made beside the project, as with `git clone . ../copy`. They land in
 * the box's own home, where the user would not look, and a temporary home would take them with it.
 */
#pragma once

#include <time.h>

#include "store/store.h"

struct stray_search {
	const struct store *store;
	const char *run_id;
	const char *home;      /* where the box had its home */
	const char *home_name; /* NULL for a temporary one */
	int home_fd;	       /* the home without the mounts in it */
	const char *workdir;
	struct timespec start; /* what is older is from an earlier run */
	struct strings ours;   /* the mount points, links and files that agentbox put in the box */
};

/*
 * Adds a line for the exit summary if there are strays. Those of a temporary home are copied into a
 * lasting one, which is named for the run.
 */
void strays_keep(struct arena *arena, const struct stray_search *search, struct strings *news);
