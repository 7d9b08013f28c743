/* Gathers held changes into one list with one folder of packs. */
#include "files/changes/stage.h"

#include <sys/file.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define STAGES "staged"

struct stager {
	struct arena *arena;
	struct stage *stage;
	const struct holding *holding;
	bool is_for_apply;
	struct packs *packs;
	const char *folder; /* the one that `from_fd` is of */
	int from_fd;
};

/* A stage that no one has locked was left by a SIGKILL. */
static void remove_leftovers(int stages_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings names = { 0 };

	(void)io_list_dir(&arena, stages_fd, ".", &names);
	ARRAY_EACH(name, &names) {
		AUTO_CLOSE int fd = io_open_exact(stages_fd, *name, O_RDONLY | O_DIRECTORY);

		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			(void)tree_remove(stages_fd, *name);
	}
}

static int open_stage(struct arena *arena, const struct store *store, struct stage *out,
		      struct error *err)
{
	AUTO_CLOSE int stages_fd = io_open_or_make_dir(store->fd, STAGES);

	*out = (struct stage){ .store = store, .folder = io_draft_name(arena), .fd = -1 };
	if (stages_fd >= 0 && flock(stages_fd, LOCK_EX) == 0) {
		remove_leftovers(stages_fd);
		out->fd = io_open_or_make_dir(stages_fd, out->folder);
	}
	if (out->fd < 0 || flock(out->fd, LOCK_EX) < 0)
		return fail_errno(err, "make a folder in %s/" STAGES, store->path);
	return 0;
}

void stage_close(struct stage *stage)
{
	config_unlock(&stage->locks);
	if (stage->fd < 0)
		return;

	AUTO_CLOSE int stages_fd = io_open_folder(stage->store->fd, STAGES);

	/* If it stays, the next stage removes it. */
	(void)tree_remove(stages_fd, stage->folder);
	close_fd(&stage->fd);
}

static int copy_own(const struct stager *stager, const char *id, struct item *item)
{
	AUTO_CONTENTS(contents);

	if (!item_has_contents(item))
		return 0;
	if (contents_open_live(&contents, stager->from_fd, id, item) < 0)
		return -1;
	return packs_add(stager->packs, &contents, false, item);
}

static int add_whole(struct stager *stager, const struct held_change *held)
{
	struct change change = held->change;

	if (held->folder != stager->folder) {
		close_fd(&stager->from_fd);
		stager->folder = held->folder;
		stager->from_fd = io_open_folder(stager->stage->store->fd,
						 arena_printf(stager->arena, "%s/%s", held->folder,
							      held->own_id ? "." : RUN_PACKS));
	}
	if (held->own_id) {
		if (copy_own(stager, held->own_id, &change.after) < 0)
			return -1;
	} else {
		/* Whoever reads a pack that is missing says so. */
		(void)packs_adopt(stager->packs, stager->from_fd, &change.before);
		(void)packs_adopt(stager->packs, stager->from_fd, &change.after);
	}
	if (stager->is_for_apply)
		change_drop_set_id(&change);
	if (change.after.mode && (held->own_id || change.marks & CHANGE_COPIED))
		change_take_owner(&change);
	ARRAY_APPEND(stager->arena, &stager->stage->changes, &change);
	return 0;
}

/* The edits that several runs hold for one config are applied one after another. */
static int add_config(struct stager *stager, const struct held_change *first,
		      const struct held_change *last)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct config_edits edits = { 0 };
	struct change change = last->change;

	for (const struct held_change *held = first; held <= last; held++)
		if (held->change.marks & CHANGE_CONFIG &&
		    holding_read_edit(&arena, stager->stage->store, held,
				      ARRAY_ADD(&arena, &edits)) < 0)
			return -1;

	int differs = config_lay_over(
		&edits, stager->is_for_apply ? CONFIG_AS_IT_IS : CONFIG_WITHOUT_CREDENTIALS,
		stager->packs, &change);

	if (differs > 0)
		ARRAY_APPEND(stager->arena, &stager->stage->changes, &change);
	return differs < 0 ? -1 : 0;
}

static int add_path(struct stager *stager, const struct held_change *first,
		    const struct held_change *last, struct error *err)
{
	struct held_change whole = *last;
	const char *path = last->change.path;

	if (last->change.marks & CHANGE_CONFIG) {
		if (stager->is_for_apply &&
		    config_lock(stager->arena, path, &stager->stage->locks) < 0)
			return fail_errno(err, "make %s.lock, which git holds while it writes",
					  path);
		if (add_config(stager, first, last) == 0)
			return 0;
		if (stager->is_for_apply && (errno == EBADMSG || errno == EFBIG))
			return fail(err,
				    "%s, or the box's version of it, is not a config that git can "
				    "read; discard that path, or name others",
				    path);
		if (stager->is_for_apply)
			return fail_errno(err, "lay the held change over %s", path);
		/* All that can be shown is the box's own text. */
		whole.change.before = (struct item){ 0 };
	}
	return add_whole(stager, &whole) < 0 ? fail_errno(err, "read the held change to %s", path) :
					       0;
}

static int fill(struct stager *stager, struct error *err)
{
	AUTO_PACKS struct packs packs = PACKS_IN(stager->stage->fd);
	const struct holding *holding = stager->holding;
	int result = 0;

	stager->packs = &packs;
	for (size_t first = 0, i = 0; i < holding->count && result == 0; i++) {
		if (i + 1 < holding->count &&
		    text_equal(holding->items[i].change.path, holding->items[i + 1].change.path))
			continue;
		result = add_path(stager, &holding->items[first], &holding->items[i], err);
		first = i + 1;
	}
	close_fd(&stager->from_fd);
	stager->packs = NULL;
	if (result == 0 && packs_flush(&packs) < 0)
		return fail_errno(err, "copy the held changes");
	return result;
}

int stage_for_diff(struct arena *arena, const struct store *store, const struct holding *holding,
		   struct stage *out, struct error *err)
{
	struct stager stager = { .arena = arena, .stage = out, .holding = holding, .from_fd = -1 };

	return open_stage(arena, store, out, err) < 0 ? -1 : fill(&stager, err);
}

static void add_missing_folders(struct arena *arena, struct changes *changes)
{
	const struct changes listed = *changes;
	struct table added = { 0 };

	ARRAY_EACH(change, &listed) {
		const char *path = change->path;

		while (change->marks & CHANGE_APART && change->after.mode && !change->before.mode &&
		       (path = path_parent(arena, path))[1] && !changes_find(&listed, path) &&
		       !table_get(&added, path) &&
		       faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0 &&
		       errno == ENOENT) {
			table_put(arena, &added, path, changes);
			change_take_owner(changes_add(arena, changes, path, &item_nothing,
						      &(struct item){ .mode = S_IFDIR | 0755 }));
		}
	}
	changes_sort(changes);
}

int stage_for_apply(struct arena *arena, const struct store *store, const struct holding *holding,
		    struct stage *out, struct error *err)
{
	struct stager stager = { .arena = arena,
				 .stage = out,
				 .holding = holding,
				 .is_for_apply = true,
				 .from_fd = -1 };

	if (open_stage(arena, store, out, err) < 0 || fill(&stager, err) < 0)
		return -1;
	add_missing_folders(arena, &out->changes);
	/* A folder is applied with what is in it, and is counted as the list has it. */
	ARRAY_EACH(change, &out->changes)
		if (S_ISDIR(change->after.mode))
			change->marks &= ~(uint64_t)CHANGE_QUIET;
	return 0;
}

int stage_replay(const struct replay *replay, const struct store *store, struct stage *stage,
		 struct error *err)
{
	if (stage->fd < 0 && replay_needs_stage(replay) &&
	    open_stage(replay->arena, store, stage, err) < 0)
		return -1;

	AUTO_PACKS struct packs packs = PACKS_IN(stage->fd);

	return replay_result(replay, stage->fd < 0 ? NULL : &packs, false, &stage->changes, err);
}
