/* The monitor's part in telling what is a box's own: it opens the records, and reads HEAD. */
#pragma once

#include "net/ownership.h"
#include "plan/plan.h"

/* Sets `*out` even when it fails. Call it before the box starts. */
int ownership_open(struct arena *arena, const struct store *store, const struct plan *plan,
		   struct ownership **out, struct error *err);

/* Call once the run can change no more files. Skips NULL. */
void ownership_close(struct ownership *ownership);
