/* What a run needs in order to tell a box's own branches and pull requests from other people's. */
#pragma once

#include "files/git/checkout.h"

/* In CHECKOUT_FOLDER: a line for each thing that a box has made on a server. */
#define OWNERSHIP_FILE "made"
#define OWNERSHIP_MAX_BYTES (2 << 20) /* beyond this, a launch drops its older half */

/* The lines, from a host, a repository's loose reading, a ref and a commit; or a host and an id. */
#define OWNED_BRANCH "branch %s %s %s %s"
#define OWNED_ID "id %s %s"

/* Why `own_branches` refuses a branch. */
#define OWNERSHIP_ADVICE "; to allow it, name it in \"push\""
#define OWNERSHIP_DEFAULT "it is the default branch" OWNERSHIP_ADVICE
#define OWNERSHIP_FOREIGN                                                       \
	"it exists there, is not as a box left it, and you had not checked it " \
	"out" OWNERSHIP_ADVICE

struct ownership {
	struct checkout checkout;
	int read_fd, append_fd; /* of that file; -1 if no rule asks who owns something */
	struct {
		ARRAY_BODY(int);
	} span_fds; /* the monitor's */
};
