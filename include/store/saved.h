/*
 * What the user has decided for one project. It lies among their own presets, which no box sees:
 *
 *   project-KEY.json      the saved grants: a policy, which the user may edit
 *   projects/KEY/path     the project's whole path, since a box could name a folder to get a KEY
 *   projects/KEY/trusted  the policy files, as `agentbox trust` saw them
 */
#pragma once

#include "policy/edit.h"

#define SAVED_TRUST "trusted"

struct saved_entries {
	ARRAY_BODY(struct list_entry);
};

/* The paths of the saved grants and of the trusted files. Each is NULL if there is none. */
struct saved_files {
	const char *grants, *trust;
};

struct saved_files saved_find(struct arena *arena, const struct policy_context *context);

/* Opens projects/KEY, which is made if need be, and locks it against others who save. */
int saved_lock(const struct policy_context *context, struct error *err);

/*
 * Adds all these entries to the saved grants, or removes them; or else changes nothing. Returns 1
 * for a change and 0 for none, with a remark in `answer`; or -1.
 */
int saved_change(const struct policy_context *context, const struct saved_entries *entries,
		 bool adds, struct error *answer);
