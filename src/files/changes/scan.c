/*
 * Takes a snapshot, in a files worker. It walks the tree and the base snapshot's manifest side by
 * side, both in the order of item_compare_paths(), so memory does not grow with either. A box may
 * have written every name and byte of the tree, and no link in it is followed.
 */
#include "files/changes/scan.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "files/changes/progress.h"
#include "files/rules/class.h"
#include "files/rules/spare.h"
#include "store/made.h"

enum { TRIES = 4 };

struct scanner {
	const struct scan *scan;
	struct arena arena;
	struct records base, out;
	struct item next; /* of the base, at base.path; nothing at its end */
	char path[PATH_MAX];
	size_t root_length, name_length;
	struct {
		ARRAY_BODY(struct spot);
	} spots; /* of the folders on the way, and beyond `depth` only for their room */
	size_t depth;
	struct progress progress;
	int made_fd;
};

static int read_base(struct scanner *scanner)
{
	int got = records_read(&scanner->base, &scanner->next, sizeof(scanner->next));

	if (got <= 0)
		scanner->next.mode = 0;
	/* Unless changes are wanted, the base only saves work. */
	return got < 0 && scanner->scan->changes ? -1 : 0;
}

static void note_change(const struct scanner *scanner, const char *path, const struct item *before,
			const struct item *after)
{
	if (scanner->scan->changes && !(before->flags & ITEM_OPAQUE))
		changes_add(scanner->scan->arena, scanner->scan->changes, path, before, after);
}

/* Reads the base up to `path`, or for NULL to its end, and notes what it passes as deleted. */
static int find_in_base(struct scanner *scanner, const char *path, struct item *out)
{
	*out = (struct item){ 0 };
	while (scanner->next.mode) {
		int order = path ? item_compare_paths(scanner->base.path, path) : -1;

		if (order > 0)
			break;
		if (order == 0)
			*out = scanner->next;
		else
			note_change(scanner, scanner->base.path, &scanner->next, &item_nothing);
		if (read_base(scanner) < 0)
			return -1;
	}
	return 0;
}

static void spare_if_no_secret(const struct scanner *scanner, const struct tree_entry *entry,
			       struct spot *spot)
{
	const struct walk_entry seen = { .dir_fd = entry->dir_fd,
					 .name = entry->name,
					 .path = scanner->path,
					 .type = entry->status.st_mode & S_IFMT,
					 .spot = spot,
					 .folder = spot - 1 };

	if (!scanner->scan->is_private &&
	    spare_entry(scanner->scan->guard, scanner->made_fd, &seen))
		spot_spare(scanner->scan->guard, spot, S_ISDIR(seen.type));
}

/* NULL without a guard. */
static const struct spot *find_spot(struct scanner *scanner, const struct tree_entry *entry)
{
	const struct guard *guard = scanner->scan->guard;

	if (!guard)
		return NULL;
	if (scanner->depth == scanner->spots.count)
		ARRAY_ADD(&scanner->arena, &scanner->spots)->live =
			arena_alloc(&scanner->arena, guard->set_words * sizeof(uint64_t));

	struct spot *spot = &scanner->spots.items[scanner->depth];

	if (scanner->depth == 0) {
		*spot = spot_at(&scanner->arena, guard, scanner->path);
		/* A grant inside a skipped folder was asked for by name, so it is not skipped. */
		spot->winners[GUARD_SKIP] = RULE_NONE;
	} else if (S_ISDIR(entry->status.st_mode) || spot_names(guard, spot - 1, entry->name)) {
		*spot = spot_step(guard, spot - 1, entry->name, spot->live);
		spare_if_no_secret(scanner, entry, spot);
	} else {
		return spot - 1;
	}
	return spot;
}

/* git's objects are only spared the guard's search, and a branch may have any name. */
static bool is_skipped(const struct scan *scan, const struct spot *spot)
{
	return !scan->keeps_skipped && spot_rule(scan->guard, spot, GUARD_SKIP) &&
	       spot->git == PLACE_NONE;
}

static bool is_secret(const struct scanner *scanner, const struct tree_entry *entry,
		      const struct spot *spot)
{
	const struct scan *scan = scanner->scan;

	if (scan->is_private || !S_ISREG(entry->status.st_mode))
		return false;
	/* Only its class tells whether the user has freed git-crypt's keys. */
	return spot->git == PLACE_KEYS ?
		       class_at(scan->guard, scanner->path, S_IFREG, NULL).is_hidden :
		       spot_rule(scan->guard, spot, GUARD_HIDE) != NULL;
}

static uint32_t flags_of(struct scanner *scanner, const struct tree_entry *entry,
			 const struct item *before)
{
	const struct scan *scan = scanner->scan;
	mode_t mode = entry->status.st_mode;

	if ((scan->changes && before->flags & ITEM_OPAQUE) ||
	    (scan->excluded && table_get(scan->excluded, scanner->path)) ||
	    (S_ISDIR(mode) && strlen(scanner->path) > ITEM_MAX_FOLDER_PATH) || S_ISCHR(mode) ||
	    S_ISBLK(mode))
		return ITEM_OPAQUE;

	const struct spot *spot = find_spot(scanner, entry);

	if (spot && is_secret(scanner, entry, spot))
		return ITEM_SECRET | ITEM_UNREAD;
	return spot && is_skipped(scan, spot) ? ITEM_OPAQUE | ITEM_SKIPPED : 0;
}

static bool is_like_before(const struct scanner *scanner, const struct contents *live,
			   const struct item *before, const struct item *item)
{
	AUTO_CONTENTS(stored);

	return (before->mode & S_IFMT) == (item->mode & S_IFMT) && before->size == item->size &&
	       !(before->flags & (ITEM_OPAQUE | ITEM_UNREAD)) &&
	       contents_open_stored(&stored, scanner->scan->base_fd, before) == 0 &&
	       contents_equal(&stored, live);
}

static bool reuse(const struct scanner *scanner, const struct item *before, struct item *item)
{
	item->pack = before->pack;
	item->offset = before->offset;
	return packs_adopt(scanner->scan->packs, scanner->scan->base_fd, before);
}

/* Stores a file's contents. Returns 1 if they differ from the base's, 0, or -1. */
static int keep_contents(struct scanner *scanner, const struct tree_entry *entry,
			 const struct item *before, struct item *item)
{
	bool untouched = item_is_untouched(before, item);

	if (untouched && !before->flags && reuse(scanner, before, item))
		return 0;

	AUTO_CONTENTS(live);

	if (contents_open_live(&live, entry->dir_fd, entry->name, item) < 0) {
		item->flags |= ITEM_UNREAD;
		return errno == EACCES || errno == EPERM ? !untouched : -1;
	}
	if (is_like_before(scanner, &live, before, item) && reuse(scanner, before, item))
		return 0;
	progress_add(&scanner->progress, item->size);
	return packs_add(scanner->scan->packs, &live, scanner->scan->is_private, item) < 0 ? -1 : 1;
}

/* Someone may be writing the file. If it will not hold still, it counts as unreadable. */
static int keep_moving_contents(struct scanner *scanner, const struct tree_entry *entry,
				const struct item *before, struct item *item)
{
	for (int i = 0; i < TRIES; i++) {
		int differs = item_has_contents(item) ?
				      keep_contents(scanner, entry, before, item) :
				      0;

		if (differs >= 0 || (errno != ESTALE && errno != ENOENT))
			return differs;
		if (item_look(entry->dir_fd, entry->name, item) < 0)
			return -1;
	}
	item->flags |= ITEM_UNREAD;
	return 1;
}

static int visit(const struct tree_entry *entry, void *context)
{
	struct scanner *scanner = context;
	struct item item = item_of(&entry->status);
	struct item before;
	int differs = 0;

	text_copy(scanner->path + scanner->root_length,
		  sizeof(scanner->path) - scanner->root_length, entry->path + scanner->name_length);
	if (find_in_base(scanner, scanner->path, &before) < 0)
		return TREE_FAIL;
	item.flags |= flags_of(scanner, entry, &before);
	progress_add(&scanner->progress, 0);
	if (item.flags & ITEM_SECRET)
		differs = !item_is_untouched(&before, &item);
	else if (!(item.flags & ITEM_OPAQUE) &&
		 (differs = keep_moving_contents(scanner, entry, &before, &item)) < 0)
		return TREE_FAIL;
	if (S_ISDIR(item.mode) &&
	    faccessat(entry->dir_fd, entry->name, R_OK | X_OK, AT_EACCESS) < 0)
		item.flags |= ITEM_UNREAD;
	if (!(item.flags & ITEM_OPAQUE) && (differs || before.mode != item.mode))
		note_change(scanner, scanner->path, &before, &item);
	if (item.mode && records_write(&scanner->out, scanner->path, &item, sizeof(item)) < 0)
		return TREE_FAIL;
	if (!S_ISDIR(entry->status.st_mode) || item.flags & (ITEM_OPAQUE | ITEM_UNREAD))
		return TREE_SKIP;
	scanner->depth++;
	return TREE_GO_ON;
}

static int leave(const struct tree_entry *entry, void *context)
{
	(void)entry;
	((struct scanner *)context)->depth--;
	return 0;
}

static int walk(struct scanner *scanner)
{
	const struct scan *scan = scanner->scan;
	AUTO_CLOSE int parent_fd = io_open_folder(AT_FDCWD,
						  path_parent(&scanner->arena, scan->place));
	struct item unused;

	if (parent_fd < 0 && !io_has_no_way())
		return -1;
	if (scan->base_fd >= 0 &&
	    (records_open(&scanner->base, scan->base_fd, MANIFEST) == 0 ? read_base(scanner) < 0 :
									  scan->changes != NULL))
		return -1;
	if (records_create(&scanner->out, scan->packs->fd, NULL) < 0 ||
	    (parent_fd >= 0 && tree_walk(parent_fd, path_name(scan->place),
					 &(struct tree_visitor){ visit, leave, scanner }) < 0) ||
	    find_in_base(scanner, NULL, &unused) < 0 || packs_flush(scan->packs) < 0)
		return -1;
	return records_commit(&scanner->out, scan->packs->fd, MANIFEST);
}

int scan_tree(const struct scan *scan, struct error *err)
{
	size_t known = scan->changes ? scan->changes->count : 0;
	AUTO_CLOSE int made_fd = scan->guard ? io_open_exact(scan->store->fd, MADE_FOLDER, O_PATH) :
					       -1;

	/* The walk gives up if a folder is moved from under it, as another box may do. */
	for (int tries = 1;; tries++) {
		struct scanner scanner = { .scan = scan,
					   .root_length = strlen(scan->root),
					   .name_length = strlen(path_name(scan->place)),
					   .made_fd = made_fd,
					   .progress.activity = scan->activity };

		text_copy(scanner.path, sizeof(scanner.path), scan->root);

		int result = walk(&scanner) < 0 ?
				     fail_errno(err, "keep a copy of %s", scanner.path) :
				     0;
		bool is_worth_another = result < 0 && errno == ESTALE && tries < TRIES;

		records_close(&scanner.base);
		records_close(&scanner.out);
		arena_free(&scanner.arena);
		if (!is_worth_another)
			return result;
		if (scan->changes)
			scan->changes->count = known;
	}
}
