/* The exit sweep: once a box has ended, sets aside the protected names that it leaves. */
#pragma once

#include "guard/guard.h"
#include "store/audit.h"
#include "store/store.h"

/* Sweeps a run from its journal, which it then removes. Adds what there is to say to `news`. */
int sweep_run(struct arena *arena, const struct store *store, const char *run_id, int journal_fd,
	      struct strings *news, struct error *err);

/* Does that for each run whose agentbox was killed, and says so. */
void sweep_leftovers(const struct store *store);

/* Says the first few. */
void sweep_tell(const struct strings *news, const char *run_id);
