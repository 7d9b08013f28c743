/* The messages that init, an exec session and the net_setup worker exchange with the monitor. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "worker/worker.h"

enum box_message {
	/* From init or net_setup, at any time. */
	BOX_FAILED = WORKER_FAILED, /* struct error */

	/* From init, during set-up, each with a descriptor. net_setup is sent the first two. */
	BOX_USER_NAMESPACE,
	BOX_NETWORK_NAMESPACE,
	BOX_MOUNT_NAMESPACE,
	BOX_PRIVATE_MOUNTS,
	BOX_WRITABLE_ROOT,
	BOX_HOME, /* only if the policy has logins or imports */
	BOX_README_FILE,
	BOX_REFUSALS_FILE,
	BOX_GITIGNORE_FILE,
	BOX_TEMPORARY_HOME,   /* only if the home is one */
	BOX_SIGNING_LISTENER, /* only with git.sign */
	BOX_TERMINAL,
	BOX_DEVICES_FILE, /* only if the policy names a device */
	BOX_URLS,	  /* this and the next only if the plan takes callers */
	BOX_SOCKET_LENDER,

	/* From init or net_setup, with a descriptor for the gateway. */
	BOX_DNS_SOCKET,
	BOX_DNS_LISTENER,
	BOX_LISTENER,
	BOX_SYN_PROBE_SOCKET,
	BOX_LOCALHOST_LISTENER,
	BOX_GATEWAY_NAMESPACE,
	/* From either: the end of set-up. */
	BOX_READY,
	/* From init, once the command runs. */
	BOX_NOT_STARTED, /* struct box_not_started */
	BOX_RUNNING, /* only if it was asked for: the command has been executed, or never will be */
	BOX_USAGE,   /* struct rusage, from an exec session, before the command's end */
	BOX_STOPPED, /* int32_t: the signal */
	BOX_EXITED,  /* int32_t: the wait status; every other process has gone too */
	/* To init. */
	BOX_START,
	BOX_SIGNAL,	 /* struct box_signal */
	BOX_SERIAL_PORT, /* struct box_serial_port, with a channel to its relay */
	BOX_EXEC,	 /* with a channel to `agentbox exec` */

	/* From `agentbox exec` to the exec session, which then talks as init does. */
	BOX_EXEC_COMMAND, /* struct box_exec, with a file of NUL-ended words and variables */
	BOX_EXEC_STREAM,  /* with each of its descriptors in turn */
};

/* In place of a descriptor. */
enum { STDIO_NULL = -1, STDIO_TERMINAL = -2 };

struct box_stdio {
	int fds[3];
	struct termios modes;
	struct winsize size;
};

#define EXEC_MAX_BYTES (8 << 20)

struct box_exec {
	struct box_stdio stdio;
	uint64_t word_count;
};

struct box_not_started {
	int32_t error;
	int32_t exit_code;
};

/* Which pty stands for the port. */
struct box_serial_port {
	uint64_t device, inode;
};

enum signal_scope { TO_COMMAND, TO_FOREGROUND, TO_EVERYONE };

struct box_signal {
	int32_t number;
	int32_t scope;
};
