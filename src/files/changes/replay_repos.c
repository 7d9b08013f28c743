/* A repository that a replay would remove goes whole, or stays whole if someone has used it. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "files/changes/cursor.h"
#include "files/changes/replay_git.h"
#include "files/rules/git_names.h"

struct search {
	struct replay *replay;
	const char *folder;
};

/* A draft is our own, from a try that was cut short. `git status` rewrites the index. */
static int stop_at_others_work(const struct tree_entry *entry, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct search *search = context;
	const struct replayed *file = table_get(&search->replay->by_path,
						path_join(&arena, search->folder, entry->path));

	if (S_ISDIR(entry->status.st_mode) || io_is_draft_name(entry->name))
		return TREE_GO_ON;
	return file && file->has_begun &&
			       (!file->has_met_others || file->role == ROLE_INDEX ||
				file->role == ROLE_OBJECT) ?
		       TREE_GO_ON :
		       TREE_FAIL;
}

static bool is_going_git_dir(const struct replayed *file)
{
	const char *end = replay_git_dir_end(file->path);

	if (!end || !S_ISDIR(file->found.item.mode) || S_ISDIR(file->state.item.mode) ||
	    !file->is_wanted)
		return false;

	return !*end || git_has_pieces_at(file->path);
}

/* Returns the index of the repository's last file. */
static size_t remove_whole(struct replay *replay, size_t first)
{
	AUTO_CURSOR(cursor);
	struct replayed *top = replay->files.items[first];
	bool is_unused = cursor_folder_of(&cursor, top->path) >= 0 &&
			 tree_visit(cursor.fd, path_name(top->path), stop_at_others_work,
				    &(struct search){ replay, cursor.folder }) == 0;
	bool is_moved = false;
	size_t last = first;

	while (last + 1 < replay->files.count &&
	       path_within(replay->files.items[last + 1]->path, top->path))
		is_moved |= replay->files.items[++last]->is_moved_away;
	for (size_t i = first; i <= last; i++) {
		struct replayed *file = replay->files.items[i];

		file->is_settled = true;
		if (!is_unused)
			replay_keep(file);
		else if (i > first)
			version_set(&file->state, &item_nothing);
	}
	/* The repository would otherwise be split between its old path and its new one. */
	if (!is_unused && is_moved) {
		top->conflicts = true;
		version_set(&top->state, &item_nothing);
	} else if (!is_unused) {
		replay_note(replay, "%s stays, since it holds others' work", top->path);
	}
	return last;
}

/* A linked work tree or a submodule finds its git directory through a file called ".git". */
static void keep_pointer(struct replay *replay, struct replayed *file)
{
	if (!text_equal(path_name(file->path), ".git") || !S_ISREG(file->found.item.mode) ||
	    file->state.item.mode || file->is_moved_away)
		return;

	const char *named = text_after(replay_first_line(replay, &file->found), "gitdir: ");
	const char *folder = path_parent(replay->arena, file->path);
	const struct replayed *git_dir =
		named ? table_get(&replay->by_path, path_join(replay->arena, folder, named)) : NULL;

	if (git_dir && git_dir->is_settled && S_ISDIR(git_dir->state.item.mode))
		replay_keep(file);
}

void replay_settle_repositories(struct replay *replay)
{
	for (size_t i = 0; i < replay->files.count; i++)
		if (is_going_git_dir(replay->files.items[i]))
			i = remove_whole(replay, i);
	ARRAY_EACH(file, &replay->files)
		keep_pointer(replay, *file);
}
