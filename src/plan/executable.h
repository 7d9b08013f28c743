/* What kind of program a file is, and which other files it needs in order to start. */
#pragma once

#include "base/arena.h"

enum executable_kind {
	EXECUTABLE_SCRIPT,	/* or anything else that a person may have typed a token into */
	EXECUTABLE_BINARY,	/* ELF: a program or a library */
	EXECUTABLE_ENTRY_POINT, /* the few lines that pip writes to call an installed module */
};

struct executable {
	enum executable_kind kind;
	const char *interpreter;  /* a script's, or a binary's loader; NULL if it has none */
	struct strings libraries; /* by name */
	const char *run_path;	  /* where it looks for those, as written; or NULL */
};

/* A file that cannot be read, or is damaged, needs nothing. */
struct executable executable_read(struct arena *arena, int fd);
