/* Steps through all patterns at once. */
#include "guard/spot.h"

#include "base/pattern.h"
#include "base/text.h"

static const struct guard_rule *rule_of(const struct guard *guard, uint32_t step)
{
	return &guard->rules.items[guard->steps.items[step].rule];
}

/* `**` may stand for nothing, so the step after it is live too. */
static void reach(const struct guard *guard, struct spot *spot, uint32_t step)
{
	for (; guard->steps.items[step].text; step++) {
		steps_add(spot->live, step);
		if (!guard->steps.items[step].is_any_depth)
			return;
	}

	int32_t rule = guard->steps.items[step].rule;
	int32_t *winner = &spot->winners[guard->rules.items[rule].list];
	if (rule > *winner)
		*winner = rule;
	spot->is_for_git |= rule == RULE_GIT;
}

static bool step_matches(const struct guard_step *step, const char *name, size_t length)
{
	return !step->is_any_depth && (!step->first || step->first == name[0]) &&
	       (!step->last || step->last == name[length - 1]) &&
	       pattern_match_name(step->text, name);
}

static const struct anchor *anchor_named(const struct spot *folder, const char *name)
{
	const struct anchor *child = folder->anchor ? folder->anchor->first_child : NULL;

	while (child && !text_equal(child->name, name))
		child = child->next;
	return child;
}

/* A rule that names a place inside a skipped folder means it. */
static void take_up_anchor(const struct guard *guard, struct spot *spot)
{
	const struct anchor *anchor = spot->anchor;

	if (anchor->area != AREA_AS_ABOVE) {
		spot->area = anchor->area;
		spot->held = anchor->is_held ? anchor : NULL;
	}
	if (!anchor->starts)
		return;
	STEPS_EACH(step, guard, anchor->starts)
		if (rule_of(guard, step)->list != GUARD_SKIP &&
		    !(rule_of(guard, step)->marks & MARK_NEGATED))
			spot->winners[GUARD_SKIP] = RULE_NONE;
	STEPS_EACH(step, guard, anchor->starts)
		reach(guard, spot, step);
}

struct spot spot_of_root(const struct guard *guard, uint64_t *live)
{
	struct spot spot = { .anchor = &guard->root,
			     .live = memset(live, 0, guard->set_words * sizeof(*live)),
			     .winners = { RULE_NONE, RULE_NONE, RULE_NONE },
			     .area = AREA_UNSEEN };

	take_up_anchor(guard, &spot);
	return spot;
}

/* A folder that only looks like a repository may be the project, so it is not all git's. */
static void step_within_git(const struct spot *folder, const char *name, struct spot *spot)
{
	spot->is_git_dir = false;
	spot->in_dot_git |= text_equal(name, ".git");
	if (!folder->is_git_dir)
		return;
	spot->in_git = folder->in_dot_git ||
		       text_in_words(name, "hooks logs refs modules worktrees");
	if (folder->in_dot_git && text_in_words(name, "objects lfs annex"))
		spot->winners[GUARD_SKIP] = RULE_OBJECTS;
}

struct spot spot_step(const struct guard *guard, const struct spot *folder, const char *name,
		      uint64_t *live)
{
	struct spot spot = *folder;
	size_t length = strlen(name);

	spot.live = memset(live, 0, guard->set_words * sizeof(*live));
	step_within_git(folder, name, &spot);
	if ((spot.anchor = anchor_named(folder, name)))
		take_up_anchor(guard, &spot);
	STEPS_EACH(step, guard, folder->live) {
		if (guard->steps.items[step].is_any_depth)
			reach(guard, &spot, step);
		else if (step_matches(&guard->steps.items[step], name, length))
			reach(guard, &spot, step + 1);
	}

	const struct guard_rule *hiding = spot_rule(guard, &spot, GUARD_HIDE);
	if (hiding && hiding->marks & MARK_DEFAULT && spot.anchor && spot.anchor->is_spared)
		spot.winners[GUARD_HIDE] = RULE_NONE;
	if (text_equal(name, ".git") || (spot.anchor && spot.anchor->is_git_dir))
		spot_make_git_dir(guard, &spot);
	return spot;
}

struct spot spot_at(struct arena *arena, const struct guard *guard, const char *path)
{
	uint64_t *sets = arena_alloc(arena, 2 * guard->set_words * sizeof(*sets));
	struct strings names = text_split(arena, path, "/");
	struct spot spot = spot_of_root(guard, sets);

	ARRAY_EACH(name, &names)
		spot = spot_step(guard, &spot, *name,
				 spot.live == sets ? sets + guard->set_words : sets);
	return spot;
}

bool spot_names(const struct guard *guard, const struct spot *folder, const char *name)
{
	size_t length = strlen(name);

	const uint64_t *by_first = sieve_row(guard, name[0], false);
	const uint64_t *by_last = sieve_row(guard, name[length - 1], true);

	for (size_t word = 0; word < guard->set_words; word++)
		for (uint64_t steps = folder->live[word] & by_first[word] & by_last[word]; steps;
		     steps &= steps - 1)
			if (step_matches(
				    &guard->steps.items[word * 64 + (size_t)__builtin_ctzll(steps)],
				    name, length))
				return true;
	return text_equal(name, ".git") || anchor_named(folder, name);
}

void spot_make_git_dir(const struct guard *guard, struct spot *spot)
{
	spot->is_git_dir = spot->in_git = true;
	spot->winners[GUARD_SKIP] = RULE_NONE;
	STEPS_EACH(step, guard, spot->live) {
		const struct guard_step *steps = guard->steps.items + step;

		if (rule_of(guard, step)->list == GUARD_PROTECT && steps[1].text &&
		    text_equal(steps[0].text, ".git"))
			reach(guard, spot, step + 1);
	}
}

const struct guard_rule *spot_rule(const struct guard *guard, const struct spot *spot,
				   enum guard_list list)
{
	int32_t winner = spot->winners[list];

	if (winner == RULE_NONE || guard->rules.items[winner].marks & MARK_NEGATED)
		return NULL;
	return &guard->rules.items[winner];
}

bool spot_may_have_holes(const struct guard *guard, const struct spot *spot)
{
	STEPS_EACH(step, guard, spot->live)
		if (rule_of(guard, step)->list == GUARD_HIDE &&
		    rule_of(guard, step)->marks & MARK_NEGATED &&
		    guard->steps.items[step].rule > spot->winners[GUARD_HIDE])
			return true;
	return spot->anchor && spot->anchor->first_child;
}

bool spot_leads_to_protection(const struct guard *guard, const struct spot *spot)
{
	STEPS_EACH(step, guard, spot->live) {
		const struct guard_rule *rule = rule_of(guard, step);
		const struct guard_step *here = &guard->steps.items[step];

		if (rule->list == GUARD_PROTECT && !(rule->marks & MARK_NEGATED) &&
		    step > rule->first_step && here->rule >= spot->winners[GUARD_PROTECT] &&
		    !here[0].is_any_depth && !here[-1].is_any_depth)
			return true;
	}
	return spot->anchor && spot->anchor->leads_to_protection;
}
