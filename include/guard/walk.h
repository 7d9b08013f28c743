/* Walks what a box sees, as far as any rule could match. It follows no link, and opens no file. */
#pragma once

#include "guard/spot.h"
#include "guard/watches.h"

#include <sys/types.h>

/* Deeper folders are not searched, so they are guarded as a whole. */
#define WALK_MAX_DEPTH 200
#define WALK_MAX_PATH 3000

struct walk_entry {
	int dir_fd;
	const char *name, *path;
	mode_t type;
	const struct spot *spot, *folder;
	const char *obstacle; /* why this folder cannot be searched, on a second visit */
};

enum { WALK_FAIL = -1, WALK_GO_ON, WALK_SKIP };

struct walker {
	struct guard *guard;
	struct watches *watches; /* optional; each folder is watched before it is read */
	bool unlocks;		 /* opens the caller's own locked folders, for a moment */
	/* Sees all folders and links, and those files that a rule names or that are git's. */
	int (*visit)(const struct walk_entry *entry, void *context);
	void *context;
	struct error *err;
};

/* Visits these entries of a folder, and all below them. What is missing is passed over. */
int walk_names(const struct walker *walker, const char *folder, const struct strings *names);

/* The same for one path, which may be "/". */
int walk_path(const struct walker *walker, const char *path);

/* Is this where a list starts to cover things, or (`covers` being false) where it stops? */
bool walk_is_edge(const struct guard *guard, const struct walk_entry *entry, enum guard_list list,
		  bool covers);
