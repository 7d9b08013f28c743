/* The exit sweep: once a box has ended, sets aside the protected names that it leaves. */
#pragma once

#include "base/error.h"
#include "guard/guard.h"
#include "store/runs.h"

/* Sweeps the `write` grants; or, with `held_root`, the held tree that is mounted there. */
int sweep_tree(struct guard *guard, const struct run_folder *run, int journal_fd,
	       const char *held_root, struct error *err);
