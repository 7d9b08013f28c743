/* Lets a run go on from another's held changes. */
#pragma once

#include "changes/trees.h"

/* In the later run's folder: the id of the earlier. */
#define RUN_RESUMES "resumes"

struct resumption {
	const char *run_id;
	int packs_fd;
	struct changes held; /* without what was set aside */
};

/* Fails, before anything is copied, if they lie outside the held trees or the user has changed
 * them. */
int resume_check(const struct resumption *resumption, const struct trees *trees, struct error *err);

/* Puts them into the prepared trees. The real files are still what the run will be compared with.
 */
int resume_into(const struct resumption *resumption, const struct trees *trees, int run_fd,
		struct error *err);
