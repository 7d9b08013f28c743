/* Finds the run that `diff`, `apply`, `discard`, `undo` and `--resume` are about. */
#pragma once

#include "cli/commands.h"
#include "files/changes/history.h"
#include "files/changes/holding.h"
#include "store/runs.h"

/* What makes a run the latest that a command could mean. */
enum wanted_changes {
	WANT_CHANGED = 1,
	WANT_HELD = 2,
	WANT_PROTECTED = 4,
	WANT_CHECKPOINTS = 8, /* so an `undo` or an `apply` is passed over */
	WANT_UNFINISHED = 16, /* files/changes/unfinished.h */
};

struct recorded {
	struct store store;
	int lock_fd;	      /* the folder of the project's runs */
	struct strings paths; /* absolute */
	const char *id;	      /* NULL if no run has such changes */
	const char *project;
	int run_fd, packs_fd;
	const char *folder; /* the run's, in the store */
	bool may_be_live, is_live;
	bool may_be_unfinished, is_unfinished;
	/* If no run was named: a later run whose changes are not on record, and the reason. */
	const char *unrecorded_id, *unrecorded_cause;
	/*
	 * The protected changes at the paths: the run's, or the project's if no run was named or
	 * implied.
	 */
	struct holding protected;
	struct history history;
};

#define RECORDED_NONE \
	((struct recorded){ .store.fd = -1, .lock_fd = -1, .run_fd = -1, .packs_fd = -1 })

void recorded_close(struct recorded *recorded);
#define AUTO_RECORDED __attribute__((cleanup(recorded_close)))

/* Reads "[RUN] [-- PATH...]". `locks` keeps other commands off that project's runs. */
int recorded_find(struct invocation *call, enum wanted_changes wanted, bool locks,
		  struct recorded *out);

/* latest.c: opens the latest run that has such changes, if there is one. */
int latest_find(struct invocation *call, enum wanted_changes wanted, struct recorded *out);

/* Says what is damaged or freed. */
int recorded_load_history(struct invocation *call, struct recorded *recorded);

/* The value of an option, once the history is loaded. For NULL, `out` stays as it is. */
int recorded_read_checkpoint(struct invocation *call, const struct recorded *recorded,
			     const char *option, const char *text, size_t *out);

/* Has the user asked for this protected change? Naming a folder around the file is not enough. */
bool recorded_asks_for(const struct invocation *call, const struct recorded *recorded,
		       const struct changes *protected, const struct change *change);

/* Says which `direct` folders the run had; with no run, the project's latest. */
void recorded_tell_direct(const struct recorded *recorded);

/* Opens the run `id`. `recorded->store` must be open. */
int recorded_open(struct invocation *call, const char *id, struct recorded *recorded);

/* Once locked: opens the folder of another run of the same project; -1 if there is none. */
int recorded_sibling(const struct recorded *recorded, const char *id);

/* Says that there is nothing to do, and returns the exit status. NULL is for held changes. */
int recorded_nothing(const struct invocation *call, const struct recorded *recorded,
		     const char *what);
