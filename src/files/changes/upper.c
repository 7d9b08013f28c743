/*
 * Reads the upper layer of an overlay as changes, in a files worker. In that layer a deletion is a
 * character device, and a folder that was deleted and made again has the "opaque" attribute. The
 * real files may be huge, and the overlay leaves them as they are, so they are not stored.
 */
#include "files/changes/upper.h"

#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "files/changes/cursor.h"

struct reader {
	const struct upper *upper;
	struct cursor real;
	char path[PATH_MAX];
	const char *deleted_in; /* the folder of what is being listed as deleted */
	size_t replaced_length; /* of the outermost folder that hides the real one; or 0 */
	size_t held_length;	/* the same for one that takes the place of a file */
};

static void add(const struct reader *reader, const char *path, struct item before,
		const struct item *after)
{
	const struct upper *upper = reader->upper;
	uint64_t marks = CHANGE_APPENDED;

	if (before.mode)
		before.flags |= ITEM_UNREAD;
	if (item_has_contents(&before) && before.ctime_ns > upper->started_ns)
		marks |= CHANGE_STALE;
	if (!before.mode && !reader->held_length)
		marks |= CHANGE_ARRIVING;
	changes_add(upper->arena, upper->changes, path, &before, after)->marks = marks;
}

static int visit_deleted(const struct tree_entry *entry, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct reader *reader = context;
	const char *path = path_join(&arena, reader->deleted_in, entry->path);

	if (S_ISDIR(entry->status.st_mode) &&
	    (strlen(path) > ITEM_MAX_FOLDER_PATH ||
	     faccessat(entry->dir_fd, entry->name, R_OK | X_OK, AT_EACCESS) < 0))
		return TREE_SKIP;
	add(reader, path, item_of(&entry->status), &item_nothing);
	return TREE_GO_ON;
}

/* Lists what is in the real folder as deleted, but for the names in `upper_fd`. */
static int delete_contents(struct reader *reader, int upper_fd)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int fd = io_open_folder(AT_FDCWD, reader->path);
	struct strings names = { 0 };

	if (fd < 0 || io_list_dir(&arena, fd, ".", &names) < 0)
		return -1;
	reader->deleted_in = reader->path;
	ARRAY_EACH(name, &names)
		if ((upper_fd < 0 ||
		     faccessat(upper_fd, *name, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) < 0) &&
		    tree_visit(fd, *name, visit_deleted, reader) < 0)
			return -1;
	return 0;
}

static int enter_folder(struct reader *reader, const struct tree_entry *entry,
			const struct item *real)
{
	AUTO_CLOSE int fd = io_open_exact(entry->dir_fd, entry->name, O_RDONLY | O_DIRECTORY);
	char value = 0;

	if (fd < 0)
		return -1;
	if (!reader->held_length && real->mode && !S_ISDIR(real->mode))
		reader->held_length = strlen(reader->path);
	if (!reader->replaced_length && fgetxattr(fd, "user.overlay.opaque", &value, 1) == 1 &&
	    value == 'y')
		reader->replaced_length = strlen(reader->path);
	return reader->replaced_length && S_ISDIR(real->mode) ? delete_contents(reader, fd) : 0;
}

/*
 * Stores a file's contents. Returns 1 if they differ from the real file's, 0, or -1. They may be
 * the same, since merely opening a file for writing copies it up.
 */
static int keep_contents(struct reader *reader, const struct tree_entry *entry,
			 const struct item *real, struct item *item)
{
	AUTO_CONTENTS(ours);
	AUTO_CONTENTS(theirs);

	if (contents_open_live(&ours, entry->dir_fd, entry->name, item) < 0)
		return -1;
	if (real->mode == item->mode &&
	    contents_open_live(&theirs, reader->real.fd, path_name(reader->path), real) == 0 &&
	    contents_equal(&ours, &theirs))
		return 0;
	return packs_add(reader->upper->packs, &ours, true, item) < 0 ? -1 : 1;
}

static int visit(const struct tree_entry *entry, void *context)
{
	struct reader *reader = context;
	const struct upper *upper = reader->upper;
	struct item item = S_ISCHR(entry->status.st_mode) ? (struct item){ 0 } :
							    item_of(&entry->status);
	struct item real = { 0 };
	int differs = 0;

	text_format(reader->path, sizeof(reader->path), "%s%s", upper->root,
		    entry->path + strlen(path_name(upper->place)));
	if (S_ISDIR(item.mode) && strlen(reader->path) > ITEM_MAX_FOLDER_PATH)
		return TREE_SKIP;
	if (cursor_folder_of(&reader->real, reader->path) < 0 ?
		    !io_has_no_way() :
		    item_look(reader->real.fd, path_name(reader->path), &real) < 0)
		return TREE_FAIL;
	if (item_has_contents(&item) && (differs = keep_contents(reader, entry, &real, &item)) < 0)
		return TREE_FAIL;
	/* If the user has moved or deleted the real tree, nothing arrives in its place. */
	if (!real.mode && text_equal(reader->path, upper->root))
		reader->held_length = strlen(reader->path);
	if (differs || real.mode != item.mode)
		add(reader, reader->path, real, &item);
	if (S_ISDIR(item.mode))
		return enter_folder(reader, entry, &real);
	return S_ISDIR(real.mode) ? delete_contents(reader, -1) : 0;
}

static int leave(const struct tree_entry *entry, void *context)
{
	struct reader *reader = context;
	size_t length = strlen(reader->upper->root) + strlen(entry->path) -
			strlen(path_name(reader->upper->place));

	if (reader->replaced_length == length)
		reader->replaced_length = 0;
	if (reader->held_length == length)
		reader->held_length = 0;
	return 0;
}

int upper_compare(const struct upper *upper, struct error *err)
{
	AUTO_CURSOR(top);
	struct reader reader = { .upper = upper, .real.fd = -1 };
	int result = cursor_folder_of(&top, upper->place) < 0 ?
			     -1 :
			     tree_walk(top.fd, path_name(upper->place),
				       &(struct tree_visitor){ visit, leave, &reader });

	cursor_close(&reader.real);
	return result < 0 ? fail_errno(err, "find out what the box did to %s",
				       *reader.path ? reader.path : upper->root) :
			    0;
}
