/* init's life once the box is built: start the command, pass signals on, reap, report. */
#pragma once

#include <linux/filter.h>
#include <sys/types.h>

#include "base/error.h"
#include "box/serial_calls.h"

struct reaper {
	int channel_fd;
	int terminal_fd; /* the pty's slave, or -1 */
	int listener_fd; /* seccomp's, or -1 */
	int lender_fd;	 /* the gateway asks for sockets on it; or -1 */
	int null_fd;
	char *const *command;
	char **environment;
	const struct sock_fprog *denials;
	pid_t command_pid;
	struct serial_calls serial;
};

/* Returns once the command and all else has ended, or the supervisor has gone. */
int reaper_run(struct reaper *reaper, struct error *err);
