/*
 * Finds the branch that the user has checked out. A box can change HEAD too, so each run records
 * the span of time in which it could write to each folder. A HEAD that was last changed within such
 * a span counts only if it names the branch that the user was last known to have chosen there.
 */
#pragma once

#include "files/git/layout.h"
#include "store/store.h"

/* In the state directory. */
#define CHECKOUT_FOLDER "owned"

struct remote {
	const char *name, *url;
};

struct checkout {
	struct git_layout layout; /* all NULL outside a repository */
	const char *ref;	  /* NULL if HEAD is detached, or may be a box's choice */
	struct {
		ARRAY_BODY(struct remote);
	} remotes;
};

/* `folder_fd` is CHECKOUT_FOLDER, or -1 if there is none. The remotes are left empty. */
struct checkout checkout_find(struct arena *arena, int folder_fd, const char *project);

void checkout_read_remotes(struct arena *arena, const char *home, struct checkout *checkout);

/* The project's remote that has this repository's path, given in lower case; or NULL. */
const struct remote *checkout_remote(const struct checkout *checkout, const char *repo);

/* Is this the user's branch, in a repository of the project's? */
bool checkout_is_of(const struct checkout *checkout, const char *repo, const char *ref);

/* Call before a box can write below `path`. Returns a descriptor for the next call, or -1. */
int checkout_begin_span(int folder_fd, const char *path);
void checkout_end_span(int *span_fd);
