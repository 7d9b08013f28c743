/* Homes that outlast a run. What is inside one was written by a box, and is not trusted. */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "store/store.h"

struct home {
	int fd;			   /* the folder around the home; locked while a box uses it */
	struct json_object *files; /* for each of a policy's `files`, a hash of what was put */
};

/* Where the box's side of a home is on the host. */
const char *home_path(struct arena *arena, const char *store_path, const char *name);

/* Makes the home if need be. `project` is NULL for a home that projects share. */
int home_open(struct arena *arena, const struct store *store, const char *name, const char *project,
	      struct home *out, struct error *err);
void home_close(struct home *home);

/* Is `text` what was last put at `path`? Records that it is now, for home_save_notes(). */
bool home_note_file(struct home *home, const char *path, const char *text);
int home_save_notes(struct arena *arena, const struct home *home, struct error *err);

/* Is the home from 0.1.0, when boxes held their own tokens, and has it not had this login since? */
bool home_predates_login(struct arena *arena, const struct home *home, const char *login);
int home_note_login(struct arena *arena, const struct home *home, const char *login,
		    struct error *err);

/* The project that a home belongs to; NULL for a home that projects share. */
const char *home_project(struct arena *arena, const struct store *store, const char *name);

struct home_summary {
	const char *project; /* NULL if it is shared */
	uint64_t bytes;
	bool partial; /* some of it could not be read */
};
struct home_summary home_summarise(struct arena *arena, const struct store *store,
				   const char *name);

/* Returns 0, 1 if there is no such home, or -1. */
int home_remove(struct arena *arena, const struct store *store, const char *name,
		struct error *err);
