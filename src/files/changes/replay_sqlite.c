/*
 * A SQLite database is its file together with its write-ahead log or its rollback journal. To put
 * one of those back without the others corrupts it, so a replay takes all of them or none.
 */
#include <fcntl.h>

#include "base/text.h"
#include "files/changes/replay.h"

static const char magic[] = "SQLite format 3";
static const char *const endings[] = { "", "-wal", "-journal", "-shm" };

static bool is_database(const struct replay *replay, const struct version_of *version)
{
	AUTO_CONTENTS(contents);
	char start[sizeof(magic)];

	return S_ISREG(version->item.mode) && version->item.size >= sizeof(start) &&
	       version_open(replay, version, &contents) == 0 &&
	       contents_read(&contents, 0, start, sizeof(start)) == 0 &&
	       memcmp(start, magic, sizeof(magic)) == 0;
}

/* The path of the database that this file would be a part of, if that has more than one. */
static const char *database_of(const struct replay *replay, const char *path)
{
	char other[PATH_MAX + sizeof("-journal")];

	for (size_t i = 1; i < COUNT_OF(endings); i++) {
		if (text_ends_with(path, endings[i]))
			return arena_copy(replay->arena, path, strlen(path) - strlen(endings[i]));
		text_format(other, sizeof(other), "%s%s", path, endings[i]);
		if (faccessat(AT_FDCWD, other, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
			return path;
	}
	return NULL;
}

/* A write-ahead log exists while anyone has the database open. An empty journal means nothing. */
static bool is_someone_elses(const struct replayed *part)
{
	if (part->is_wanted)
		return part->has_met_others || part->stays;
	return text_ends_with(part->path, "-wal") ?
		       part->found.item.mode :
		       text_ends_with(part->path, "-journal") && part->found.item.size;
}

static void settle_database(struct replay *replay, const char *path)
{
	struct replayed *parts[COUNT_OF(endings)];
	bool is_used = false;

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		parts[i] = replay_file(replay,
				       arena_printf(replay->arena, "%s%s", path, endings[i]));
		is_used |= is_someone_elses(parts[i]);
	}
	if (!is_used ||
	    !(is_database(replay, &parts[0]->found) || is_database(replay, &parts[0]->state)))
		return;
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		struct replayed *part = parts[i];

		if (replay_may_stay(replay, parts[0])) {
			replay_keep(part);
			part->stays = true;
			continue;
		}
		/* With --force, no log is left to be played over the wrong file. */
		if (i > 0 && !part->is_wanted)
			version_set(&part->state, &item_nothing);
		part->is_wanted = part->conflicts = true;
	}
}

void replay_settle_databases(struct replay *replay)
{
	const __typeof__(replay->files) files = replay->files;

	ARRAY_EACH(each, &files) {
		const struct replayed *file = *each;
		const char *path = file->is_wanted && !file->git_dir ?
					   database_of(replay, file->path) :
					   NULL;

		if (path && replay_changes(replay, file))
			settle_database(replay, path);
	}
}
