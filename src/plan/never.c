/* Refuses a plan that allows anything which `never.read` or `never.write` lists. */
#include "base/path.h"
#include "base/pattern.h"
#include "plan/steps.h"
#include "plan/view.h"

/* Names that do not exist yet count: the rule has to hold for the whole run. */
static const struct plan_mount *allowing_mount(struct arena *arena, const struct plan *plan,
					       const char *base, const char *pattern,
					       enum access access)
{
	struct view view = plan_view(arena, plan, base);

	if (view.access >= access)
		return view.mount;
	ARRAY_EACH(mount, &plan->mounts) {
		const char *rest = mount->kind == MOUNT_GRANT ? path_below(mount->source, base) :
								NULL;

		if (rest && mount->access >= access &&
		    (!pattern || pattern_overlaps(pattern, rest)))
			return mount;
	}
	return NULL;
}

/* A listed folder often holds links to elsewhere, but only those on the way to it are known. */
static const struct plan_mount *breaking_mount(struct arena *arena, const struct plan *plan,
					       const char *path, const char *pattern,
					       enum access access)
{
	struct resolution found = resolve_path(arena, path);

	/* Replacing a link writes the name as surely as changing the file behind it. */
	ARRAY_EACH(link, &found.links) {
		struct view view = plan_view(arena, plan, link->location);

		if (access == ACCESS_WRITE && view.access == ACCESS_WRITE)
			return view.mount;
	}
	return allowing_mount(arena, plan, found.real, pattern, access);
}

static int check_list(struct arena *arena, const struct plan *plan, const struct rules *rules,
		      enum access access, struct error *err)
{
	const char *verb = access == ACCESS_READ ? "read" : "write";

	ARRAY_EACH(rule, rules) {
		const struct plan_mount *mount = breaking_mount(arena, plan, rule->path, NULL,
								access);

		if (!mount && rule->pattern)
			mount = breaking_mount(arena, plan, rule->base, rule->pattern, access);
		if (mount)
			return fail(
				err,
				"%s lets the box %s what never.%s %s forbids; grant less, or take "
				"that path out with a \"!\" entry",
				plan_mount_cause(arena, mount), verb, verb,
				rule_describe(arena, rule));
	}
	return 0;
}

int plan_check_never(struct arena *arena, const struct plan *plan, struct error *err)
{
	if (check_list(arena, plan, &plan->policy->never_read, ACCESS_READ, err) < 0)
		return -1;
	return check_list(arena, plan, &plan->policy->never_write, ACCESS_WRITE, err);
}
