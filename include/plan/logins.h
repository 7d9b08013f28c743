/* Which of a policy's logins a box gets, and where their files are. */
#pragma once

#include "plan/plan.h"

/* The path of an entry of `files`, relative to the home; NULL if the user's own is there. */
const char *plan_login_file(struct arena *arena, const struct plan *plan, const struct rule *file);

/*
 * The entry of `files` for which the login is off, or NULL. A box that is granted the user's own
 * file of tokens is meant to use those.
 */
const struct rule *plan_login_obstacle(struct arena *arena, const struct plan *plan,
				       const struct login *login);
