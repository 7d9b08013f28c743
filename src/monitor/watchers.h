/* The panels that are open on this box, and the state that they are told (monitor/box_state.h). */
#pragma once

#include "monitor/grants.h"

#define WATCHERS_MAX 32

struct watchers {
	const struct grants *grants; /* leads to all that a panel shows */
	const char *box_name;	     /* or NULL */
	int64_t started_ms;

	int fds[WATCHERS_MAX];
	size_t count;
};

/* Takes the client over. There must be room for it. */
void watchers_add(struct watchers *watchers, int client_fd);

loop_prepare watchers_watch;
void watchers_close(struct watchers *watchers);

/* box_state.c: returns a file for WATCH_STATE, or -1. */
int box_state_write(const struct watchers *watchers);
