/* Starts PID 1 of a new box. */
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "confine/confine.h"
#include "plan/plan.h"

/* In place of a descriptor in box_request.stdio_fds. */
enum { STDIO_NULL = -1, STDIO_TERMINAL = -2 };

struct box_request {
	const struct plan *plan;
	struct box_filters filters;
	/* For each of the plan's mounts, a tree to attach in place of its source, or -1. */
	const int *tree_fds;
	int stdio_fds[3];
	struct termios terminal_modes;
	struct winsize terminal_size;
	bool verbose;
};

/* Returns init's pid. It talks on `channel_fd`, and ends the box once the other end closes. */
pid_t box_start(const struct box_request *request, int channel_fd, struct error *err);
