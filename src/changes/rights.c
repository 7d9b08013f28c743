/* Capabilities in a user namespace hold only for files whose owner and group it maps: our own. */
#include "changes/rights.h"

#include <sched.h>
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

struct rightful_job {
	int (*job)(void *context, struct error *err);
	void *context;
};

static int run_with_rights(void *context, struct error *err)
{
	const struct rightful_job *rightful = context;

	rights_gain();
	return rightful->job(rightful->context, err);
}

int rights_run(int (*job)(void *context, struct error *err), void *context, struct error *err)
{
	return process_call(run_with_rights, &(struct rightful_job){ job, context }, err);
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
