/* The monitor's end of the control socket, for `stop`, `exec`, `grant` and `revoke`. */
#pragma once

#include "monitor/watchers.h"

#define CONTROL_MAX_CLIENTS 8 /* connected, and not yet answered */

struct control {
	struct lifetime *lifetime;
	struct grants *grants;
	struct watchers *watchers;
	const struct run_folder *run;

	int listener_fd;
	int64_t rest_until_ms; /* after accept() has failed, the listener is left alone */
	int client_fds[CONTROL_MAX_CLIENTS];
	size_t client_count;
};

int control_listen(struct control *control, struct error *err);
loop_prepare control_watch;
void control_close(struct control *control);
