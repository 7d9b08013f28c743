/* Which files a run has hidden. Adding one to git's index must not show it to the next. */
#pragma once

#include "base/error.h"
#include "store/store.h"

bool hidden_before(const char *store_path, const char *path);

/* Returns 1 if it is news, 0, or -1. */
int hidden_remember(const struct store *store, const char *path, struct error *err);
