/* Changes to names: in the real folder, or as own versions; and the checks between the two. */
#pragma once

#include "files/view/place.h"

/* Describes a file that is to be made. */
struct new_file {
	mode_t mode;
	const char *link; /* a symlink's target */
	int source_fd;	  /* a regular file's contents and times; or -1 */
};

enum route { ROUTE_REAL, ROUTE_OWN };

/* Chooses the route for a new file of this type. For ROUTE_REAL, `place->dir_fd` is then open. */
int change_route(struct server *server, struct place *place, mode_t type);

/* Does a change to the existing file go to the real one, rather than to an own version? */
static inline bool change_is_real(const struct place *place)
{
	return place->face == FACE_REAL && class_is_shared(&place->class) && !place->spared_from &&
	       place->class.git != GIT_LISTING;
}

/* Fails with EROFS unless the box may change the place, for real or as an own version. */
int change_check(const struct place *place);

/* Makes a file at a free name. Returns a regular file opened with `flags`, and 0 for others. */
int change_make(struct server *server, struct place *place, const struct new_file *file, int flags);

/* Replaces the real file, if any, with a whole new one, in one rename. */
int change_replace_real(struct server *server, struct place *place, const struct new_file *file);

/*
 * Call before a real file changes in place. pnpm, uv and Bun install a package as hard links into
 * the user's store, so such a file is first replaced by a copy.
 */
int change_unlink_from_store(struct server *server, struct node *node, struct place *place);
bool change_is_in_packages(const struct node *folder);

/* Would a real rename take such a file to where it is no longer known for a package's? */
bool change_would_expose_store(const struct place *from, const struct place *to);

/* Gives the box an own version of what it sees, unless it has one, and marks that as changed. */
int change_copy_up(struct server *server, struct place *place, bool keeps_contents);

int change_remove(struct server *server, struct place *place);

/* Makes a folder real that has so far been only an own version, with the folders above it. */
int change_make_folder_real(struct server *server, struct node *folder);

/* gate.c: may a new file of this type be real? It could complete a repository or a work tree. */
bool gate_admits(struct server *server, struct place *place, mode_t type);

/* Would a file at this place be the last piece that makes its folder a git directory? */
bool gate_completes(const struct place *place);

void gate_note_new_folder(struct server *server, struct place *place);

/* Does every file in a real folder keep its class if the folder moves to `to`? */
bool gate_lets_move(struct server *server, struct place *from, struct place *to);

/* May a real folder lose its owner's right to read or enter it? */
bool gate_lets_make_unreadable(struct server *server, const struct place *place);

/* May a box make `layout` a work tree? Not if it could have planted what git would run there. */
bool gate_admits_work_tree(struct server *server, const struct git_layout *layout);

/* Call before a change in a git directory. Records whose the branch tips are (tips_begin()). */
int gate_begin_repository(struct server *server, const struct place *place);

/* versions.c */
int versions_load(struct server *server);
struct version *versions_find(struct server *server, const char *path);

/* The own versions at any depth below a folder, by path. Valid until one is added or dropped. */
struct version_range {
	struct version **items;
	size_t count;
};
struct version_range versions_below(struct server *server, const char *folder);
bool versions_in_folder(struct server *server, struct node *folder);

/* Replaces the place's own version. With no `file`, the new version records a removal. */
int versions_put(struct server *server, struct place *place, const struct new_file *file,
		 int flags);
int versions_save(struct server *server, struct version *version);
void versions_drop(struct server *server, struct version *version);
void versions_drop_at(struct server *server, struct place *place); /* if the place has one */

/* Moves the own versions below a folder that has been renamed. */
int versions_move(struct server *server, const char *from, const char *to);

/* Reloads the own version whose record, the file `name`, another process has changed. */
void versions_reload(struct server *server, const char *name);

/* Makes a file in a folder. Returns a regular file open, and 0 for others. */
int new_file_make(const struct new_file *file, int dir_fd, const char *name, int flags);

/* settle.c: makes the own version at a name real, if a check finds it harmless. */
void settle(struct server *server, struct node *folder, const char *name);

/* Is the open file harmless as the listing `name` of this git directory? */
bool settle_listing_is_harmless(const char *git_dir, const char *name, int fd);

/* May the box's removal of a guarded file remove the real one? */
bool settle_allows_removal(struct server *server, const struct place *place);

/* Opens what the box sees at the place: as a copy in memory, unless the file is very large. */
int place_snapshot(struct server *server, struct place *place);

/* A copy in memory of an own version, which no box can write any more. */
int settle_copy(struct server *server, struct place *place);

/* Makes an own version real: writes `copy_fd` to the real file, or for -1 removes that. */
int settle_pass(struct server *server, struct place *place, int copy_fd);

/* Would this text in a "gitdir" file make a work tree that vanishes with the box? Tells if so. */
bool settle_refuses_work_tree(struct server *server, const char *text, size_t length);

/* settle_config.c. `has_lock` says that the caller holds git's real lock on the config. */
void settle_config(struct server *server, struct place *place, bool has_lock);
bool settle_config_is_harmless(struct server *server, int fd);

/* Lays an own config over the real one, after the real one has changed. */
void settle_config_rebase(struct server *server, struct place *place);

/* Saves the config that the box was shown, as the base of the own version `id`. */
int settle_config_keep_base(struct server *server, const struct place *place, const char *id);

/* How many of git's steps judge a version again: git writes files, then index, then HEAD. */
enum { SETTLE_TRIES = 6 };

/* settle_tracked.c: call after git has moved a branch or written the index. Voids every place. */
void settle_tracked(struct server *server, bool is_last_time);

/* Once the box has ended: the last checks, and the reports on what it has committed. */
void settle_finish(struct server *server);
