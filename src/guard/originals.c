/* Tells a pinned file from one that was put in its place, and puts it back. */
#include "guard/originals.h"

#include "base/cleanup.h"
#include "base/copy.h"
#include "base/io.h"
#include "base/path.h"

#include <fcntl.h>
#include <sys/stat.h>

#define ORIGINALS "originals"

/* Inodes are used again at once. Without a birth time, any change counts as a replacement. */
static int identify(int dir_fd, const char *name, struct note *pin)
{
	struct statx file;

	if (statx(dir_fd, name, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME | STATX_CTIME, &file) <
	    0)
		return -1;

	const struct statx_timestamp *born = file.stx_mask & STATX_BTIME ? &file.stx_btime :
									   &file.stx_ctime;
	pin->first = file.stx_ino;
	if (file.stx_mask & STATX_BTIME || !S_ISDIR(file.stx_mode))
		pin->second = (uint64_t)born->tv_sec * 1000000000 + born->tv_nsec;
	return 0;
}

/* A folder can be moved away, but not replaced or emptied. */
static int keep(struct guard *guard, int run_fd, const char *path, size_t number)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct note pin = { .kind = NOTE_PINNED, .path = path };
	struct stat status;

	/* Nothing at a pinned path is ever applied. */
	if (spot_at(&arena, guard, path).held)
		return 0;
	if (lstat(path, &status) < 0 || identify(AT_FDCWD, path, &pin) < 0)
		return errno == ENOENT ? 0 : -1;
	if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) {
		pin.text = arena_printf(&arena, ORIGINALS "/%zu", number);
		if ((mkdirat(run_fd, ORIGINALS, 0700) < 0 && errno != EEXIST) ||
		    copy_entry(AT_FDCWD, path, &status, run_fd, pin.text) < 0) {
			if (errno != EACCES && errno != ENOENT)
				return -1;
			pin.text = NULL;
		}
	}
	guard_note(guard, pin);
	return 0;
}

int originals_keep(struct guard *guard, int run_fd, struct error *err)
{
	ARRAY_EACH(note, &guard->notes)
		if (guard->nesting && note->kind == NOTE_PINNED &&
		    keep(guard, run_fd, note->path, guard->notes.count) < 0)
			return fail_errno(err, "keep a copy of %s", note->path);
	return 0;
}

bool originals_match(const struct note *pin, const struct walk_entry *entry)
{
	struct note found = { 0 };

	return !pin->first || identify(entry->dir_fd, entry->name, &found) < 0 ||
	       (found.first == pin->first && found.second == pin->second);
}

int originals_restore(struct guard *guard, int run_fd, const struct note *pin,
		      const struct walk_entry *entry, struct error *err)
{
	struct note restored = { NOTE_PINNED, pin->path, pin->text, 0, 0 };
	struct stat status;

	if (!*pin->text)
		return 0;
	if (fstatat(run_fd, pin->text, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    copy_entry(run_fd, pin->text, &status, entry->dir_fd, entry->name) < 0 ||
	    identify(entry->dir_fd, entry->name, &restored) < 0)
		return fail_errno(err, "put back %s from the run's %s", pin->path, pin->text);
	guard_note(guard, restored);
	return 1;
}
