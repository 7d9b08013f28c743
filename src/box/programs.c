/* Enforces `programs`, in init. Names are looked up inside the box, so an image's own count. */
#include "box/programs.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/steps.h"

/* From Landlock's second version. Without this right, no file can be moved to another folder. */
#define ACCESS_REFER (1ULL << 13)

/* The kernel executes a dynamic program's loader too. */
static const char *const loaders[] = { "/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux.so.2",
				       "/lib/ld-linux-aarch64.so.1", "/lib/ld-musl-x86_64.so.1",
				       "/lib/ld-musl-aarch64.so.1" };

static int allow(int ruleset_fd, const char *path, uint64_t access)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
	const struct landlock_path_beneath_attr rule = { access, fd };

	return fd < 0 ? -1 :
			(int)syscall(SYS_landlock_add_rule, ruleset_fd, LANDLOCK_RULE_PATH_BENEATH,
				     &rule, 0);
}

/* A name stands for each program of that name on PATH. */
static int allow_entry(struct arena *arena, const struct plan *plan, int ruleset_fd,
		       const struct rule *rule, struct error *err)
{
	bool found = rule->base &&
		     allow(ruleset_fd,
			   path_moved(arena, rule->base, plan->caller->project, plan->workdir),
			   LANDLOCK_ACCESS_FS_EXECUTE) == 0;

	TEXT_EACH(folder, arena, rule->base ? "" : plan_search_path(plan), ":") {
		const char *path = arena_printf(arena, "%s/%s", *folder, rule->text);

		found |=
			S_ISREG(resolve_path(arena, path_join(arena, plan->workdir, path))->mode) &&
			allow(ruleset_fd, path, LANDLOCK_ACCESS_FS_EXECUTE) == 0;
	}
	return found ? 0 :
		       fail_at(err, &rule->origin,
			       "the program \"%s\" is not in the box; grant it, or take it off the "
			       "list",
			       rule->text);
}

int programs_restrict(struct arena *arena, const struct plan *plan, struct error *err)
{
	const struct rules *rules = &plan->policy->programs;

	if (!rules->count)
		return 0;

	long version = syscall(SYS_landlock_create_ruleset, NULL, 0,
			       LANDLOCK_CREATE_RULESET_VERSION);
	const uint64_t handled = LANDLOCK_ACCESS_FS_EXECUTE | (version >= 2 ? ACCESS_REFER : 0);
	AUTO_CLOSE int fd = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	if (fd < 0)
		return fail_at(
			err, &rules->items[0].origin,
			"\"programs\" needs Landlock, which this kernel or container does not "
			"offer (%s); add landlock to the kernel's lsm= list, or remove the key",
			strerror(errno));
	ARRAY_EACH(rule, rules)
		if (rule_in_force(rules, rule) && allow_entry(arena, plan, fd, rule, err) < 0)
			return -1;
	for (size_t i = 0; i < COUNT_OF(loaders); i++)
		(void)allow(fd, loaders[i], LANDLOCK_ACCESS_FS_EXECUTE);
	if ((version >= 2 && allow(fd, "/", ACCESS_REFER) < 0) ||
	    syscall(SYS_landlock_restrict_self, fd, 0) < 0)
		return fail_errno(err, "restrict the programs that the box can run");
	return 0;
}
