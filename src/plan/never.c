/* Refuses a plan that allows what `never.read`, `never.write` or `never.delete` lists. */
#include "base/cleanup.h"
#include "base/path.h"
#include "base/pattern.h"
#include "plan/access.h"
#include "plan/steps.h"

struct ban {
	const char *verb;
	enum access access;
	bool spares_held; /* a deletion that waits for `apply` is no breach */
	const char *advice;
};

static bool breaks(const struct plan_mount *mount, const struct ban *ban)
{
	return mount->access >= ban->access &&
	       !(ban->spares_held && mount->keeping && mount->keeping != KEEP_COPY);
}

/*
 * Links on the way to the listed path are followed. Links inside a listed folder are not. Names
 * that do not exist yet count: the rule has to hold for the whole run.
 */
static const struct plan_mount *breaking_mount(struct arena *arena, const struct plan *plan,
					       const char *path, const char *pattern,
					       const struct ban *ban)
{
	struct resolution *found = resolve_path(arena, path);

	/* Replacing a link writes the name as surely as changing the file behind it. */
	ARRAY_EACH(link, &found->links) {
		const struct access_at *seen = plan_access(arena, plan, link->location);

		if (ban->access == ACCESS_WRITE && seen->access && breaks(seen->mount, ban))
			return seen->mount;
	}
	const struct access_at *seen = plan_access(arena, plan, found->real);

	if (seen->access && breaks(seen->mount, ban))
		return seen->mount;
	ARRAY_EACH(mount, &plan->mounts) {
		const char *rest = mount->kind == MOUNT_GRANT ?
					   path_below(mount->source, found->real) :
					   NULL;

		if (rest && breaks(mount, ban) && (!pattern || pattern_overlaps(pattern, rest)))
			return mount;
	}
	return NULL;
}

static int check_list(struct arena *arena, const struct plan *plan, const struct rules *rules,
		      const struct ban *ban, struct error *err)
{
	ARRAY_EACH(rule, rules) {
		const struct plan_mount *mount = breaking_mount(arena, plan, rule->path, NULL, ban);

		if (!mount && rule->pattern)
			mount = breaking_mount(arena, plan, rule->base, rule->pattern, ban);
		if (mount)
			return fail(err, "%s lets the box %s what never.%s %s forbids; %s",
				    plan_mount_cause(arena, mount), ban->verb, ban->verb,
				    rule_describe(arena, rule), ban->advice);
	}
	return 0;
}

int plan_check_never(struct arena *arena, const struct plan *plan, struct error *err)
{
	static const char grant_less[] = "grant less, or take that path out with a \"!\" entry";
	static const struct ban bans[] = {
		{ "read", ACCESS_READ, false, grant_less },
		{ "write", ACCESS_WRITE, false, grant_less },
		{ "delete", ACCESS_WRITE, true,
		  "put that path under \"append\", \"review\" or \"read\"" }
	};
	const struct policy *policy = plan->policy;
	const struct rules *lists[] = { &policy->never_read, &policy->never_write,
					&policy->never_delete };

	for (size_t i = 0; i < COUNT_OF(bans); i++)
		if (check_list(arena, plan, lists[i], &bans[i], err) < 0)
			return -1;
	return 0;
}
