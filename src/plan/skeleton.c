/* What every box has of its own. A grant for the same path takes the place of a scratch folder. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"
#include "store/homes.h"

static const struct {
	const char *target;
	enum mount_kind kind;
	enum access access;
	mode_t mode;
} own_mounts[] = {
	{ "/proc", MOUNT_PROC, ACCESS_WRITE, S_IFDIR },
	{ "/sys", MOUNT_SYS, ACCESS_READ, S_IFDIR },
	{ "/tmp", MOUNT_SCRATCH, ACCESS_WRITE, S_IFDIR | 01777 },
	{ "/var/tmp", MOUNT_SCRATCH, ACCESS_WRITE, S_IFDIR | 01777 },
	{ "/run", MOUNT_SCRATCH, ACCESS_WRITE, S_IFDIR | 0755 },
	{ "/dev/shm", MOUNT_SCRATCH, ACCESS_WRITE, S_IFDIR | 01777 },
	{ "/dev/pts", MOUNT_PTYS, ACCESS_WRITE, S_IFDIR },
	{ "/dev/null", MOUNT_DEVICE, ACCESS_WRITE, S_IFCHR },
	{ "/dev/zero", MOUNT_DEVICE, ACCESS_WRITE, S_IFCHR },
	{ "/dev/full", MOUNT_DEVICE, ACCESS_WRITE, S_IFCHR },
	{ "/dev/random", MOUNT_DEVICE, ACCESS_WRITE, S_IFCHR },
	{ "/dev/urandom", MOUNT_DEVICE, ACCESS_WRITE, S_IFCHR },
	{ "/dev/tty", MOUNT_DEVICE, ACCESS_WRITE, S_IFCHR },
};

static const struct symlink own_links[] = {
	{ "/dev/ptmx", "pts/ptmx" },	      { "/dev/fd", "/proc/self/fd" },
	{ "/dev/stdin", "/proc/self/fd/0" },  { "/dev/stdout", "/proc/self/fd/1" },
	{ "/dev/stderr", "/proc/self/fd/2" }, { "/var/run", "../run" },
};

bool plan_is_reserved(const char *path)
{
	static const char *const reserved[] = { "/proc", "/sys", "/dev", BOX_NOTES_DIR };

	if (path_within(path, "/dev/shm"))
		return false;
	for (size_t i = 0; i < COUNT_OF(reserved); i++)
		if (path_within(path, reserved[i]))
			return true;
	return text_equal(path, "/run");
}

static int add_home(struct arena *arena, struct plan *plan, struct error *err)
{
	const struct caller *caller = plan->caller;
	const char *choice = plan->policy->home.text;
	struct resolution *found = resolve_path(arena, caller->home);
	struct plan_mount *mount = plan_new_mount(arena, MOUNT_SCRATCH, found->real, S_IFDIR | 0700,
						  "the box's own temporary home");

	if (text_equal(found->real, "/") || plan_is_reserved(found->real))
		return fail(err, "a box cannot have its home at %s; set HOME to another folder",
			    found->real);
	plan->home = found->real;
	if (!text_equal(choice, "temporary")) {
		plan->home_name = text_equal(choice, "project") ?
					  store_project_key(arena, caller->project) :
					  choice;
		mount->kind = MOUNT_HOME;
		mount->source = home_path(arena, resolve_path(arena, caller->state_dir)->real,
					  plan->home_name);
		mount->reason = arena_printf(arena, "the box's own lasting home %s",
					     plan->home_name);
	}
	plan_put_links(arena, plan, &found->links);
	plan_put_mount(arena, plan, mount);
	return 0;
}

int plan_add_skeleton(struct arena *arena, struct plan *plan, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(own_mounts); i++) {
		const char *target = own_mounts[i].target;

		struct plan_mount *made =
			plan_new_mount(arena, own_mounts[i].kind, target, own_mounts[i].mode,
				       arena_printf(arena, "the box's own %s", target));

		made->source = target;
		made->access = own_mounts[i].access;
		plan_put_mount(arena, plan, made);
	}
	for (size_t i = 0; i < COUNT_OF(own_links); i++)
		*ARRAY_ADD(arena, &plan->links) = own_links[i];
	return add_home(arena, plan, err);
}
