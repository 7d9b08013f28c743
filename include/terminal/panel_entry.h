/* The way to the panel from the terminal's code, which lies in an earlier layer. */
#pragma once

#include "base/error.h"

struct panel_terminal {
	int fd;	     /* for writing: raw, and with a screen that is the panel's alone */
	int keys_fd; /* for reading; its end closes the panel */
};

struct panel_entry {
	/* For a process of its own. Returns when the user closes the panel, or the box ends. */
	int (*run)(const struct panel_entry *entry, const struct panel_terminal *terminal,
		   struct error *err);
	void *context;
	const char *run_id;
};
