/* The terminal worker's job. */
#pragma once

#include "terminal/display.h"
#include "terminal/modes.h"

struct display_shared {
	struct display_facts facts;
	struct modes modes; /* the worker's, for the monitor to reset if that is killed */
};

struct display_job {
	int from_fd, terminal_fd;
	struct display_shared *shared;
	enum clipboard_access clipboard;
	bool has_keyboard;
	bool is_8bit; /* the terminal does not use UTF-8 */
	bool is_dumb;
	bool is_piped; /* `terminal_fd` is a pipe */
};

int display_work(int channel_fd, void *context, struct error *err);
