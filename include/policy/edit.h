/* Changes one list in a policy's text, and leaves all else as its author wrote it. */
#pragma once

#include "base/io.h"
#include "policy/keys.h"

struct list_entry {
	const struct key *key; /* a list within a section */
	const char *text;
	bool is_optional; /* a path that may be missing */
};

/*
 * Adds an entry at the end of its list, or removes it in each of its spellings. Returns 1 if `text`
 * has changed, 0 if it was so already, or -1.
 */
int edit_list(struct arena *arena, const struct policy_context *context, const struct origin *file,
	      const struct list_entry *entry, bool adds, struct bytes *text, struct error *err);
