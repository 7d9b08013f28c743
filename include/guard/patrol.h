/* Deals with what has appeared since launch: for the watcher at once, and for the exit sweep. */
#pragma once

#include "guard/repos.h"
#include "store/aside.h"
#include "store/audit.h"

/* Something that the running box has to be kept from. */
struct duty {
	const char *path;
	mode_t type;
	enum guard_list list;
	const struct guard_rule *rule; /* NULL for a link or a ".git" file */
};

struct duties {
	ARRAY_BODY(struct duty);
};

struct patrol {
	struct repos repos;    /* without watches, this is the sweep */
	const char *held_root; /* the held tree that is mounted in place of the real one, if any */
	struct aside aside;
	struct audit *audit;
	struct arena *arena; /* for the duties */
	struct duties duties;
	bool may_have_departures;
	struct table missing_since; /* of moments, for pinned paths */
	struct error *err;
	bool failed; /* to set something aside; the sweep goes on with the rest */
};

struct walker patrol_walker(struct patrol *patrol);

/* Writes a `protect` event. `kept_at` is only for what was set aside. */
void patrol_log(struct patrol *patrol, const char *action, const char *path, const char *cause,
		const char *kept_at);

/* Adds a line to the exit summary. */
void patrol_tell(struct patrol *patrol, const char *format, ...) PRINTF_LIKE(2, 3);
