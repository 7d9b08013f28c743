/*
 * What was pinned at launch is the user's. Any other protected name is new, and is set aside:
 * at once if git would follow or run it, and otherwise by the sweep.
 */
#include "guard/patrol.h"

#include "base/cleanup.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "guard/links.h"
#include "guard/originals.h"
#include "guard/survey.h"
#include "guard/vet.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_TOLD = 1000 };

void patrol_log(struct patrol *patrol, const char *action, const char *path, const char *cause,
		const char *kept_at)
{
	AUTO_JSON struct json_object *line = audit_event("protect");
	struct error ignored;

	json_set_text(line, "action", action);
	json_set_text(line, "verdict", kept_at ? "deny" : "allow");
	json_set_text(line, "rule", cause);
	json_set_text(line, "path", path);
	if (kept_at)
		json_set_text(line, "kept_at", kept_at);
	/* The supervisor reports a full disk when its own next line fails. */
	(void)audit_write(patrol->audit, line, AUDIT_WHILE_ROOM, &ignored);
}

void patrol_tell(struct patrol *patrol, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	guard_note(patrol->repos.guard,
		   (struct note){ .kind = NOTE_NEWS, .text = must_have(length < 0 ? NULL : text) });
}

static bool is_sweep(const struct patrol *patrol)
{
	return !patrol->repos.watches;
}

static void add_duty(struct patrol *patrol, const struct walk_entry *entry, enum guard_list list)
{
	if (!is_sweep(patrol))
		*ARRAY_ADD(patrol->arena, &patrol->duties) =
			(struct duty){ arena_text(patrol->arena, entry->path), entry->type, list,
				       spot_rule(patrol->repos.guard, entry->spot, list) };
}

static const char *cause_of(const struct guard *guard, const struct walk_entry *entry)
{
	const struct guard_rule *rule = spot_rule(guard, entry->spot, GUARD_PROTECT);

	if (entry->obstacle)
		return entry->obstacle;
	return rule ? rule->cause :
		      guard->rules.items[entry->spot->in_git ? RULE_GIT : RULE_LINK].cause;
}

static int set_aside(struct patrol *patrol, const struct walk_entry *entry)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *cause = cause_of(patrol->repos.guard, entry);
	const char *kept_at = aside_take(&arena, &patrol->aside, entry->dir_fd, entry->name,
					 entry->path, patrol->err);

	if (!kept_at) {
		patrol->failed = true;
		return is_sweep(patrol) ? WALK_SKIP : WALK_FAIL;
	}
	if (!*kept_at)
		return WALK_SKIP;
	patrol_log(patrol, "set_aside", entry->path, cause, kept_at);
	if (patrol->aside.next <= MAX_TOLD)
		patrol_tell(patrol,
			    "set aside %s, which appeared during the run and falls under %s; it is "
			    "now %s",
			    entry->path, cause, kept_at);
	return WALK_SKIP;
}

static int see_to_pinned(struct patrol *patrol, const struct walk_entry *entry,
			 const struct note *pin)
{
	struct guard *guard = patrol->repos.guard;

	if (!originals_match(pin, entry)) {
		if (set_aside(patrol, entry) < 0)
			return WALK_FAIL;

		int restored = originals_restore(guard, patrol->aside.run_fd, pin, entry,
						 patrol->err);
		patrol->failed |= restored < 0;
		return restored < 0 && !is_sweep(patrol) ? WALK_FAIL : WALK_SKIP;
	}
	add_duty(patrol, entry, GUARD_PROTECT);
	if (S_ISLNK(entry->type))
		links_follow(guard, entry, GUARD_HIDE);
	return WALK_GO_ON;
}

static bool is_inside_pin(const struct guard *guard, const struct walk_entry *entry)
{
	AUTO_ARENA struct arena arena = { 0 };

	for (const char *path = entry->path; path[1];) {
		path = path_parent(&arena, path);

		struct spot spot = spot_at(&arena, guard, path);
		if (!spot_rule(guard, &spot, GUARD_PROTECT))
			return false;
		if (table_get(&guard->pinned, path))
			return true;
	}
	return false;
}

/* Watched before it is read, so that no later change is missed. */
static int see_to_git_file(struct patrol *patrol, const struct walk_entry *entry)
{
	struct watches *watches = patrol->repos.watches;

	if (watches && S_ISREG(entry->type) && !text_ends_with(entry->name, ".sample") &&
	    watches_add_file(watches, entry->path, patrol->err) < 0)
		return WALK_FAIL;
	return vet_git_file(patrol->repos.guard, entry) ? WALK_GO_ON : set_aside(patrol, entry);
}

static int see_to_protection(struct patrol *patrol, const struct walk_entry *entry)
{
	struct guard *guard = patrol->repos.guard;
	const struct note *pin = table_get(&guard->pinned, entry->path);
	const struct spot *spot = entry->spot;
	bool is_link = S_ISLNK(entry->type);

	if (pin)
		return see_to_pinned(patrol, entry, pin);
	if (!spot_rule(guard, spot, GUARD_PROTECT)) {
		if (is_link &&
		    (spot->in_git ? !vet_git_link(entry) : links_redirect_protection(guard, entry)))
			return set_aside(patrol, entry);
		return text_equal(entry->name, ".git") && !S_ISDIR(entry->type) ?
			       see_to_git_file(patrol, entry) :
			       WALK_GO_ON;
	}
	if (is_inside_pin(guard, entry))
		return WALK_GO_ON;
	if (spot->in_git || entry->folder->in_git || spot->is_for_git)
		return see_to_git_file(patrol, entry);
	return is_sweep(patrol) || spot->winners[GUARD_PROTECT] == RULE_LINK ?
		       set_aside(patrol, entry) :
		       WALK_GO_ON;
}

static void see_to_hiding(struct patrol *patrol, const struct walk_entry *entry)
{
	struct guard *guard = patrol->repos.guard;

	if (S_ISLNK(entry->type))
		links_follow(guard, entry, GUARD_HIDE);
	else if (walk_is_edge(guard, entry, GUARD_HIDE, true))
		add_duty(patrol, entry, GUARD_HIDE);
}

/* In a held area, the real files are the user's alone. */
static bool is_boxs_work(const struct patrol *patrol, const struct walk_entry *entry)
{
	AUTO_ARENA struct arena arena = { 0 };

	if (entry->spot->area != AREA_WRITE || !patrol->held_root)
		return entry->spot->area == AREA_WRITE && !entry->spot->held;
	return entry->spot->held &&
	       entry->spot->held == spot_at(&arena, patrol->repos.guard, patrol->held_root).held;
}

static int visit(const struct walk_entry *entry, void *context)
{
	struct patrol *patrol = context;
	struct guard *guard = patrol->repos.guard;
	bool is_writable = is_boxs_work(patrol, entry);

	if (entry->obstacle)
		return is_writable && !table_get(&guard->pinned, entry->path) ?
			       set_aside(patrol, entry) :
			       WALK_SKIP;

	int verdict = is_writable ? see_to_protection(patrol, entry) : WALK_GO_ON;
	repos_notice(&patrol->repos, entry);
	if (verdict != WALK_GO_ON)
		return verdict;
	if (!is_sweep(patrol))
		see_to_hiding(patrol, entry);
	/* What the box has never been able to enter holds nothing of its making. */
	if (table_get(&guard->pinned, entry->path) && !spot_rule(guard, entry->spot, GUARD_PROTECT))
		return WALK_SKIP;
	return is_sweep(patrol) && !is_writable &&
			       !(entry->spot->anchor && entry->spot->anchor->first_child) ?
		       WALK_SKIP :
		       WALK_GO_ON;
}

struct walker patrol_walker(struct patrol *patrol)
{
	return (struct walker){ patrol->repos.guard, patrol->repos.watches, true, visit, patrol,
				patrol->err };
}
