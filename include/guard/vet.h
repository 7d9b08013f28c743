/* Which of git's own files a box may leave in a repository that it has made. */
#pragma once

#include "guard/walk.h"

/*
 * For an entry that is protected and new. If it may stay, whatever it points to is put under
 * guard, and it has to be looked at again whenever it changes.
 */
bool vet_git_file(struct guard *guard, const struct walk_entry *entry);

/* For a new link in a git directory. */
bool vet_git_link(const struct walk_entry *entry);
