/* The life of one run, from a plan to an outcome. */
#pragma once

#include "confine/confine.h"
#include "files/changes/resume.h"
#include "monitor/outcome.h"
#include "plan/plan.h"
#include "policy/terminal.h"
#include "store/store.h"
#include "terminal/panel_entry.h"

struct run_request {
	const struct plan *plan;
	struct policy *policy;	  /* the plan's */
	const char *name;	  /* may be NULL */
	int detach_fd;		  /* from detach_fork(), or -1 */
	size_t most_output_bytes; /* of each stream; 0 for all */
	const struct store *store;
	const char *run_id;
	struct box_filters filters;
	const struct resumption *resumption; /* may be NULL */
	struct table *used_hosts; /* may be NULL; gets each host that was reached, with its rule */
	struct panel_entry panel;
	bool quiet, verbose, fail_on_denied;
};

/* Runs the box to its end. Prints errors and the exit summary on stderr. */
struct outcome run_box(struct arena *arena, const struct run_request *request);

struct exec_request {
	const char *run_id;
	int channel_fd;		       /* into the box; it is taken over */
	const struct strings *command; /* with a NULL after the last */
	const struct strings *variables;
	struct setting timeout;
	struct terminal_terms terminal;
	struct panel_entry panel;
};

/* Like run_box(), for one more command in a running box. */
struct outcome exec_in_box(struct arena *arena, const struct exec_request *request);
