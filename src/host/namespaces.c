/* Why this machine refused a namespace, and what to change. */
#include "host/namespaces.h"

#include <sys/prctl.h>

#include "base/io.h"
#include "base/text.h"

static const struct {
	const char *file; /* under /proc/sys */
	const char *blocking;
	const char *advice;
} settings[] = {
	{ "user/max_user_namespaces", "0\n",
	  "user namespaces are turned off; as root, run: sysctl user.max_user_namespaces=15000" },
	{ "kernel/unprivileged_userns_clone", "0\n",
	  "user namespaces are for root only; as root, run: sysctl "
	  "kernel.unprivileged_userns_clone=1" },
	{ "kernel/apparmor_restrict_unprivileged_userns", "1\n",
	  "AppArmor restricts user namespaces; give agentbox a profile that allows \"userns\", or "
	  "as "
	  "root, run: sysctl kernel.apparmor_restrict_unprivileged_userns=0" },
};

static const char *advice_for(int cause)
{
	AUTO_ARENA struct arena arena = { 0 };

	/* A box without nesting has a limit of zero too, but that is not the one to change. */
	if (cause == EPERM && access("/run/agentbox/README", F_OK) == 0)
		return "this is a box already; give the outer one \"nesting\": true";
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		const char *path = arena_printf(&arena, "/proc/sys/%s", settings[i].file);
		struct bytes value;

		if (io_read_file(&arena, AT_FDCWD, path, 64, &value) == 0 &&
		    text_equal(value.data, settings[i].blocking))
			return settings[i].advice;
	}
	if (cause == ENOSPC)
		return "a limit on namespaces is reached; raise it under /proc/sys/user";
	if (cause == EAGAIN)
		return "the limit on processes is reached; raise `ulimit -u`";
	if (prctl(PR_GET_SECCOMP) > 0)
		return "a seccomp filter around agentbox refuses it; give the container a profile "
		       "that allows namespaces";
	return "agentbox needs Linux 5.15 or later with user namespaces, outside any chroot";
}

int namespaces_explain(int cause, struct error *err)
{
	error_append(err, "; %s", advice_for(cause));
	return -1;
}
