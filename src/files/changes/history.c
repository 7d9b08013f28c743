/* Puts a run's journal and its list of changes together, as steps that lead back. */
#include "files/changes/history.h"

#include <sys/param.h>

int history_load(struct arena *arena, int run_fd, int packs_fd, bool is_live, struct history *out,
		 struct error *err)
{
	if (journal_load(arena, packs_fd, is_live, &out->journal, err) < 0 ||
	    changes_load(arena, run_fd, RUN_CHANGED, &out->listed, err) < 0)
		return -1;
	out->checkpoints = MAX(out->journal.checkpoints, out->listed.count > 0);
	return 0;
}

bool history_has_changes(const struct history *history, const struct strings *paths)
{
	ARRAY_EACH(change, &history->listed)
		if (!(change->marks & CHANGE_QUIET) && change_is_within(change, paths))
			return true;
	ARRAY_EACH(segment, &history->journal)
		ARRAY_EACH(each, &segment->steps) {
			const struct journal_step *step = *each;
			bool is_void = step->kind != STEP_MOVE &&
				       step->before.mode == step->after.mode &&
				       (!item_has_contents(&step->after) ||
					item_is_untouched(&step->before, &step->after));

			if (!is_void && !(step->marks & CHANGE_QUIET) &&
			    (path_is_named(step->path, paths) ||
			     path_is_named(journal_destination(step), paths)))
				return true;
		}
	return history->journal.damaged.count;
}

static void add_segment(struct arena *arena, const struct undones *undone,
			const struct segment *segment, bool is_silent, struct replay_steps *steps)
{
	for (size_t i = segment->steps.count; i-- > 0;) {
		const struct journal_step *step = segment->steps.items[i];

		if (undone_covers(undone, step->path, segment->checkpoint, step->time_ns) ||
		    undone_covers(undone, journal_destination(step), segment->checkpoint,
				  step->time_ns))
			continue;
		*ARRAY_ADD(arena, steps) = (struct replay_step){
			.path = step->path,
			.source = step->kind == STEP_MOVE ? journal_destination(step) : NULL,
			.from = &step->after,
			.to = &step->before,
			.marks = step->marks,
			.kind = step->kind,
			.is_silent = is_silent
		};
	}
}

struct replay_steps history_steps(struct arena *arena, const struct history *history, size_t from,
				  size_t to)
{
	struct replay_steps steps = { .capacity = history->listed.count };

	ARRAY_EACH(segment, &history->journal)
		steps.capacity += segment->checkpoint > from ? segment->steps.count : 0;
	steps.items = arena_alloc(arena, steps.capacity * sizeof(*steps.items));
	if (from < history->checkpoints && to >= history->checkpoints)
		ARRAY_EACH(change, &history->listed)
			if (!undone_covers(&history->undone, change->path, history->checkpoints, 0))
				replay_add_list(arena,
						&(struct changes){ .items = change, .count = 1 },
						true, &steps);
	for (size_t i = history->journal.count; i-- > 0;) {
		const struct segment *segment = &history->journal.items[i];

		if (segment->checkpoint > from)
			add_segment(arena, &history->undone, segment, segment->checkpoint > to,
				    &steps);
	}
	return steps;
}

uint64_t history_count(const struct history *history, int packs_fd, size_t from, size_t to)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct replay replay = { .arena = &arena,
				 .purpose = REPLAY_COUNT,
				 .packs_fd = packs_fd,
				 .paths = &(struct strings){ 0 } };
	struct replay_steps steps = { 0 };
	struct changes changes;
	struct error unused;

	/* No contents are looked for, so later steps do not matter. */
	if (from < history->checkpoints && to >= history->checkpoints)
		replay_add_list(&arena, &history->listed, true, &steps);
	for (size_t i = history->journal.count; i-- > 0;)
		if (history->journal.items[i].checkpoint > from &&
		    history->journal.items[i].checkpoint <= to)
			add_segment(&arena, &history->undone, &history->journal.items[i], false,
				    &steps);
	replay_play(&replay, &steps);
	(void)replay_result(&replay, NULL, false, &changes, &unused);
	return changes_count(&changes);
}
