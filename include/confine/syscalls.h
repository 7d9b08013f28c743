/* Which system calls each kind of process may make. Each list is names with spaces between. */
#pragma once

struct syscall_group {
	const char *purpose;
	const char *names;
};

/* Each ends with a NULL purpose. */
extern const struct syscall_group syscalls_for_box[];
extern const struct syscall_group syscalls_for_gateway[];
extern const struct syscall_group syscalls_for_relay[];
extern const struct syscall_group syscalls_for_signer[];
extern const struct syscall_group syscalls_for_terminal[];
extern const struct syscall_group syscalls_for_view[];
extern const struct syscall_group syscalls_for_files[];

/* The number of a call that some libseccomp does not know, on every architecture; or -1. */
int syscalls_recent_number(const char *name);

/* What `nesting` adds. */
extern const char syscalls_for_nesting[];

struct syscall_refusal {
	const char *names;
	int error;
	const char *reason;
};

/* Calls that answer with something other than ENOSYS. Ends with NULL names. */
extern const struct syscall_refusal syscalls_refused[];
