/*
 * Confines the code that reads what a box has left on disk. Such code gets a root with only the
 * folders that its job lists, and a filter under which it can start no program, make no socket and
 * signal no one. It keeps the capabilities that override a file's mode and owner, because a box
 * can lock its files with chmod, and root's `undo` restores owners.
 *
 * Where the kernel gives us no mount namespace, as for root in a container without CAP_SYS_ADMIN,
 * the root stays the host's and only the filter holds. A user namespace would give root mounts,
 * but take away its rights to other users' files.
 */
#pragma once

#include "store/store.h"
#include "worker/worker.h"

typedef int files_work(void *context, struct error *err);

struct files_job {
	/* For files_call(). `result` is plain data, which is copied back from the worker. */
	files_work *run;
	void *context;
	void *result;
	size_t result_size;

	struct worker_folders folders; /* one that is missing on the host is missing there too */
	bool asks_git;

	/*
	 * The descriptors of folders that the job uses; 0 or -1 for none. Each is opened again
	 * inside the new root, since ".." would lead from the old one to the host's files.
	 */
	int dir_fds[2];
	int source_fd; /* a folder that is kept as it is, since it lies on no mount of the host's */
};

/* A job that can write the state directory. It uses `store->fd` and `dir_fd`, which may be -1. */
struct files_job files_job_in(struct arena *arena, const struct store *store, int dir_fd,
			      files_work *run, void *context);

/* Adds a grant. Any git directory around the grant is added too, read-only. */
void files_job_grant(struct arena *arena, struct files_job *job, const char *path, bool can_write);

/* Adds all of the host but /proc and its devices. Git's settings can lie anywhere. */
void files_job_see_host(struct arena *arena, struct files_job *job, bool can_write);

/* Runs the job in a worker of ROLE_FILES, and waits. A confined process runs it by itself. */
int files_call(const struct files_job *job, struct error *err);

/* Confines the calling process for good, and clears its umask. Call git_starter_end() last. */
int files_confine(enum role role, const struct files_job *job, struct error *err);
