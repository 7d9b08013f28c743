/* Plans a path for a running box, through the same steps as a launch. */
#include "plan/late.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"

/* Copies the rules, with the administrator's renumbered so that they still follow late grants. */
static struct rules with_managed_last(struct arena *arena, const struct rules *rules,
				      size_t later_by)
{
	struct rules copy = { 0 };

	ARRAY_EACH(rule, rules) {
		struct rule *kept = ARRAY_ADD(arena, &copy);

		*kept = *rule;
		kept->order += rule->origin.managed ? later_by : 0;
	}
	return copy;
}

static const struct policy *changed_policy(struct arena *arena, const struct policy *policy,
					   const struct late_paths *changes)
{
	struct policy *changed = memcpy(arena_alloc(arena, sizeof(*policy)), policy,
					sizeof(*policy));
	struct rules *lists[] = { &changed->read, &changed->write, &changed->review,
				  &changed->append, &changed->direct };
	size_t order = policy->rule_count;

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		*lists[i] = with_managed_last(arena, lists[i], policy->rule_count + changes->count);
	ARRAY_EACH(change, changes) {
		struct rules *list = change->access == ACCESS_WRITE ? &changed->write :
								      &changed->read;
		struct rule rule = change->rule;

		rule.order = order++;
		if (!change->has_lapsed)
			*ARRAY_ADD(arena, list) = rule;
	}
	return changed;
}

/* Gives the path a mount even if a wider grant shows it. Returns its target, or NULL if unseen. */
static const char *give_own_mount(struct arena *arena, struct plan *plan, const char *host_path)
{
	const struct access_at *seen = plan_access(arena, plan, host_path);

	if (seen->access == ACCESS_NONE)
		return NULL;
	struct plan_mount own = *seen->mount;

	own.source = host_path;
	own.target = seen->inside;
	own.mode = resolve_path(arena, host_path)->mode;
	plan_put_mount(arena, plan, &own);
	return seen->inside;
}

static void keep_below(struct arena *arena, struct plan *plan, const char *inside)
{
	const struct plan all = *plan;

	plan->mounts = (__typeof__(plan->mounts)){ 0 };
	plan->rename_locks = (struct strings){ 0 };
	plan->trees = (struct trees){ 0 };
	if (!inside)
		return;
	ARRAY_EACH(mount, &all.mounts)
		if (path_within(mount->target, inside))
			*ARRAY_ADD(arena, &plan->mounts) = *mount;
	ARRAY_EACH(folder, &all.rename_locks)
		if (path_within(*folder, inside))
			strings_add(arena, &plan->rename_locks, *folder);
	ARRAY_EACH(tree, &all.trees)
		if (text_equal(tree->root, plan->searched_alone))
			*ARRAY_ADD(arena, &plan->trees) = *tree;
}

int plan_late_path(struct arena *arena, const struct plan *running,
		   const struct late_paths *changes, const char *host_path, struct plan *out,
		   struct error *err)
{
	struct plan *plan = arena_alloc(arena, sizeof(*plan));

	*plan = (struct plan){ .policy = changed_policy(arena, running->policy, changes),
			       .caller = running->caller,
			       .command = running->command,
			       .searched_alone = host_path };
	if (plan_add_files(arena, plan, err) < 0)
		return -1;

	const char *inside = give_own_mount(arena, plan, host_path);

	if (plan_guard_files(arena, plan, err) < 0)
		return -1;
	keep_below(arena, plan, inside);
	plan_number_served(plan);
	*out = *plan;
	return 0;
}
