/* Builds a guard's rules and anchors from notes. */
#include "files/rules/guard.h"

#include "base/cleanup.h"
#include "base/text.h"

static char fixed_character(char character, const char *special)
{
	return (char)(strchr(special, character) ? 0 : character);
}

static bool add_rule(struct guard *guard, const struct note *note)
{
	int32_t index = (int32_t)guard->rules.count;
	uint32_t first_step = (uint32_t)guard->steps.count;

	if (guard->set_words || note->first >= GUARD_LISTS)
		return false;
	TEXT_EACH(part, guard->arena, note->path, "/")
		*ARRAY_ADD(guard->arena, &guard->steps) = (struct guard_step){
			.text = *part,
			.rule = index,
			.is_any_depth = text_equal(*part, "**"),
			.first = fixed_character(**part, "*?[\\"),
			.last = fixed_character((*part)[strlen(*part) - 1], "*?]"),
		};
	*ARRAY_ADD(guard->arena, &guard->steps) = (struct guard_step){ .rule = index };
	*ARRAY_ADD(guard->arena, &guard->rules) =
		(struct guard_rule){ (enum guard_list)note->first, (unsigned int)note->second,
				     note->text, first_step, (uint32_t)guard->steps.count - 1 };
	return true;
}

static struct anchor *child_named(struct guard *guard, struct anchor *parent, const char *name,
				  size_t length)
{
	struct anchor *child = parent->first_child;

	while (child && (strncmp(child->name, name, length) != 0 || child->name[length]))
		child = child->next;
	if (child)
		return child;
	child = arena_alloc(guard->arena, sizeof(*child));
	child->name = arena_copy(guard->arena, name, length);
	child->next = parent->first_child;
	return parent->first_child = child;
}

static struct anchor *anchor_at(struct guard *guard, const char *path, bool has_rule, bool protects)
{
	for (struct anchor *anchor = &guard->root;;) {
		anchor->leads_to_rules |= has_rule;
		anchor->leads_to_protection |= protects;
		path += strspn(path, "/");
		if (!*path)
			return anchor;
		anchor = child_named(guard, anchor, path, strcspn(path, "/"));
		path += strcspn(path, "/");
	}
}

static bool add_start(struct guard *guard, const struct note *note)
{
	if (note->first >= guard->rules.count)
		return false;

	const struct guard_rule *rule = &guard->rules.items[note->first];
	uint32_t step = rule->first_step + (uint32_t)note->second;
	if (note->second > rule->end_step - rule->first_step)
		return false;

	struct anchor *anchor = anchor_at(guard, note->path, true,
					  rule->list == GUARD_PROTECT &&
						  !(rule->marks & MARK_NEGATED));
	if (!anchor->starts)
		anchor->starts = arena_alloc(guard->arena, guard->set_words * sizeof(uint64_t));
	if (steps_have(anchor->starts, step))
		return false;
	steps_add(anchor->starts, step);
	return true;
}

static bool raise_flag(bool *flag)
{
	bool was = *flag;

	*flag = true;
	return !was;
}

static void add_to_sieve(const struct guard *guard, uint32_t step, char character, bool is_last)
{
	if (character)
		steps_add(sieve_row(guard, character, is_last), step);
	for (int row = 0; row < SIEVE_ROWS && !character; row++)
		steps_add(sieve_row(guard, (char)row, is_last), step);
}

/* Once the last rule is known, fixes the size of a set of steps, and builds the sieve. */
static void close_rules(struct guard *guard)
{
	guard->set_words = guard->steps.count / 64 + 1;
	guard->sieve = arena_alloc(guard->arena,
				   guard->set_words * (2 * SIEVE_ROWS + 1) * sizeof(uint64_t));
	for (uint32_t i = 0; i < guard->steps.count; i++) {
		const struct guard_step *step = &guard->steps.items[i];

		if (step->is_any_depth && step[1].text && !step[1].is_any_depth && i % 64 != 63) {
			steps_add(sieve_passing(guard), i);
		} else if (step->text) {
			add_to_sieve(guard, i, step->first, false);
			add_to_sieve(guard, i, step->last, true);
		}
	}
}

static bool apply(struct guard *guard, struct note *note)
{
	struct anchor *anchor;

	if (note->kind != NOTE_RULE && note->kind != NOTE_RUN && !guard->set_words)
		close_rules(guard);
	switch (note->kind) {
	case NOTE_RUN:
		guard->run_folder = note->path;
		guard->home = note->text;
		return true;
	case NOTE_OWN:
		guard->own_folder = note->path;
		return true;
	case NOTE_RULE:
		return add_rule(guard, note);
	case NOTE_AREA:
		anchor = anchor_at(guard, note->path, false, false);
		anchor->area = (enum area)note->first;
		anchor->is_held = note->second;
		return true;
	case NOTE_START:
		return add_start(guard, note);
	case NOTE_GIT_DIR:
		return raise_flag(&anchor_at(guard, note->path, true, true)->is_git_dir);
	case NOTE_SPARED:
		anchor = anchor_at(guard, note->path, false, false);
		anchor->is_spared_file = note->first;
		return raise_flag(&anchor->is_spared);
	default:
		return note->kind == NOTE_NEWS || note->kind == NOTE_PINNED ||
		       note->kind == NOTE_LATE_GRANT;
	}
}

bool guard_note(struct guard *guard, struct note note)
{
	struct strings *unwalked = &guard->unwalked;

	note.path = note.path ? arena_text(guard->arena, note.path) : "";
	note.text = note.text ? arena_text(guard->arena, note.text) : "";
	if (!apply(guard, &note))
		return false;
	*ARRAY_ADD(guard->arena, &guard->notes) = note;
	if ((note.kind == NOTE_START || note.kind == NOTE_GIT_DIR ||
	     (note.kind == NOTE_SPARED && !note.first)) &&
	    (!unwalked->count || !text_equal(unwalked->items[unwalked->count - 1], note.path)))
		strings_add(guard->arena, unwalked, note.path);
	return true;
}

struct guard *guard_new(struct arena *arena, const char *home)
{
	static const struct note first_rules[] = {
		[RULE_LINK] = { NOTE_RULE, "", "a link on the way to what is guarded",
				GUARD_PROTECT, 0 },
		[RULE_GIT] = { NOTE_RULE, "", "the guard on what git reads or runs", GUARD_PROTECT,
			       0 },
		[RULE_OBJECTS] = { NOTE_RULE, "", "git's objects", GUARD_SKIP, 0 },
	};
	struct guard *guard = arena_alloc(arena, sizeof(*guard));

	*guard = (struct guard){ .arena = arena, .home = home };
	for (size_t i = 0; i < COUNT_OF(first_rules); i++)
		guard_note(guard, first_rules[i]);
	guard->saved_notes = guard->notes.count;
	return guard;
}

bool guard_start(struct guard *guard, const char *path, uint32_t step)
{
	int32_t rule = guard->steps.items[step].rule;

	return guard_note(guard, (struct note){ NOTE_START, path, NULL, (uint64_t)rule,
						step - guard->rules.items[rule].first_step });
}

bool guard_cover(struct guard *guard, const char *path, int32_t rule)
{
	return guard_start(guard, path, guard->rules.items[rule].end_step);
}

void guard_lift(struct guard *guard, const char *path, unsigned int lists)
{
	struct anchor *anchor = anchor_at(guard, path, true, false);

	if (!anchor->starts)
		anchor->starts = arena_alloc(guard->arena, guard->set_words * sizeof(uint64_t));
	for (enum guard_list list = 0; list < GUARD_SKIP; list++) {
		uint32_t step = guard->rules.items[guard->granted_rules[list]].end_step;

		anchor->starts[step / 64] &= ~(UINT64_C(1) << step % 64);
		if (lists & 1U << list)
			steps_add(anchor->starts, step);
	}
	strings_add_copy(guard->arena, &guard->unwalked, path);
}
