/* Follows a path on the host as the kernel would, and remembers each link on the way. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

struct symlink {
	const char *location; /* has no link before its last component */
	const char *text;
};

struct symlinks {
	ARRAY_BODY(struct symlink);
};

struct resolution {
	const char *real; /* free of links; any part that could not be reached is appended */
	int error;	  /* 0 if it exists, else an errno */
	mode_t mode;
	struct symlinks links;
};

/* `path` is absolute. */
struct resolution *resolve_path(struct arena *arena, const char *path);
