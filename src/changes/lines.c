/*
 * Myers's greedy search for the shortest edit. To bound its memory, it gives up after MAX_EDITS,
 * takes the path that has come furthest, and starts again from there.
 */
#include "changes/lines.h"

#include <string.h>

#include "base/cleanup.h"

enum { MAX_EDITS = 1024, UNREACHED = -1 };

struct search {
	struct line *before, *after;
	int before_count, after_count;
	int *furthest; /* for each number of edits and each diagonal, how far into `before` */
};

struct lines lines_of(struct arena *arena, struct bytes text)
{
	const char *end = text.data + text.length;
	struct lines lines = { 0 };

	for (size_t i = 0; i < text.length; i++)
		lines.count += text.data[i] == '\n' || i + 1 == text.length;
	lines.items = arena_alloc(arena, lines.count * sizeof(*lines.items));
	for (size_t i = 0; i < lines.count; i++) {
		const char *start = i ? lines.items[i - 1].text + lines.items[i - 1].length :
					text.data;
		const char *newline = memchr(start, '\n', (size_t)(end - start));

		lines.items[i] = (struct line){ start,
						(uint32_t)((newline ? newline + 1 : end) - start),
						false };
	}
	return lines;
}

static bool same(const struct line *left, const struct line *right)
{
	return left->length == right->length && memcmp(left->text, right->text, left->length) == 0;
}

/* Diagonals run from -edits to edits, in twos. */
static int *cell(const struct search *search, int edits, int diagonal)
{
	return &search->furthest[edits * (edits + 1) / 2 + (diagonal + edits) / 2];
}

/* How far the last edit leads on this diagonal, and whether that edit is an insertion. */
static int after_last_edit(const struct search *search, int edits, int diagonal, bool *inserts)
{
	int by_insertion = diagonal < edits ? *cell(search, edits - 1, diagonal + 1) : UNREACHED;
	int by_deletion = diagonal > -edits ? *cell(search, edits - 1, diagonal - 1) : UNREACHED;

	if (by_insertion - diagonal > search->after_count)
		by_insertion = UNREACHED;
	by_deletion = by_deletion == UNREACHED || by_deletion == search->before_count ?
			      UNREACHED :
			      by_deletion + 1;
	*inserts = by_insertion >= by_deletion;
	return *inserts ? by_insertion : by_deletion;
}

/* Marks the edits on the way to a cell, and leaves the search with what follows it. */
static void take_path(struct search *search, int edits, int diagonal)
{
	int taken = *cell(search, edits, diagonal);
	int taken_after = taken - diagonal;

	for (bool inserts; edits > 0; edits--) {
		int at = after_last_edit(search, edits, diagonal, &inserts);

		(inserts ? &search->after[at - diagonal - 1] : &search->before[at - 1])
			->is_changed = true;
		diagonal += inserts ? 1 : -1;
	}
	search->before += taken;
	search->before_count -= taken;
	search->after += taken_after;
	search->after_count -= taken_after;
}

static void advance(struct search *search)
{
	for (int edits = 0;; edits++) {
		int best = 0;
		int best_reach = -1;

		for (int diagonal = -edits; diagonal <= edits; diagonal += 2) {
			bool inserts;
			int at = edits ? after_last_edit(search, edits, diagonal, &inserts) : 0;

			while (at != UNREACHED && at < search->before_count &&
			       at - diagonal < search->after_count &&
			       same(&search->before[at], &search->after[at - diagonal]))
				at++;
			*cell(search, edits, diagonal) = at;
			if (at != UNREACHED && 2 * at - diagonal > best_reach) {
				best = diagonal;
				best_reach = 2 * at - diagonal;
			}
		}
		if (edits == MAX_EDITS ||
		    best_reach == search->before_count + search->after_count) {
			take_path(search, edits, best);
			return;
		}
	}
}

void lines_compare(struct lines *before, struct lines *after)
{
	AUTO_FREE int *furthest =
		must_have(malloc(sizeof(int) * (MAX_EDITS + 1) * (MAX_EDITS + 2) / 2));
	struct search search = { before->items, after->items, (int)before->count, (int)after->count,
				 furthest };

	while (search.before_count && search.after_count)
		advance(&search);
	for (int i = 0; i < search.before_count; i++)
		search.before[i].is_changed = true;
	for (int i = 0; i < search.after_count; i++)
		search.after[i].is_changed = true;
}
