/* Device nodes on the host: which may be granted, whose they are, and who has one open. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/arena.h"

/* What the node is, if that is something that no box may have: "memory", "a disk". Else NULL. */
const char *node_danger(struct arena *arena, const struct stat *status);

bool node_is_terminal(struct arena *arena, const struct stat *status);
bool node_is_pty(const struct stat *status);

/* Fails, naming its group and the fix, unless the caller can read and write the node. */
int node_check_access(const char *path, const struct stat *status, struct error *err);

/* Who has it, in words; NULL if no one can be seen to. Only the caller's programs can be seen. */
const char *node_locker(struct arena *arena, const struct stat *status);
const char *node_opener(struct arena *arena, const struct stat *status);
