/* Adds one document, or one flag, to a policy. */
#pragma once

#include "policy/document.h"
#include "policy/keys.h"

/* Merges all but `extends`, which the loader has dealt with. */
int merge_document(struct arena *arena, struct policy *policy, const struct node *root,
		   struct error *err);

/* Merges `text` as one value of `key`; for a map, it is NAME=VALUE. */
int merge_text(struct arena *arena, struct policy *policy, const struct key *key, const char *text,
	       const struct origin *origin, struct error *err);
