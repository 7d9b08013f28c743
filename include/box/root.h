/* Builds the box's filesystem from the plan, and moves into it. */
#pragma once

#include "box/init.h"

/* The only writable ways to what the box sees read-only. The last two are only for devices. */
struct root_handles {
	int backstage_fd;
	int refusals_fd;  /* /run/agentbox/denied */
	int gitignore_fd; /* /run/agentbox/gitignore */
	int signing_fd;	  /* listens at /run/agentbox/ssh-agent; only with git.sign */
	int urls_fd;	  /* reads /run/agentbox/urls; only if the plan takes callers */
	int devices_fd;	  /* /run/agentbox/devices */
	int root_fd;
};

/* /proc and /sys show the network namespace of whoever mounts them, so they come last. */
struct root_hook {
	int (*join_network)(void *context);
	void *context;
};

int root_build(struct arena *arena, const struct box_request *request, const struct root_hook *hook,
	       struct root_handles *out, struct error *err);
