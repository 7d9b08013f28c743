/* `programs`: what may be executed, through Landlock. */
#pragma once

#include "plan/plan.h"

/* In init, inside the box and with no_new_privs. Does nothing if the policy has no such list. */
int programs_restrict(struct arena *arena, const struct plan *plan, struct error *err);
