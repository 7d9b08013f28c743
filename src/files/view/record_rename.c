/*
 * Tells the journal of a rename. A small file is recorded as removed at one path and made at the
 * other, so that an editor's way of saving comes out as an edit. A large file, and each file in a
 * folder, is recorded as moved. That stores no contents, and so none of the user's secrets.
 */

#include "base/tree.h"
#include "files/changes/classifier.h"
#include "files/view/ops.h"
#include "files/view/record.h"

/* An exchange has both trees leave before either arrives. */
enum phase { LEAVING = 1, ARRIVING = 2 };

/* An unreadable folder can be moved all the same, so the walk makes it readable for a moment. */
struct unlocked {
	int fd;
	mode_t mode;
	size_t path_length;
};

struct walk {
	struct server *server;
	const struct place *from, *to;
	const char *from_path, *to_path;
	unsigned int phases;
	struct classifier classifiers[2];
	struct {
		ARRAY_BODY(struct unlocked);
	} unlocked; /* the folders that the walk is in, whose modes it must restore */
};

static bool fits(const char *path)
{
	return strlen(path) <= RECORD_MAX_PATH;
}

static struct journal_file file_at(struct walk *walk, bool is_new, const struct tree_entry *entry,
				   const char *path)
{
	struct classifier *classifier = &walk->classifiers[is_new];
	struct journal_file file = record_file_of(walk->server, is_new ? walk->to : walk->from,
						  path);

	if (strchr(entry->path, '/') && fits(path)) {
		const struct path_class class = classify(classifier, path, entry->status.st_mode);

		record_classify(walk->server, &class,
				&classifier->spots.items[classifier->depth + 1], &file);
	}
	file.dir_fd = entry->dir_fd;
	file.item = is_new ? (struct item){ 0 } : item_of(&entry->status);
	return file;
}

/* Git's own files are merged by their paths, whatever they were called before. */
static bool is_move(const struct walk *walk, const struct journal_file *old)
{
	enum git_file git = walk->to->class.git;

	if (walk->phases != (LEAVING | ARRIVING) || !item_has_contents(&old->item))
		return false;
	return S_ISDIR(walk->from->real.st_mode) ||
	       (old->item.size >= PACK_LARGE_BYTES && (git == GIT_NONE || git == GIT_OBJECT));
}

/* A failure needs no report: the walk then fails to enter the folder. */
static void unlock(struct walk *walk, const struct tree_entry *entry)
{
	const mode_t needed = S_IRUSR | S_IXUSR;
	mode_t mode = entry->status.st_mode & 07777;

	if (!S_ISDIR(entry->status.st_mode) || (mode & needed) == needed)
		return;

	AUTO_CLOSE int fd = io_open_folder(entry->dir_fd, entry->name);

	if (fd >= 0 && chmod(FD_PATH(fd), mode | needed) == 0)
		*ARRAY_ADD(walk->classifiers[0].arena, &walk->unlocked) =
			(struct unlocked){ take_fd(&fd), mode, strlen(entry->path) };
}

static void lock_again(struct walk *walk, size_t path_length)
{
	int cause = errno;

	while (walk->unlocked.count &&
	       walk->unlocked.items[walk->unlocked.count - 1].path_length >= path_length) {
		struct unlocked *folder = &walk->unlocked.items[--walk->unlocked.count];

		(void)chmod(FD_PATH(folder->fd), folder->mode);
		close_fd(&folder->fd);
	}
	errno = cause;
}

static int leave(const struct tree_entry *entry, void *walk)
{
	lock_again(walk, strlen(entry->path));
	return 0;
}

static int visit(const struct tree_entry *entry, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct walk *walk = context;
	struct server *server = walk->server;
	struct journal_writer *writer = &server->recorder->writer;
	const char *rest = entry->path + strlen(walk->from->name);
	const char *old_path = arena_printf(&arena, "%s%s", walk->from_path, rest);
	const char *new_path = arena_printf(&arena, "%s%s", walk->to_path, rest);
	struct journal_file old = file_at(walk, false, entry, old_path);
	struct journal_file new = file_at(walk, true, entry, new_path);
	bool leaves = walk->phases & LEAVING && *walk->from_path && fits(old_path);
	bool arrives = walk->phases & ARRIVING && *walk->to_path && fits(new_path);
	const struct journal_step *current = journal_current(writer, &old);

	/* Recorded as a move, a file that the box edited takes the user's later edit back too. */
	bool is_edit = current && item_has_contents(&current->before) &&
		       S_ISDIR(walk->from->real.st_mode);

	if (leaves && arrives && (!current || is_edit) && is_move(walk, &old)) {
		old.marks = (old.marks | new.marks) & (uint16_t)(new.marks | ~CHANGE_IGNORED) &
			    (uint16_t)(old.marks | ~CHANGE_IGNORED);
		return record_add(server, old_path, journal_begin_move(writer, &old, new_path),
				  &old.item);
	}
	/* The box wrote these contents, so they are no secret from it. */
	if (current) {
		old.marks &= (uint16_t)~CHANGE_SECRET;
		new.marks &= (uint16_t)~CHANGE_SECRET;
	}
	if ((leaves && record_add(server, old_path, journal_begin(writer, &old, TOUCH_REWRITE),
				  &item_nothing) < 0) ||
	    (arrives && record_add(server, new_path, journal_begin(writer, &new, TOUCH_REMOVE),
				   &old.item) < 0))
		return TREE_FAIL;
	if (!fits(old_path) && !fits(new_path))
		return TREE_SKIP;
	unlock(walk, entry);
	return TREE_GO_ON;
}

static int record_tree(struct server *server, const struct place *from, const struct place *to,
		       unsigned int phases)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct classifier classifier = { .arena = &arena, .guard = server->guard };
	char from_path[PATH_MAX];
	char to_path[PATH_MAX];

	if (!record_path_of(server, from, from_path))
		*from_path = '\0';
	if (!record_path_of(server, to, to_path))
		*to_path = '\0';
	if (!*from_path && !*to_path)
		return 0;

	struct walk walk = {
		server, from, to, from_path, to_path, phases, { classifier, classifier }, { 0 }
	};
	int result = tree_walk(from->dir_fd, from->name,
			       &(struct tree_visitor){ visit, leave, &walk });

	lock_again(&walk, 0);
	/* The tree has another user's folder, whose files `undo` could not move back. */
	if (result < 0 && errno == EACCES)
		return record_add(server, from_path, NULL, &item_nothing);
	return result;
}

int record_rename(struct server *server, const struct place *from, const struct place *to,
		  bool exchanges)
{
	if (!server->recorder)
		return 0;

	bool has_failed = exchanges ? record_tree(server, from, to, LEAVING) < 0 ||
					      record_tree(server, to, from, LEAVING) < 0 ||
					      record_tree(server, from, to, ARRIVING) < 0 ||
					      record_tree(server, to, from, ARRIVING) < 0 :
				      record_change(server, to, TOUCH_REMOVE) < 0 ||
					      record_tree(server, from, to, LEAVING | ARRIVING) < 0;

	server->recorder->dir_fd = -1;
	return has_failed ? record_done(server, -1) : 0;
}
