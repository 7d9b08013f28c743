/* Narrows the grants' mounts by "!" entries and inner `read` entries, and pins their links. */
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/entries.h"
#include "plan/steps.h"

/* Is the mount on the terms of the entry's list? */
static bool has_terms_of(const struct entry *entry, const struct plan_mount *mount)
{
	return mount->access == entry->access && mount->keeping == entry->keeping &&
	       mount->is_direct == entry->is_direct;
}

/* The first mount that still shows the entry's path on the terms that the entry takes away. */
static const struct plan_mount *still_shown(struct arena *arena, const struct plan *plan,
					    const struct entry *entry)
{
	const char *path = entry->found.real;

	ARRAY_EACH(mount, &plan->mounts) {
		if (!mount->rule || !plan_seen_through(arena, plan, mount, path))
			continue;
		if (entry->rule->negated ?
			    has_terms_of(entry, mount) && mount->rule->order < entry->rule->order :
			    mount->access == ACCESS_WRITE && !text_equal(mount->source, path))
			return mount;
	}
	return NULL;
}

/* A wider grant may show the same files in several places. */
static void narrow_everywhere(struct arena *arena, struct plan *plan, const struct entry *entry,
			      enum access left)
{
	const char *path = entry->found.real;

	for (const struct plan_mount *wider; (wider = still_shown(arena, plan, entry));) {
		struct plan_mount *made =
			plan_new_mount(arena, left ? MOUNT_GRANT : MOUNT_MASK,
				       path_moved(arena, path, wider->source, wider->target),
				       entry->found.mode, NULL);

		made->source = path;
		made->access = left;
		made->rule = entry->rule;
		plan_put_mount(arena, plan, made);
	}
}

static int apply_cut(struct arena *arena, struct plan *plan, const struct entries *entries,
		     const struct entry *cut, struct error *err)
{
	const char *path = cut->found.real;
	const struct entry *left = entries_decide(entries, path);
	bool readable = left && !left->rule->target && left->access == ACCESS_READ &&
			cut->access == ACCESS_WRITE;

	if (cut->found.error && still_shown(arena, plan, cut))
		return fail_at(err, &cut->rule->origin,
			       "cannot keep %s from the box, since it does not exist; create it, "
			       "or remove \"!%s\"",
			       path, cut->rule->text);
	if (cut->is_direct && left && left->access == ACCESS_WRITE && !left->keeping)
		narrow_everywhere(arena, plan, cut, ACCESS_WRITE);
	else
		narrow_everywhere(arena, plan, cut, readable ? ACCESS_READ : ACCESS_NONE);

	const struct access_at *seen = plan_access(arena, plan, path);

	/* A "!" under `direct` says how a path is mounted, not whether. */
	if (seen->access == ACCESS_NONE && !cut->is_direct)
		*ARRAY_ADD(arena, &plan->taken_out) = cut->found;
	else if (cut->is_idle && !cut->is_direct && !has_terms_of(cut, seen->mount))
		strings_printf(arena, &plan->alerts,
			       "%s takes nothing out, since that path comes from %s; put "
			       "it in the \"%s\" list",
			       rule_describe(arena, cut->rule),
			       plan_mount_cause(arena, seen->mount), plan_grant_list(seen->mount));
	return 0;
}

/* A grant through a planted link adds no mount, which could uncover what another rule covers. */
static int apply_planted(struct arena *arena, struct plan *plan, const struct entry *entry,
			 struct error *err)
{
	const struct rule *rule = entry->rule;

	const struct access_at *seen = plan_access(arena, plan, entry->found.real);

	if (!rule->target && seen->access >= entry->access &&
	    ((!entry->keeping && !entry->is_direct) || has_terms_of(entry, seen->mount))) {
		if (entry->access == ACCESS_READ)
			plan_restrict(arena, plan, entry->found.real, entry->found.mode,
				      ACCESS_READ, rule_describe(arena, rule));
		return 0;
	}
	if (rule->optional)
		return 0;
	return fail_at(err, &rule->origin,
		       "\"%s\" leads to %s through the link %s, which a box could have made; if "
		       "you mean that path, grant it by its own name",
		       rule->text, entry->found.real, entry->planted->location);
}

static bool is_in_force(const struct entries *entries, const struct entry *entry)
{
	return !entry->rule->target && entries_decide(entries, entry->found.real) == entry;
}

int entries_narrow(struct arena *arena, struct plan *plan, const struct entries *entries,
		   struct error *err)
{
	ARRAY_EACH(entry, entries)
		if (entry->rule->negated && apply_cut(arena, plan, entries, entry, err) < 0)
			return -1;
	ARRAY_EACH(entry, entries) {
		if (!entry->rule->negated && entry->planted &&
		    apply_planted(arena, plan, entry, err) < 0)
			return -1;
		if (entry->access == ACCESS_READ && is_in_force(entries, entry))
			narrow_everywhere(arena, plan, entry, ACCESS_READ);
	}
	ARRAY_EACH(entry, entries)
		if (entry->rule->negated || entry->access == ACCESS_READ)
			plan_pin_links(arena, plan, &entry->found, "a link in a rule");
	return 0;
}
