/* Walks a tree that a box may have written: no link is followed, and depth costs no descriptors. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct tree_entry {
	int dir_fd;
	const char *name;
	const char *path; /* from the top of the walk; valid during the call */
	struct stat status;
};

enum { TREE_FAIL = -1, TREE_GO_ON, TREE_SKIP };

struct tree_visitor {
	/* Sees each entry, the top one too. TREE_SKIP keeps the walk out of a folder. */
	int (*visit)(const struct tree_entry *entry, void *context);
	/* Optional. Sees a folder again after its contents, with `status` not filled in. */
	int (*leave)(const struct tree_entry *entry, void *context);
	void *context;
};

/* Passes over what vanishes meanwhile. Returns 0, or -1 with errno. */
int tree_walk(int dir_fd, const char *name, const struct tree_visitor *visitor);

/* The same, for a visitor that needs no `leave`. */
int tree_visit(int dir_fd, const char *name,
	       int (*visit)(const struct tree_entry *entry, void *context), void *context);

/* Is anything but a folder in the tree? True also if the walk fails. */
bool tree_has_file(int dir_fd, const char *name);

/* Deletes a tree, whatever its modes. */
int tree_remove(int dir_fd, const char *name);
