/* What a running box has changed: its turns between checkpoints, and its held files. */
#pragma once

#include "monitor/box_state.h"
#include "store/runs.h"
#include "worker/worker.h"

#define CHANGES_MOST_TURNS 100

struct turn {
	uint64_t checkpoint; /* that it leads up to */
	uint64_t time_ns;    /* of that checkpoint; 0 while the turn goes on */
	uint64_t changed;
	uint64_t is_undone;
	char path[256]; /* the end of one that it changed */
};

/* It comes from a confined worker, which has read what the box wrote. */
struct change_list {
	uint64_t turn_count, held_count, unlisted_held;
	char undo_id[RUN_ID_SIZE];	       /* of the latest undo that stands, or "" */
	struct turn turns[CHANGES_MOST_TURNS]; /* the latest first */
	char held[FACTS_OF_A_KIND][1024];
};

struct change_lister {
	const struct store *store;
	const char *run_id, *project;

	struct worker worker;
	struct change_list *shared;
	int64_t asked_ms, next_ms; /* `next_ms` is 0 while an answer is awaited */
	bool is_outdated;	   /* the answer that is awaited may be from before a change */
	struct change_list list;
};

/* The worker makes its first list at once. */
int lister_start(struct change_lister *lister, struct error *err);

/* Keeps `list` up to date. */
loop_prepare lister_watch;

/* The panel has changed something, so the next list is due now. */
void lister_refresh(struct change_lister *lister);

void lister_end(struct change_lister *lister);
