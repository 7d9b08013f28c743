/* Looks the policy's grants up on the host, and refuses those that cannot be meant. */
#include "plan/entries.h"

#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"

static bool is_missing(const struct resolution *found)
{
	return found->error == ENOENT || found->error == ENOTDIR;
}

/* Returns whether the rule's wildcards, which may only be in its last part, matched anything. */
static bool add_matches(struct arena *arena, struct entries *entries, struct entry entry)
{
	const struct rule *rule = entry.rule;
	size_t before = entries->count;

	if (!rule->pattern || strchr(rule->pattern, '/') || rule->target)
		return false;
	DIR_EACH(name, arena, AT_FDCWD, rule->base) {
		if (!pattern_match(rule->pattern, *name))
			continue;
		entry.found = *resolve_path(arena, path_join(arena, rule->base, *name));
		if (!entry.found.error)
			*ARRAY_ADD(arena, entries) = entry;
	}
	return entries->count > before;
}

/* With `root`, the image takes the place of the system folders that the preset `base` grants. */
static struct rules read_rules(struct arena *arena, const struct policy *policy)
{
	struct rules kept = { 0 };

	if (!policy->root.text)
		return policy->read;
	ARRAY_EACH(rule, &policy->read)
		if (!text_equal(rule->origin.file, "preset base"))
			*ARRAY_ADD(arena, &kept) = *rule;
	return kept;
}

static bool share_list(const struct entry *one, const struct entry *other)
{
	return one->access == other->access && one->keeping == other->keeping &&
	       one->is_direct == other->is_direct;
}

/* Adds the entries of one list. Each starts as a copy of `entry`, which says what list it is. */
static int look_up(struct arena *arena, const struct rules *rules, struct entry entry,
		   struct entries *entries, struct error *err)
{
	ARRAY_EACH(rule, rules) {
		entry.rule = rule;
		entry.found = *resolve_path(arena, rule->path);
		/* A name that exists is a name, whatever characters it has. */
		if (!is_missing(&entry.found) || !add_matches(arena, entries, entry)) {
			if (entry.found.error && rule->negated && rule->pattern)
				return fail_at(err, &rule->origin,
					       "\"!%s\" matches nothing; a grant can have "
					       "wildcards in its "
					       "last part only",
					       rule->text);
			*ARRAY_ADD(arena, entries) = entry;
		}
		if (entries->count > PLAN_MAX_GRANTS)
			return fail_at(
				err, &rule->origin,
				"more than %d paths are granted; grant their folders instead",
				PLAN_MAX_GRANTS);
	}
	return 0;
}

static int compare_order(const void *left, const void *right)
{
	size_t left_order = ((const struct entry *)left)->rule->order;
	size_t right_order = ((const struct entry *)right)->rule->order;

	return (left_order > right_order) - (left_order < right_order);
}

static int refuse_unreachable(const struct entry *entry, struct error *err)
{
	const struct rule *rule = entry->rule;

	if (!is_missing(&entry->found))
		return fail_at(err, &rule->origin, "cannot reach %s: %s", rule->path,
			       strerror(entry->found.error));
	return fail_at(
		err, &rule->origin,
		"%s does not exist%s; create it, or write {\"source\": \"%s\", \"optional\": true}",
		rule->path,
		rule->pattern ? " (a grant can have wildcards in its last part only)" : "",
		rule->text);
}

static int check_entry(const struct plan *plan, const struct entry *entry, struct error *err)
{
	const struct rule *rule = entry->rule;
	const char *real = entry->found.real;

	if (entry->found.error)
		return refuse_unreachable(entry, err);
	if (rule->origin.preset && text_equal(rule->path, plan->caller->project) &&
	    !strchr("~/", rule->text[0]) && path_within(plan->home, real))
		return fail_at(
			err, &rule->origin,
			"\"%s\" would grant all of %s, with your whole home; start agentbox in "
			"a project's folder",
			rule->text, real);
	if (plan_is_reserved(real) || (rule->target && plan_is_reserved(rule->target)))
		return fail_at(
			err, &rule->origin,
			"\"%s\" cannot be granted: a box has its own /proc, /sys, /dev and /run; "
			"grant a path elsewhere, or one inside /run",
			rule->text);
	if (S_ISCHR(entry->found.mode) || S_ISBLK(entry->found.mode))
		return fail_at(err, &rule->origin, "%s is a device; grant files and folders only",
			       real);
	if (rule->target && (text_equal(rule->target, "/") || text_equal(real, "/")))
		return fail_at(err, &rule->origin,
			       "\"/\" cannot be moved or replaced; remove \"target\"");
	return 0;
}

static const struct symlink *planted_link(const struct plan *plan, const struct entries *entries,
					  const struct entry *entry)
{
	ARRAY_EACH(link, &entry->found.links) {
		if (plan_is_box_territory(plan, link->location))
			return link;
		ARRAY_EACH(other, entries)
			if (other->access == ACCESS_WRITE && !other->rule->negated &&
			    path_within(link->location, other->found.real))
				return link;
	}
	return NULL;
}

static bool is_idle(const struct entries *entries, const struct entry *cut)
{
	for (const struct entry *earlier = entries->items; earlier < cut; earlier++)
		if (share_list(earlier, cut) && !earlier->rule->negated &&
		    (path_within(cut->found.real, earlier->found.real) ||
		     path_within(earlier->found.real, cut->found.real)))
			return false;
	return true;
}

int entries_find(struct arena *arena, const struct plan *plan, struct entries *out,
		 struct error *err)
{
	struct entries all = { 0 };
	struct entries kept = { 0 };

	const struct rules read = read_rules(arena, plan->policy);
	const struct {
		const struct rules *rules;
		struct entry terms;
	} lists[] = {
		{ &read, { .access = ACCESS_READ } },
		{ &plan->policy->review, { .access = ACCESS_WRITE, .keeping = KEEP_REVIEW } },
		{ &plan->policy->append, { .access = ACCESS_WRITE, .keeping = KEEP_APPEND } },
		{ &plan->policy->write, { .access = ACCESS_WRITE } },
		{ &plan->policy->direct, { .access = ACCESS_WRITE, .is_direct = true } },
	};

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		if (look_up(arena, lists[i].rules, lists[i].terms, &all, err) < 0)
			return -1;
	if (all.count)
		qsort(all.items, all.count, sizeof(*all.items), compare_order);
	ARRAY_EACH(entry, &all) {
		entry->planted = planted_link(plan, &all, entry);
		entry->is_idle = entry->rule->negated && is_idle(&all, entry);
	}
	ARRAY_EACH(entry, &all) {
		if (!entry->rule->negated) {
			if (entry_is_cut(&all, entry, entry->found.real) ||
			    (entry->found.error && entry->rule->optional))
				continue;
			if (check_entry(plan, entry, err) < 0 &&
			    !(entry->planted && entry->rule->optional))
				return -1;
		}
		*ARRAY_ADD(arena, &kept) = *entry;
	}
	*out = kept;
	return 0;
}

bool entry_is_cut(const struct entries *entries, const struct entry *entry, const char *path)
{
	ARRAY_EACH(later, entries)
		if (later->rule->negated && !later->planted && share_list(later, entry) &&
		    later->rule->order > entry->rule->order && path_within(path, later->found.real))
			return true;
	return false;
}

const struct entry *entries_decide(const struct entries *entries, const char *path)
{
	const struct entry *best = NULL;

	ARRAY_EACH(entry, entries)
		if (!entry->rule->negated && !entry->planted &&
		    path_within(path, entry->found.real) &&
		    (!best || strlen(entry->found.real) >= strlen(best->found.real)) &&
		    !entry_is_cut(entries, entry, path))
			best = entry;
	return best;
}
