/* For `init`: the hosts that a project's lock files download from. */
#pragma once

#include "policy/url.h"

struct download {
	struct url url;	  /* only its scheme, host and port */
	const char *file; /* agentbox's own name for that kind of file, never the project's */
};

struct downloads {
	ARRAY_BODY(struct download);
};

enum { LOCK_FILES_MAX_HOSTS = 24 };

/* Adds the hosts in a file of this name, if it is a lock file. False if there are too many. */
bool lock_files_read(struct arena *arena, const char *name, const char *text,
		     struct downloads *found);

/* Reads those in the working directory, and in two levels of folders below it. */
void lock_files_search(struct arena *arena, struct downloads *found, struct strings *remarks);
