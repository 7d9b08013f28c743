/* What the parts of the import worker share. */
#pragma once

#include <sys/stat.h>

#include "base/io.h"
#include "base/table.h"
#include "import/import.h"
#include "plan/imports.h"

/* A file or a link that the box's home is to have. */
struct import_item {
	const char *path;
	const char *source;	 /* free of links; NULL if there are only additions */
	const char *link;	 /* the text, if the copy is a link */
	const char *included_by; /* the instructions file for which it is copied, or NULL */
	uint64_t stamp;		 /* of the source */
	bool is_named;		 /* by its entry, rather than found in a folder or by a pattern */
	bool is_verbatim;	 /* named by an entry of the user's own */
};

struct items {
	ARRAY_BODY(struct import_item *);
	struct table by_path;
};

/* What an earlier launch put at a path. */
struct record {
	const char *path; /* below the home */
	const char *source;
	uint64_t stamp;	      /* of all that the copy was made from */
	uint64_t copy_stamp;  /* of the copy, as we left it */
	const char *settings; /* of a settings file: what was imported, before the merge; else "" */
	const char *lines;    /* for the user; of a plain file, its `included_by` or "" */
};

struct ledger {
	struct table records; /* by path */
	uint64_t bans_stamp;  /* of the bans that all the records have passed */
	bool has_changed;
};

/* The box's home, with the folder that was last used kept open. */
struct home_cursor {
	struct arena *arena;
	int home_fd;
	int folder_fd;
	const char *folder;
	struct table passable; /* the folders that are known to have their rights */
};

struct job {
	struct arena *arena;
	const struct import_request *request;
	const struct plan *plan;
	struct strings own_folders; /* agentbox's, free of links */
	struct items items;
	struct ledger ledger;
	struct home_cursor home;
	struct error *err;
};

/* Changes whenever the file does. */
uint64_t stamp_of_file(const struct stat *status);
uint64_t stamp_with(uint64_t stamp, const char *text);

/* A path as the user would write it, with "~". */
const char *job_shown(const struct job *job, const char *path);

#define job_say(job, ...) ((job)->request->quiet ? (void)0 : say(__VA_ARGS__))

/* Does an entry of the policy cover this path, to bring it or to take it out? */
bool job_mentions(const struct job *job, const char *path);

/* Could a box have written this real path? */
bool job_is_territory(const struct job *job, const char *path);
bool job_is_in_own_folder(const struct job *job, const char *real);

/* Adds an item that has only its path so far. */
struct import_item *job_add_item(struct job *job, const char *path);

/* Notes that the copy is now up to date. */
void job_record(struct job *job, const struct import_item *item, struct record *record,
		uint64_t stamp, const char *settings, const char *lines);

/* gather.c: lists the user's files, and names those that cannot be had. */
void gather_items(struct job *job);

/* includes.c: adds the files that those include. */
void gather_includes(struct job *job, const struct import_bans *bans);

/* ledger.c. One that is missing or damaged is empty. */
void ledger_load(struct arena *arena, int dir_fd, struct ledger *out);
int ledger_save(int dir_fd, const struct ledger *ledger);
#define LEDGER_FILE "imports"

/* home.c. Paths are below the home. Failure is -1 with errno. */

/* The stamp of what is at the path; 0 if nothing is, or if it is behind a link. */
uint64_t home_stamp(struct home_cursor *home, const char *path);

/* Opens a regular file to read. */
int home_open_file(struct home_cursor *home, const char *path);

/* Renames what is at the path. `aside` gets its new name. */
int home_set_aside(struct home_cursor *home, const char *path, const char **aside);

/* Removes a file, and the folders that this leaves empty. */
int home_remove_file(struct home_cursor *home, const char *path);

/* Makes a new file or link beside `path`, and gives its name. With `link`, returns 0, not a file.
 */
int home_draft(struct home_cursor *home, const char *path, const char *link, const char **name);

/* Moves the draft to `path`, or removes it. Neither may follow another call on another folder. */
int home_commit(struct home_cursor *home, const char *path, const char *name);
void home_discard(struct home_cursor *home, const char *name);

/* sync_settings.c and sync_plain.c. `record` is the path's, which they bring up to date. */
int sync_settings(struct job *job, const struct import_item *item, const struct rules *keep,
		  struct record *record);
int sync_plain(struct job *job, const struct import_item *item, struct record *record);

/* The text that the policy's `files` add to a path, for each of them. */
const struct strings *job_additions(const struct job *job, const char *path);

/* Opens an item's source. If it cannot be read, says so and returns -1. */
int job_open_source(const struct job *job, const struct import_item *item, struct stat *status);
