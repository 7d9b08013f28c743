/* Turns a grant into the entries that give it to a project's later runs. */
#pragma once

#include "monitor/control.h"
#include "plan/plan.h"
#include "store/saved.h"

#define GRANT_PLANTED \
	"%s leads to %s, by a link that a box could have made; if you mean that, name it"

/* The option of `grant` for each kind, without its dashes. */
extern const char *const grant_kind_names[GRANT_KINDS];

/* Which of `hide` and `protect` keep this access from a path, as bits by enum guard_list. */
unsigned int guard_lists_against(const struct guard *guard, const char *real, enum access access);

/*
 * For a path, `lifted` has the lists that the grant takes it off, or 0 for a plain grant. To
 * remove what was saved, give `gives` as false; `plan` may then be NULL.
 */
int save_entries(struct arena *arena, const struct plan *plan,
		 const struct control_request *request, bool gives, unsigned int lifted,
		 struct saved_entries *out, struct error *err);
