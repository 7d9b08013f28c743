/* For `init`: which toolchains a project uses, and where their package managers fetch from. */
#pragma once

#include "cli/lock_files.h"
#include "plan/plan.h"

struct registry {
	struct url url; /* without its user and its query */
	const char *text;
	const char *manager;
	const char *variable; /* that tells the box's own copy of it; or */
	const char *npm_key;  /* the same, for its ~/.npmrc; both may be NULL */
	const char *separator;
};

struct toolchains {
	struct strings presets;
	struct {
		ARRAY_BODY(struct registry);
	} registries;
	struct downloads downloads;
	struct strings remarks;
};

struct toolchains toolchains_find(struct arena *arena, const struct plan *plan);
