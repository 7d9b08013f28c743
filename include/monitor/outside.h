/* Runs a program of the user's outside the box, such as a keychain or a browser. */
#pragma once

#include "plan/plan.h"
#include "store/store.h"
#include "worker/worker.h"

struct outside_command {
	struct strings words; /* with a NULL after the last; the first is "" if it is not found */
	struct strings variables; /* with a NULL too */
	int stdio_fds[3];	  /* -1, the default, is /dev/null */
	bool keeps_terminal;	  /* otherwise it gets a session of its own */
};

/* Fails if a box could have written the program, or a file that an argument names. */
int outside_prepare(struct arena *arena, const struct plan *plan, const struct strings *words,
		    struct outside_command *out, struct error *err);

int outside_start(struct outside_command *command, enum role role, struct worker *out,
		  struct error *err);

/* Starts a program that goes on alone. False if it is missing or not to be trusted. */
bool outside_launch(struct arena *arena, const struct plan *plan, const struct strings *words);

/* Records the plan's writable grants, so that no program in them is ever run outside a box. */
int outside_note_grants(const struct store *store, const struct plan *plan, struct error *err);
