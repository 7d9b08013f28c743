/* Capabilities in a user namespace hold only for files whose owner and group it maps: our own. */
#include "changes/rights.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/process.h"

static int enter_user_namespace(void)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *uid = arena_printf(&arena, "%u %u 1", geteuid(), geteuid());
	const char *gid = arena_printf(&arena, "%u %u 1", getegid(), getegid());

	if (unshare(CLONE_NEWUSER) < 0 ||
	    io_write_setting(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
	    io_write_setting(AT_FDCWD, "/proc/self/uid_map", uid) < 0)
		return -1;
	return io_write_setting(AT_FDCWD, "/proc/self/gid_map", gid);
}

void rights_gain(void)
{
	/* Root has more as it is. */
	if (geteuid() != 0)
		(void)enter_user_namespace();
	umask(0);
}

int rights_run(int (*job)(void *context, struct error *err), void *context, struct error *err)
{
	struct error *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	must_have(shared == MAP_FAILED ? NULL : shared);
	error_set(shared, "the helper that keeps the run's changes was killed");

	pid_t pid = process_fork_helper();

	if (pid == 0) {
		rights_gain();
		_exit(job(context, shared) < 0);
	}

	int status = pid < 0 ? -1 : process_wait(pid);

	if (status < 0)
		error_set_errno(err, "run a helper");
	else if (status != 0)
		*err = *shared;
	munmap(shared, sizeof(*shared));
	return status == 0 ? 0 : -1;
}

/* Root in a container may not have the capability for it. */
int rights_take_mounts(struct error *err)
{
	if ((unshare(CLONE_NEWNS) < 0 &&
	     (enter_user_namespace() < 0 || unshare(CLONE_NEWNS) < 0)) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return fail_errno(err, "make a mount namespace");
	return 0;
}
