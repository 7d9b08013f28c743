/* The life of one run, from a plan to an outcome. */
#pragma once

#include "changes/resume.h"
#include "confine/confine.h"
#include "plan/plan.h"
#include "store/store.h"
#include "supervisor/outcome.h"

struct run_request {
	struct plan *plan;
	const struct store *store;
	const char *run_id;
	struct box_filters filters;
	const struct resumption *resumption; /* may be NULL */
	struct table *used_hosts; /* may be NULL; gets each host that was reached, with its rule */
	bool quiet, verbose, fail_on_denied;
};

/* Says on stderr whatever there is to say. */
struct outcome run_box(struct arena *arena, const struct run_request *request);
