/* Takes a process from the user's rights to those of one job on a run's files. */
#include "files/changes/confined.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "files/git/starter.h"

/* In a user namespace these hold only for files whose owner and group it maps: our own. */
#define FILE_CAPABILITIES                                                                          \
	(1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH | 1U << CAP_FOWNER | \
	 1U << CAP_FSETID)

static void add_folder(struct arena *arena, struct files_job *job, const char *path, bool can_write)
{
	*ARRAY_ADD(arena, &job->folders) = (struct worker_folder){ .path = path,
								   .is_writable = can_write };
}

struct files_job files_job_in(struct arena *arena, const struct store *store, int dir_fd,
			      files_work *run, void *context)
{
	struct files_job job = { run, context, .dir_fds = { store->fd, dir_fd } };

	add_folder(arena, &job, store->path, true);
	return job;
}

/* A path in a git directory is judged by git's rules, so the job has to see that directory. */
void files_job_grant(struct arena *arena, struct files_job *job, const char *path, bool can_write)
{
	add_folder(arena, job, path, can_write);
	while ((path = path_parent(arena, path))[1])
		if (faccessat(AT_FDCWD, path_join(arena, path, "HEAD"), F_OK,
			      AT_SYMLINK_NOFOLLOW) == 0)
			add_folder(arena, job, path, false);
}

void files_job_see_host(struct arena *arena, struct files_job *job, bool can_write)
{
	add_folder(arena, job, "/", can_write);
}

static bool enter_mount_namespace(bool needs_userns)
{
	return (!needs_userns || process_enter_user_namespace(0) == 0) &&
	       unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static int reopen(int fd, const char *path)
{
	AUTO_CLOSE int new_fd = io_open_exact(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);

	return new_fd < 0 ? -1 : dup3(new_fd, fd, O_CLOEXEC);
}

static int enter_root(enum role role, const struct files_job *job, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	char paths[COUNT_OF(job->dir_fds)][PATH_MAX] = { "" };
	struct worker_folders present = { 0 };

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (job->dir_fds[i] > 0 &&
		    readlink(FD_PATH(job->dir_fds[i]), paths[i], PATH_MAX - 1) < 0)
			return fail_errno(err, "find the run's folders");
	ARRAY_EACH(folder, &job->folders) {
		AUTO_CLOSE int fd = io_open_exact(AT_FDCWD, folder->path, O_PATH | O_NOFOLLOW);

		if (fd >= 0 || !io_has_no_way())
			ARRAY_APPEND(&arena, &present, folder);
	}
	if (worker_confine(role, &present, err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (*paths[i] && reopen(job->dir_fds[i], paths[i]) < 0)
			return fail_errno(err, "open %s", paths[i]);
	return 0;
}

static int keep_file_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct held[2];

	if (syscall(SYS_capget, &header, held) < 0)
		return -1;

	uint32_t kept = held[0].effective & FILE_CAPABILITIES;

	return (int)syscall(SYS_capset, &header,
			    (struct __user_cap_data_struct[2]){ { kept, kept, 0 } });
}

int files_confine(enum role role, const struct files_job *job, struct error *err)
{
	bool needs_mounts = false;

	/* Without its mount, a job that is meant to write a copy would write the real files. */
	ARRAY_EACH(folder, &job->folders)
		needs_mounts |= folder->layer || folder->copy;
	if (job->asks_git && git_starter_begin(&job->folders, err) < 0)
		return -1;
	umask(0);

	bool has_mounts = enter_mount_namespace(geteuid() != 0) ||
			  (needs_mounts && enter_mount_namespace(true));

	if (!has_mounts && needs_mounts)
		return fail_errno(err, "make a mount namespace");
	if (has_mounts && enter_root(role, job, err) < 0)
		return -1;
	return keep_file_capabilities() < 0 ? fail_errno(err, "drop capabilities") :
					      worker_load_filter(role, err);
}

struct call {
	const struct files_job *job;
	void *shared_result;
};

static int work(int channel_fd, void *context, struct error *err)
{
	const struct call *call = context;
	const struct files_job *job = call->job;
	int result = files_confine(ROLE_FILES, job, err) < 0 ? -1 : job->run(job->context, err);

	(void)channel_fd;
	if (job->result)
		memcpy(call->shared_result, job->result, job->result_size);
	git_starter_end();
	return result;
}

int files_call(const struct files_job *job, struct error *err)
{
	if (git_starter_is_running())
		return job->run(job->context, err);

	struct call call = { job, job->result ? process_share_memory(job->result_size) : NULL };
	int result =
		worker_call(&(struct worker_job){ ROLE_FILES, work, &call,
						  WORKER_KEEPS(STDIN_FILENO, STDOUT_FILENO,
							       STDERR_FILENO, job->dir_fds[0],
							       job->dir_fds[1], job->source_fd) },
			    err);

	if (job->result) {
		memcpy(job->result, call.shared_result, job->result_size);
		munmap(call.shared_result, job->result_size);
	}
	return result;
}
