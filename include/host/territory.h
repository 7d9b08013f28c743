/*
 * The territory is all the places that any box of the caller's could have written, in this run or
 * an earlier one. Nothing in the territory may be run outside a box.
 */
#pragma once

#include "base/table.h"
#include "host/caller.h"
#include "store/store.h"

/* In the state directory: empty files, named for a place's path and for its inode. */
#define TERRITORY_FOLDER "writable"

/* Adds `path`, which is free of links, to the territory. Call it before a box can write there. */
int territory_add(const struct store *store, const char *path, struct error *err);

/* The marks, held open for many questions. */
struct territory {
	struct arena *arena;
	const char *project, *home;
	struct {
		ARRAY_BODY(struct marks);
	} marks;	       /* of each state directory */
	struct table unmarked; /* folders that have been asked about */
};

void territory_open(struct arena *arena, const struct caller *caller, struct territory *out);
void territory_close(struct territory *territory);
#define AUTO_TERRITORY __attribute__((cleanup(territory_close)))

/* Could a box that has started already write here? `place` has no link before its last part. */
bool territory_is_marked(struct territory *territory, const char *place, bool is_folder);

/* Does this absolute path, existing or not, lead into the territory or through a link in it? */
bool territory_has(const struct caller *caller, const char *path);

/* As territory_has(), but also true for a script whose first line names such a path. */
bool territory_has_program(const struct caller *caller, const char *path);

/* Does a text, such as a variable's value, have such a path among its words? */
bool territory_is_named_in(const struct caller *caller, const char *text);
