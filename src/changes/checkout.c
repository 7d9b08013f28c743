/* The copy is made from the snapshot, so the two agree whatever the user does meanwhile. */
#include "changes/checkout.h"

#include "base/cleanup.h"
#include "base/copy.h"
#include "base/path.h"
#include "base/tree.h"
#include "changes/cursor.h"
#include "changes/progress.h"
#include "changes/scan.h"

/* A mount cannot be removed or renamed, so only a folder that is large gets an overlay. */
enum { SMALL_FILES = 1000, SMALL_BYTES = 16 << 20 };

struct tally {
	uint64_t files, bytes;
};

static int count_while_small(const struct tree_entry *entry, void *context)
{
	struct tally *tally = context;

	tally->bytes += (uint64_t)entry->status.st_size;
	return ++tally->files > SMALL_FILES || tally->bytes > SMALL_BYTES ? TREE_FAIL : TREE_GO_ON;
}

/* Something for a mask, a pin or another grant to be mounted on. */
static int put_placeholder(const struct item *item, int dir_fd, const char *name)
{
	if (S_ISLNK(item->mode))
		return symlinkat(".", dir_fd, name);
	return S_ISDIR(item->mode) ? mkdirat(dir_fd, name, 0) : mknodat(dir_fd, name, S_IFREG, 0);
}

/* Returns 1 if it needs an overlay, 0, or -1. */
static int put_skipped(const char *path, const struct item *item, int dir_fd)
{
	AUTO_CURSOR(real);
	const char *name = path_name(path);
	int real_fd = cursor_folder_of(&real, path);

	if ((!S_ISDIR(item->mode) ||
	     tree_walk(real_fd, name,
		       &(struct tree_visitor){ count_while_small, NULL, &(struct tally){ 0 } }) ==
		     0) &&
	    copy_tree(real_fd, name, dir_fd) == 0)
		return 0;
	if (errno == ENOSPC || errno == EDQUOT || tree_remove(dir_fd, name) < 0 ||
	    put_placeholder(item, dir_fd, name) < 0)
		return -1;
	return S_ISDIR(item->mode);
}

/* Turns the item into the copy's. The copy is the caller's own, whoever has the real one. */
static int put_item(const struct checkout *checkout, struct item *item, int dir_fd,
		    const char *name)
{
	struct item copy;

	item->uid = geteuid();
	item->gid = getegid();
	if (item->flags & (ITEM_OPAQUE | ITEM_UNREAD)) {
		item->flags = ITEM_OPAQUE;
		return put_placeholder(item, dir_fd, name);
	}
	if ((S_ISDIR(item->mode) ? mkdirat(dir_fd, name, 0700) < 0 ||
					   fchmodat(dir_fd, name, item->mode & 07777, 0) < 0 :
				   contents_put(checkout->snapshot_fd, item, dir_fd, name) < 0) ||
	    item_look(dir_fd, name, &copy) < 0)
		return -1;
	/* Its mtime is the real file's, so a write within this tick shows all the same. */
	copy.flags = item->flags & ITEM_RECENT;
	copy.pack = item->pack;
	copy.offset = item->offset;
	*item = copy;
	return 0;
}

int checkout_tree(struct arena *arena, const struct checkout *checkout, struct strings *uncopied,
		  struct error *err)
{
	AUTO_PACKS struct packs packs = PACKS_IN(checkout->base_fd);
	AUTO_RECORDS struct records real = { 0 };
	AUTO_RECORDS struct records base = { 0 };
	AUTO_CURSOR(cursor);
	struct progress progress = { .activity = checkout->activity };
	struct item item;
	int result = records_open(&real, checkout->snapshot_fd, MANIFEST) < 0 ?
			     -1 :
			     records_create(&base, checkout->base_fd, NULL);

	while (result >= 0 && (result = records_read(&real, &item, sizeof(item))) > 0) {
		AUTO_ARENA struct arena scratch = { 0 };
		const char *place = path_moved(&scratch, real.path, checkout->root,
					       checkout->place);
		int dir_fd = cursor_folder_of(&cursor, place);

		progress_add(&progress, item.flags & ITEM_OPAQUE ? 0 : item.size);
		result = item.flags & ITEM_SKIPPED ?
				 put_skipped(real.path, &item, dir_fd) :
				 put_item(checkout, &item, dir_fd, path_name(place));
		if (result > 0)
			strings_add(arena, uncopied, arena_text(arena, real.path));
		if (result >= 0 && !(item.flags & ITEM_OPAQUE) &&
		    !packs_adopt(&packs, checkout->snapshot_fd, &item))
			result = -1;
		if (result >= 0)
			result = records_write(&base, real.path, &item, sizeof(item));
	}
	if (result < 0 || records_commit(&base, checkout->base_fd, MANIFEST) < 0)
		return fail_errno(err, "copy %s for review",
				  real.length ? real.path : checkout->root);
	return 0;
}
