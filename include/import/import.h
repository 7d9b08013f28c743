/*
 * Brings the box's home up to date with what `filesystem.import` lists.
 *
 * The import worker has the user's rights, and parses nothing. It lists the user's files
 * (gather.c), compares their stamps and those of the copies with its ledger (ledger.c), and writes
 * what differs, following no link in the box's home (home.c). So a file that is unchanged on both
 * sides costs two calls of stat(). Each settings file is parsed by a settings worker, which can
 * open nothing: one filters the user's file, and another, which never sees that file, merges the
 * result into the box's.
 */
#pragma once

#include "plan/plan.h"
#include "worker/worker.h"

struct import_request {
	const struct plan *plan;
	/* From import_take_files(). */
	struct {
		ARRAY_BODY(struct plan_file);
	} additions;
	int home_fd;   /* the box's home; -1 only says what would be left out */
	int ledger_fd; /* the folder around a lasting home, or -1 */
	bool quiet;
};

/* Is there anything to bring, or to take back? */
bool import_is_needed(const struct import_request *request);

/* Moves each of the plan's files that an import names too into the request, to be added to it. */
void import_take_files(struct arena *arena, struct plan *plan, struct import_request *request);

/* End it with worker_finish(). */
int import_start(struct import_request *request, struct worker *out, struct error *err);
