/* A branch or index that the user has made since is no conflict, yet may need the objects. */
#include "changes/objects.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "changes/cursor.h"

struct search {
	const struct changes *undoing;
	const char *folder;
};

static int stop_at_later_work(const struct tree_entry *entry, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct search *search = context;

	if (S_ISDIR(entry->status.st_mode))
		return text_equal(entry->name, "objects") ? TREE_SKIP : TREE_GO_ON;
	/* A draft is our own, from an undo that was cut short. */
	if (item_of(&entry->status).ctime_ns < search->undoing->header.time_ns ||
	    text_after(entry->name, ".agentbox-"))
		return TREE_GO_ON;
	return changes_find(search->undoing, path_join(&arena, search->folder, entry->path)) ?
		       TREE_GO_ON :
		       TREE_FAIL;
}

static bool has_moved_on(const struct changes *undoing, const char *git_dir)
{
	AUTO_CURSOR(cursor);

	return cursor_folder_of(&cursor, git_dir) < 0 ||
	       tree_walk(cursor.fd, path_name(git_dir),
			 &(struct tree_visitor){ stop_at_later_work, NULL,
						 &(struct search){ undoing, cursor.folder } }) < 0;
}

void objects_spare(struct changes *undoing, bool is_partial)
{
	AUTO_ARENA struct arena arena = { 0 };
	bool *is_spared = arena_alloc(&arena, undoing->count);
	const char *objects = NULL;
	bool spares = false;
	size_t kept = 0;

	for (size_t i = 0; i < undoing->count; i++) {
		const struct change *change = &undoing->items[i];
		const char *in_git = strstr(change->path, ".git/");
		const char *end = in_git ? strstr(in_git, "/objects/") : NULL;

		if (!end || change->after.mode)
			continue;
		if (!objects || !path_within(change->path, objects)) {
			const char *git_dir = arena_copy(&arena, change->path,
							 (size_t)(end - change->path));

			objects = path_join(&arena, git_dir, "objects");
			spares = (is_partial && !changes_find(undoing, git_dir)) ||
				 has_moved_on(undoing, git_dir);
		}
		is_spared[i] = spares;
	}
	for (size_t i = 0; i < undoing->count; i++)
		if (!is_spared[i])
			undoing->items[kept++] = undoing->items[i];
	undoing->count = kept;
}
