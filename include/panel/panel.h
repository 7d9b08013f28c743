/*
 * The panel: a screen that shows a running box, and from which the user steers it. It is a client
 * of the box's control socket. It has the user's rights, and so reads nothing that a box wrote: it
 * gets names from the monitor, and leaves journals and files to confined processes.
 */
#pragma once

#include "host/caller.h"
#include "store/store.h"
#include "terminal/panel_entry.h"

struct panel_request {
	const struct caller *caller;
	const struct store *store;
	const char *run_id;
	struct panel_terminal terminal;
	bool covers_program; /* then one answer closes it, so that the user is back at work */

	/* In a child: runs one of agentbox's commands in `project`, and returns its exit status. */
	int (*run_command)(void *context, const char *project, char **words);
	void *context;
};

/* Returns 0 when the user has closed the panel, 1 if the box has ended, or -1. */
int panel_run(const struct panel_request *request, struct error *err);

/* Prints the panel's rows once, as plain text. */
int panel_print(const struct panel_request *request, struct error *err);

/* Can the terminal do no more than print lines? */
bool panel_is_plain(void);
