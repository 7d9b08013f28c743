/*
 * The guard: one run's `hide`, `protect` and `skip` rules, compiled for matching.
 *
 * Each pattern is cut into steps, one for each path component. A walk down a path carries the set
 * of "live" steps, those that the next name could match, so one walk tests all patterns (spot.c). A
 * pattern starts at an anchor: its own folder, or wherever a symlink or git's config leads it.
 * Every addition to a guard is a note. Notes are also saved (notes.h), so that a later command can
 * rebuild the guard and finish a run whose agentbox was killed.
 */
#pragma once

#include "base/arena.h"
#include "base/table.h"

#include <stdint.h>

enum guard_list { GUARD_HIDE, GUARD_PROTECT, GUARD_SKIP, GUARD_LISTS };

/* The later of two rules wins. These built-in ones come first, so a policy can override them. */
enum { RULE_NONE = -1, RULE_LINK, RULE_GIT, RULE_OBJECTS };

enum rule_mark {
	MARK_NEGATED = 1,
	MARK_DEFAULT = 2,    /* from the base preset */
	MARK_EVERYWHERE = 4, /* it starts with `**`, in the project and in other grants */
	MARK_FIXED = 8,	     /* what the rule protects is read-only, rather than held */
};

struct guard_rule {
	enum guard_list list;
	unsigned int marks;
	const char *cause;
	uint32_t first_step, end_step;
};

struct guard_step {
	const char *text; /* NULL at the end of a pattern */
	int32_t rule;
	bool is_any_depth;
	char first, last; /* what a name must start and end with, or 0 */
};

/* What a box may do below a path. AREA_OURS is agentbox's own folders. */
enum area { AREA_AS_ABOVE, AREA_OURS, AREA_UNSEEN, AREA_SYSTEM, AREA_READ, AREA_WRITE };

/* A node in the tree of host paths at which patterns or areas start. */
struct anchor {
	const char *name;
	struct anchor *first_child, *next;
	uint64_t *starts; /* a set of steps, or NULL */
	enum area area;
	bool is_held; /* for an area: the box writes to a copy or a layer */
	bool is_git_dir, is_spared, is_spared_file;
	bool leads_to_rules, leads_to_protection;
};

/* These values are stored. Version 0.1.0 also wrote 'x', which is ignored. */
enum note_kind {
	NOTE_RUN = 'r',	    /* the run's folder in the store; the caller's home */
	NOTE_OWN = 'o',	    /* the folder of the run's own versions, in the store */
	NOTE_RULE = 'p',    /* a pattern; its cause; its list; its marks */
	NOTE_AREA = 'a',    /* a path; the area; whether it is held */
	NOTE_START = 's',   /* a path; a rule; a step of that rule */
	NOTE_GIT_DIR = 'g', /* a path that git will take for a repository */
	NOTE_SPARED = 't',  /* a path that `hide` matches, yet is no secret; whether it is a file */
	NOTE_NEWS = 'n',    /* a line for the exit summary */
	NOTE_PINNED = 'i',  /* only from 0.1.0: a protected path that was there at launch */
	NOTE_LATE_GRANT = 'w', /* a path that `agentbox grant` made writable */
};

struct note {
	enum note_kind kind;
	const char *path, *text;
	uint64_t first, second;
};

struct guard {
	struct arena *arena;
	const char *run_folder, *home;
	const char *own_folder;		   /* of own versions, relative to the store; or NULL */
	int32_t crypt_rule;		   /* hides what git-crypt has decrypted */
	int32_t granted_rules[GUARD_SKIP]; /* the "!" rules for guard_lift() */
	bool spares_by_disk; /* ignore NOTE_SPARED: the caller asks spare_entry() instead */
	struct {
		ARRAY_BODY(struct guard_rule);
	} rules;
	struct {
		ARRAY_BODY(struct guard_step);
	} steps;
	size_t set_words; /* 0 until the last rule has been added */
	uint64_t *sieve;  /* for each first and last character, the steps that could match */
	struct anchor root;
	struct {
		ARRAY_BODY(struct note);
	} notes;
	size_t saved_notes;
	struct strings unwalked; /* paths with a new anchor, which the survey has yet to search */
};

/* The new guard has the built-in rules. */
struct guard *guard_new(struct arena *arena, const char *home);

/* Applies a note, and keeps a copy. Returns false if the note changes nothing or is invalid. */
bool guard_note(struct guard *guard, struct note note);

/* Makes a step live at a path that is free of links. Returns false if it was live already. */
bool guard_start(struct guard *guard, const char *path, uint32_t step);

/* Puts a path that is free of links under a rule, whether or not it exists. */
bool guard_cover(struct guard *guard, const char *path, int32_t rule);

/*
 * For `grant`: takes a path that is free of links off these lists, given as bits by enum
 * guard_list, and leaves it to the other rules on the rest. It is for a running box, so no note is
 * kept.
 */
void guard_lift(struct guard *guard, const char *path, unsigned int lists);

static inline bool steps_have(const uint64_t *set, uint32_t step)
{
	return set[step / 64] >> step % 64 & 1;
}

static inline void steps_add(uint64_t *set, uint32_t step)
{
	set[step / 64] |= UINT64_C(1) << step % 64;
}

enum { SIEVE_ROWS = 64 };

/* The steps that could match a name which starts (or ends) with this character. */
static inline uint64_t *sieve_row(const struct guard *guard, char character, bool is_last)
{
	return guard->sieve +
	       ((size_t)is_last * SIEVE_ROWS + (unsigned char)character % SIEVE_ROWS) *
		       guard->set_words;
}

/* The `**` steps whose next step matches one name, and lies in the same word of a set. */
static inline uint64_t *sieve_passing(const struct guard *guard)
{
	return guard->sieve + 2 * SIEVE_ROWS * guard->set_words;
}

/* The first step in the set that is not before `step`, or UINT32_MAX. */
static inline uint32_t steps_next(const struct guard *guard, const uint64_t *set, uint32_t step)
{
	for (; step / 64 < guard->set_words; step = (step | 63) + 1)
		if (set[step / 64] >> step % 64)
			return step + (uint32_t)__builtin_ctzll(set[step / 64] >> step % 64);
	return UINT32_MAX;
}

#define STEPS_EACH(step, guard, set)                                        \
	for (uint32_t step = steps_next(guard, set, 0); step != UINT32_MAX; \
	     step = steps_next(guard, set, step + 1))
