/* Builds the box's filesystem from the plan, and moves into it. */
#pragma once

#include "box/init.h"

/* Where mounts are staged: a folder that every kernel has, and that no grant can include. */
#define BOX_STAGE "/proc/driver"

/* The only writable ways to what the box sees read-only. One that is not needed is -1. */
struct root_handles {
	int private_mounts_fd;
	int readme_fd;
	int refusals_fd;  /* /run/agentbox/denied */
	int gitignore_fd; /* /run/agentbox/gitignore */
	int signing_fd;	  /* listens at /run/agentbox/ssh-agent; only with git.sign */
	int urls_fd;	  /* reads /run/agentbox/urls; only if the plan takes callers */
	int devices_fd;	  /* /run/agentbox/devices; only with devices */
	int root_fd;
	int home_fd; /* a temporary home, without the mounts in it */
};

/* /proc and /sys show the network namespace of whoever mounts them, so init joins it first. */
struct root_hook {
	int (*join_network)(void *context);
	void *context;
};

/* Waits for the view's filesystem, and attaches it: only then can a part of it be copied. */
int root_take_view(int channel_fd, int dir_fd, const char *path);

/* A detached copy of a grant's source, or of its folder in the view. Both return -1 with errno. */
int root_copy_grant(const struct plan_mount *mount, int view_fd);

int root_build(struct arena *arena, const struct box_request *request, const struct root_hook *hook,
	       struct root_handles *out, struct error *err);
