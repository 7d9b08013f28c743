/* Keeps a box away from what decides the next box: agentbox's folders, and the managed policy. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"

static bool caller_can_make(struct arena *arena, const char *path)
{
	while (die_on_resource_error(access(path, F_OK)) < 0 && !text_equal(path, "/"))
		path = path_parent(arena, path);
	return die_on_resource_error(access(path, W_OK)) == 0;
}

static void guard_folder(struct arena *arena, struct plan *plan, struct resolution *found,
			 enum access most, const char *reason)
{
	plan_pin_links(arena, plan, found, reason);
	/* A missing folder is made before launch. Otherwise the box could make it, and fill it. */
	if (found->error == ENOENT &&
	    plan_access(arena, plan, found->real)->access == ACCESS_WRITE &&
	    caller_can_make(arena, found->real)) {
		strings_add(arena, &plan->folders_to_make, found->real);
		found->mode = S_IFDIR;
	}
	if (found->mode)
		plan_restrict(arena, plan, found->real, found->mode, most, reason);
}

int plan_guard_own_folders(struct arena *arena, struct plan *plan, struct error *err)
{
	ARRAY_EACH(folder, &plan->caller->own_dirs) {
		struct resolution *found = resolve_path(arena, *folder);

		ARRAY_EACH(mount, &plan->mounts)
			if (mount->kind == MOUNT_GRANT && path_within(mount->source, found->real))
				return fail(err,
					    "%s is in agentbox's own folder %s, which no box may "
					    "see; remove it",
					    plan_mount_cause(arena, mount), *folder);
		guard_folder(arena, plan, found, ACCESS_NONE, "agentbox's own folder");
	}
	guard_folder(arena, plan, resolve_path(arena, MANAGED_DIR), ACCESS_READ,
		     "the administrator's policy");
	return 0;
}
