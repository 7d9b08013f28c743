/*
 * `hide`, `protect` and `undo` for a path that is granted late. It gets a journal and a watcher of
 * its own, since a new search of the whole box would take what the box has planted for the user's.
 */
#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "guard/journal.h"
#include "supervisor/state.h"

/* The code that guards a run, pointed at this path alone. */
struct stand_in {
	struct supervisor supervisor;
	struct run_request request;
};

static struct supervisor *stand_in_for(struct stand_in *room, const struct supervisor *supervisor,
				       struct late_guard *guard)
{
	room->request = *supervisor->request;
	room->request.run_id = guard->journal;
	room->supervisor = *supervisor;
	room->supervisor.request = &room->request;
	room->supervisor.plan = &guard->plan;
	room->supervisor.guarding = guard->guarding;
	return &room->supervisor;
}

static bool is_in_tree(struct arena *arena, const struct tree *tree, const char *path)
{
	for (; path_within(path, tree->root); path = path_parent(arena, path)) {
		if (table_get(&tree->excluded, path))
			return false;
		if (text_equal(path, tree->root))
			return true;
	}
	return false;
}

/* The run's own guard says what a snapshot skips, so it learns where patterns start here. */
static int take_snapshot(struct supervisor *supervisor, struct late_guard *guard, struct error *err)
{
	struct plan *plan = supervisor->plan;
	struct guard *own = plan->survey.repos.guard;
	struct tree tree = guard->plan.trees.items[0];

	ARRAY_EACH(earlier, &plan->trees) {
		if (is_in_tree(supervisor->arena, earlier, tree.root))
			return 0;
		if (path_within(earlier->root, tree.root))
			table_put(supervisor->arena, &tree.excluded, earlier->root, plan);
	}
	ARRAY_EACH(note, &guard->plan.survey.repos.guard->notes)
		if (note->kind == NOTE_START && text_equal(note->path, tree.root))
			guard_note(own, *note);
	own->unwalked.count = 0;
	if (journal_save(own, supervisor->guarding.journal_fd, err) < 0 ||
	    trees_prepare(supervisor->arena,
			  &(struct tree_keeper){ supervisor->request->store, &supervisor->run, own,
						 true },
			  &tree, plan->trees.count, err) < 0)
		return -1;
	*ARRAY_ADD(supervisor->arena, &plan->trees) = tree;
	return 0;
}

int late_guard_start(struct supervisor *supervisor, struct late_guard *guard, struct error *err)
{
	struct grants *grants = &supervisor->grants;
	struct stand_in room;

	if (guard->plan.trees.count && take_snapshot(supervisor, guard, err) < 0)
		return -1;
	guard->journal = arena_printf(supervisor->arena, LATE_JOURNAL_MARK "%zu.%s",
				      grants->guard_count, supervisor->request->run_id);
	grants->guards[grants->guard_count++] = guard;

	int result = guarding_record(stand_in_for(&room, supervisor, guard), err);

	guard->guarding = room.supervisor.guarding;
	return result;
}

int late_guard_watch(struct supervisor *supervisor, struct late_guard *guard, struct error *err)
{
	struct stand_in room;
	int result = guarding_watch_at_once(stand_in_for(&room, supervisor, guard), err);

	guard->guarding = room.supervisor.guarding;
	return result;
}

size_t grants_watch(const struct grants *grants, struct pollfd *slots)
{
	for (size_t i = 0; i < grants->guard_count; i++)
		slots[i] = (struct pollfd){ grants->guards[i]->guarding.channel_fd, POLLIN, 0 };
	return grants->guard_count;
}

void grants_finish(struct supervisor *supervisor)
{
	struct grants *grants = &supervisor->grants;
	struct guarding *own = &supervisor->guarding;

	close_fd(&grants->readme_fd);
	for (size_t i = 0; i < grants->paths.count; i++)
		close_fd(&grants->grafts[i].mount_fd);
	for (size_t i = 0; i < grants->guard_count; i++) {
		struct stand_in room;
		struct supervisor *stand_in = stand_in_for(&room, supervisor, grants->guards[i]);

		guarding_finish(stand_in);
		supervisor->notices = stand_in->notices;
		own->late_sweep_failed |= stand_in->guarding.sweep_failed;
		ARRAY_EACH(news, &stand_in->guarding.ending.news)
			strings_add(supervisor->arena, &own->ending.news, *news);
	}
}
