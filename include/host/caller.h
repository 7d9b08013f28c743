/* Who started agentbox, from where, and where their files are. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/arena.h"

#define MANAGED_DIR "/etc/agentbox"

struct caller {
	uid_t uid;
	gid_t gid;
	bool is_root; /* owns the system's files, under whatever number */
	const char *user;
	const char *full_name; /* or else `user` */
	const char *group;
	const char *shell;
	const char *home;
	const char *project;	      /* free of links */
	const char *project_spelling; /* $PWD, if that is the same folder */
	const char *preset_dir;
	const char *state_dir;
	/* Each place where agentbox keeps things for this caller, now or with other variables. */
	struct strings own_dirs;
};

int caller_identify(struct arena *arena, struct caller *out, struct error *err);
