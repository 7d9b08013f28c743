/* What each name in a git directory is. Whatever is not listed here is protected. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Which part of a git directory a folder is. */
enum git_place {
	PLACE_NONE, /* outside every git directory */
	PLACE_TOP,
	PLACE_MODULE,	/* a submodule's git directory, or a folder on the way to one */
	PLACE_WORKTREE, /* a linked work tree's git directory */
	PLACE_MODULES,
	PLACE_WORKTREES,
	PLACE_OBJECTS,
	PLACE_LOOSE,
	PLACE_PACKS,
	PLACE_OBJECT_INFO,
	PLACE_GRAPHS,
	PLACE_REFS_TOP,
	PLACE_REFS,
	PLACE_LOGS,
	PLACE_REFTABLE,
	PLACE_INFO,
	PLACE_LFS,
	PLACE_LFS_DATA,
	PLACE_STATE, /* of a rebase, a cherry-pick or `git am` */
	PLACE_HOOKS,
	PLACE_NOISE,
	PLACE_KEYS,
	PLACE_UNKNOWN,
};

enum git_file {
	GIT_NONE,
	/* Shared. */
	GIT_DATA,
	GIT_LISTING, /* the index or packed-refs: each new version is checked first */
	GIT_OBJECT,  /* cannot be overwritten once it exists */
	/* Protected, but may pass a check. */
	GIT_CONFIG,
	GIT_DOT_GIT,
	GIT_COMMONDIR,
	GIT_GITDIR,
	GIT_STATE,
	/* Protected. */
	GIT_LOCK,  /* locks a protected file; a real lock is made too, but stays empty */
	GIT_NOISE, /* inert, like a sample hook, so not offered to `apply` */
	GIT_KEYS,  /* git-crypt's keys, which are hidden too */
	GIT_OTHER,
};

static inline bool git_place_is_top(enum git_place place)
{
	return place == PLACE_TOP || place == PLACE_MODULE || place == PLACE_WORKTREE;
}

/* Which part the subfolder `name` of `folder` is. */
enum git_place git_place_of(enum git_place folder, const char *name);

enum git_file git_file_of(enum git_place folder, const char *name, mode_t type);

/* The pieces are the names by which git recognises a git directory, such as HEAD. */
bool git_name_is_piece(const char *name);

/* Would git take the folder for a git directory if it also had the name `added` (or NULL)? */
bool git_has_pieces(int dir_fd, const char *added);

/* The same for the folder at a whole path, in which no link is followed. */
bool git_has_pieces_at(const char *path);
