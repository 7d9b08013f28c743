/*
 * Listings: git's index and packed-refs, whose entries git obeys without checking them. A box's
 * version of one becomes real only if it passes here.
 */
#pragma once

#include "base/io.h"

/* Does every path of this index stay inside the work tree, and out of ".git"? */
bool git_index_is_harmless(struct bytes index, bool is_sha256);

/* Is the range of `fd` harmless as the file `name` of the real git directory at `git_dir`? */
bool git_listing_is_harmless(const char *git_dir, const char *name, int fd, off_t offset,
			     off_t size);
