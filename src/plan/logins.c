/* Decides which of a policy's logins a box gets, and where their files are. */
#include "plan/logins.h"

#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"
#include "policy/logins.h"

const char *plan_login_file(struct arena *arena, const struct plan *plan, const struct rule *file)
{
	const char *target = plan_real_target(arena, plan, file->path);
	const struct plan_mount *mount = plan_mount_at(plan, target);

	ARRAY_EACH(link, &plan->links)
		if (path_within(target, link->location))
			return NULL;
	if (!mount || (mount->kind != MOUNT_HOME && mount->kind != MOUNT_SCRATCH) ||
	    !text_equal(mount->target, plan->home))
		return NULL;
	return path_below(target, plan->home);
}

const struct rule *plan_login_obstacle(struct arena *arena, const struct plan *plan,
				       const struct login *login)
{
	ARRAY_EACH(file, &login->files)
		if (login_entry_counts(&login->files, file) &&
		    strstr(file->value, "\"${access_token}\"") &&
		    !plan_login_file(arena, plan, file))
			return file;
	return NULL;
}
