/* The `read` and `write` rules, each looked up on the host. */
#pragma once

#include "plan/plan.h"

struct entry {
	const struct rule *rule;
	enum access access; /* of the list that it is in */
	struct resolution found;
};

struct entries {
	ARRAY_BODY(struct entry);
};

/*
 * In the policy's order, with wildcards expanded. Grants that a later "!" takes out whole, and
 * optional ones that are missing, are left out; the "!" entries themselves are kept.
 */
int entries_find(struct arena *arena, const struct plan *plan, struct entries *out,
		 struct error *err);

/* Does a later "!" in the entry's own list take this path out of it? */
bool entry_is_cut(const struct entries *entries, const struct entry *entry, const char *path);

/* The entry that decides a path: the most specific that covers it, then the latest. */
const struct entry *entries_decide(const struct entries *entries, const char *path);
