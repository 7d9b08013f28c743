/* `--user`: root hands the whole command over to another account. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Runs agentbox again as that account, with `words`. Returns 0 only if we are it already. */
int account_become(struct arena *arena, const char *name, char **words, struct error *err);
