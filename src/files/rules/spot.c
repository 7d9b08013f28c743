/*
 * Matches a path against all patterns at once, a component at a time. A spot's `live` set has the
 * steps that the next name could match. A match makes the following step live, and the end of a
 * pattern makes its rule the winner on its list, unless a later rule has won. A path inherits its
 * folder's winners. The view runs this on every name that a box chooses.
 */
#include "files/rules/spot.h"

#include <fnmatch.h>

#include "base/cleanup.h"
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

/*
 * The spelling that a filesystem which ignores case takes a name for: with the letters that Unicode
 * folds into ASCII, and without the final dots that FAT drops.
 */
static const char *folded(const char *name, char out[NAME_MAX + 1])
{
	static const char *const folds[][2] = {
		{ "\u017f", "s" },  { "\u212a", "k" },	{ "\u00df", "ss" }, { "\u1e9e", "ss" },
		{ "\ufb00", "ff" }, { "\ufb01", "fi" }, { "\ufb02", "fl" }, { "\ufb05", "st" },
		{ "\ufb06", "st" }, { "\u200c", "" },	{ "\u200d", "" },   { "\ufeff", "" }
	};
	char *end = out;

	while (*name && end < out + NAME_MAX - 1) {
		size_t i = 0;

		while (i < COUNT_OF(folds) && !text_after(name, folds[i][0]))
			i++;
		if (i == COUNT_OF(folds)) {
			*end++ = *name++;
			continue;
		}
		end = stpcpy(end, folds[i][1]);
		name += strlen(folds[i][0]);
	}
	while (end > out + 1 && end[-1] == '.')
		end--;
	*end = '\0';
	return out;
}

const char *spot_folded_name(const struct spot *folder, const char *name, char room[NAME_MAX + 1])
{
	return folder->ignores_case ? folded(name, room) : name;
}

/* Recognises "NAME~", "#NAME#", ".NAME.swp" and ".NAME.swo", and gives NAME's offsets. */
static bool is_editors_copy(const char *name, size_t length, size_t *start, size_t *end)
{
	*start = name[0] == '#';
	*end = length - 1;
	if (length > 1 + *start && name[*end] == (*start ? '#' : '~'))
		return true;
	*end = length - strlen(".swp");
	return name[0] == '.' && length > strlen("..swp") && text_after(name + *end, ".sw");
}

static const struct anchor *anchor_named(const struct spot *folder, const char *name)
{
	const struct anchor *child = folder->anchor ? folder->anchor->first_child : NULL;

	while (child && (folder->ignores_case ? strcasecmp : strcmp)(child->name, name) != 0)
		child = child->next;
	return child;
}

/* Starts an anchor's area and patterns. A rule that names a place overrides `skip` there. */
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

/* Stops the "everywhere" patterns that have these marks. Only an anchor can start them again. */
static void drop_everywhere(const struct guard *guard, struct spot *spot, unsigned int marks)
{
	STEPS_EACH(step, guard, spot->live)
		if ((rule_of(guard, step)->marks & marks) == marks &&
		    step <= rule_of(guard, step)->first_step + 1)
			spot->live[step / 64] &= ~(UINT64_C(1) << step % 64);
}

/* A shipped "!" entry frees only what it names: shipped rules apply again further down. */
static void inherit(const struct guard *guard, struct spot *spot)
{
	const unsigned int shipped_exception = MARK_NEGATED | MARK_DEFAULT;

	for (enum guard_list list = 0; list < GUARD_LISTS; list++)
		if (spot->winners[list] != RULE_NONE &&
		    (guard->rules.items[spot->winners[list]].marks & shipped_exception) ==
			    shipped_exception)
			spot->winners[list] = RULE_NONE;
}

/* A shipped "!" entry opens no hole inside a folder that its list already covers. */
static bool would_open_hole(const struct guard *guard, const struct spot *folder, uint32_t step)
{
	const unsigned int shipped_exception = MARK_NEGATED | MARK_DEFAULT | MARK_EVERYWHERE;
	const struct guard_rule *rule = rule_of(guard, step);

	return (rule->marks & shipped_exception) == shipped_exception &&
	       step == rule->first_step + 1 && spot_rule(guard, folder, rule->list);
}

/* The sieve spares most comparisons: it rules steps out by a name's first and last character. */
static void match(const struct guard *guard, const struct spot *folder, const char *name,
		  struct spot *spot)
{
	size_t length = strlen(name);
	const uint64_t *by_first = sieve_row(guard, name[0], false);
	const uint64_t *by_last = sieve_row(guard, name[length - 1], true);
	const uint64_t *passing = sieve_passing(guard);

	for (size_t word = 0; word < guard->set_words; word++) {
		uint64_t passed = folder->live[word] & passing[word];
		uint64_t tried = folder->live[word] & ~passed;

		/* A live `**` stays live, and so does the step after it. */
		spot->live[word] |= passed | passed << 1;
		if (!folder->ignores_case)
			tried &= by_first[word] & by_last[word];
		for (; tried; tried &= tried - 1) {
			uint32_t step = (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(tried);
			const struct guard_step *own = &guard->steps.items[step];

			if (own->is_any_depth)
				reach(guard, spot, step);
			else if (!would_open_hole(guard, folder, step) &&
				 (folder->ignores_case ?
					  fnmatch(own->text, name, FNM_CASEFOLD) == 0 :
					  step_matches(own, name, length)))
				reach(guard, spot, step + 1);
		}
	}
}

/* A spared folder also loses default protection, which is meant for files such as ".env". */
void spot_spare(const struct guard *guard, struct spot *spot, bool is_folder)
{
	const struct guard_rule *protecting = spot_rule(guard, spot, GUARD_PROTECT);

	spot->winners[GUARD_HIDE] = RULE_NONE;
	if (is_folder && protecting && protecting->marks & MARK_DEFAULT)
		spot->winners[GUARD_PROTECT] = RULE_NONE;
}

static struct spot step_by_name(const struct guard *guard, const struct spot *folder,
				const char *name, uint64_t *live)
{
	struct spot spot = *folder;

	spot.live = memset(live, 0, guard->set_words * sizeof(*live));
	inherit(guard, &spot);
	if ((spot.anchor = anchor_named(folder, name)))
		take_up_anchor(guard, &spot);
	match(guard, folder, name, &spot);
	return spot;
}

/* vim names its copy of ".env" ".env.swp", and that of "a.key" ".a.key.swp". */
static void hide_editors_copy(const struct guard *guard, const struct spot *folder,
			      const char *name, struct spot *spot)
{
	char original[NAME_MAX + 1];
	size_t start;
	size_t end;

	if (!is_editors_copy(name, strlen(name), &start, &end) ||
	    spot->winners[GUARD_HIDE] != RULE_NONE ||
	    !text_format(original, sizeof(original), "%.*s", (int)(end - start), name + start))
		return;

	AUTO_FREE uint64_t *live = must_have(calloc(guard->set_words, sizeof(*live)));

	for (int skipped = 0; skipped <= (original[0] == '.' && original[1]); skipped++) {
		struct spot other = step_by_name(guard, folder, original + skipped, live);

		if (spot_rule(guard, &other, GUARD_HIDE))
			spot->winners[GUARD_HIDE] = other.winners[GUARD_HIDE];
	}
}

struct spot spot_step(const struct guard *guard, const struct spot *folder, const char *name,
		      uint64_t *live)
{
	char room[NAME_MAX + 1];
	const char *meant = spot_folded_name(folder, name, room);
	struct spot spot = step_by_name(guard, folder, meant, live);

	hide_editors_copy(guard, folder, meant, &spot);
	if (spot.anchor && spot.anchor->is_spared && !guard->spares_by_disk)
		spot_spare(guard, &spot, !spot.anchor->is_spared_file);
	spot.is_dot_git = (folder->ignores_case ? strcasecmp : strcmp)(meant, ".git") == 0;
	spot.git = git_place_of(folder->git, meant);
	if (spot_rule(guard, &spot, GUARD_SKIP) && !spot_rule(guard, folder, GUARD_SKIP))
		drop_everywhere(guard, &spot, MARK_EVERYWHERE);
	if (spot.git == PLACE_OBJECTS || spot.git == PLACE_LFS)
		spot.winners[GUARD_SKIP] = RULE_OBJECTS;
	if (spot.is_dot_git || git_place_is_top(spot.git) ||
	    (spot.anchor && spot.anchor->is_git_dir))
		spot_make_git_dir(guard, &spot);
	/*
	 * A branch may be called "fix.key", so default patterns stop in a known git directory. They
	 * go on in a folder that merely has the pieces, since a box can add those.
	 */
	if (spot.is_dot_git || (spot.anchor && spot.anchor->is_git_dir))
		drop_everywhere(guard, &spot, MARK_EVERYWHERE | MARK_DEFAULT);
	return spot;
}

struct spot spot_at(struct arena *arena, const struct guard *guard, const char *path)
{
	uint64_t *sets = arena_alloc(arena, 2 * guard->set_words * sizeof(*sets));
	struct spot spot = spot_of_root(guard, sets);

	TEXT_EACH(name, arena, path, "/")
		spot = spot_step(guard, &spot, *name,
				 spot.live == sets ? sets + guard->set_words : sets);
	return spot;
}

bool spot_names(const struct guard *guard, const struct spot *folder, const char *name)
{
	size_t length = strlen(name);
	size_t start;
	size_t end;

	if (folder->ignores_case || is_editors_copy(name, length, &start, &end))
		return true;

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

struct spot spot_of_plain_file(const struct guard *guard, const struct spot *folder)
{
	struct spot spot = *folder;

	spot.anchor = NULL;
	spot.live = NULL;
	spot.is_dot_git = false;
	inherit(guard, &spot);
	return spot;
}

void spot_make_git_dir(const struct guard *guard, struct spot *spot)
{
	if (!git_place_is_top(spot->git))
		spot->git = PLACE_TOP;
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
