/* What is added to a plan at launch, once it is known which secrets there are. */
#pragma once

#include "host/certificates.h"
#include "plan/plan.h"

/* Gives the box the placeholder, and has git use it. */
void plan_add_secret(struct arena *arena, struct plan *plan, const struct secret *secret,
		     const char *placeholder);

/* Do the caller's variables name CAs beside the system's, as is usual in a company? */
bool plan_has_own_roots(struct arena *arena, const struct plan *plan);

/* The CAs that the caller trusts: the system's, and those that the variables name. */
struct certificates plan_read_roots(struct arena *arena, const struct plan *plan);

/* Makes the box's programs trust these CAs. Java needs a format of its own. */
void plan_add_trust(struct arena *arena, struct plan *plan, const struct certificates *trusted);
int plan_add_java_trust(struct arena *arena, struct plan *plan, const struct certificates *trusted,
			struct error *err);

/* Browsers read no bundle. They have the public CAs built in, and are given the run's alone. */
int plan_add_browser_trust(struct arena *arena, struct plan *plan, struct bytes ca,
			   struct error *err);
