/* `grant` and `revoke`, in the supervisor. */
#pragma once

#include "plan/late.h"
#include "policy/late.h"
#include "supervisor/control.h"
#include "supervisor/guarding.h"

#define GRANTS_MAX_PATHS 64

/* One for each entry of `grants.paths`. */
struct graft {
	const char *real;
	int mount_fd; /* -1 once it is sealed */
	bool is_covered;
};

/* Each path that has been granted late is guarded by itself, until the run ends. */
struct late_guard {
	struct plan plan;
	struct watches watches;
	struct guarding guarding;
	const char *journal;
};

struct expiry {
	int64_t at_ms; /* 0 once it has passed */
	enum grant_kind kind;
	size_t index;
};

struct grants {
	int readme_fd;
	struct late_paths paths;
	struct graft grafts[GRANTS_MAX_PATHS];
	struct late_guard *guards[GRANTS_MAX_PATHS];
	size_t guard_count;
	struct {
		ARRAY_BODY(struct expiry);
	} expiries;
	int64_t reseal_at_ms; /* 0 unless a revoked path is still being written */
};

/* `answer` gets the error, or perhaps a remark. */
int grants_change(struct supervisor *supervisor, bool gives, const struct control_request *request,
		  struct error *answer);

/* When grants_expire() is next due, or 0. */
int64_t grants_next_ms(const struct grants *grants);
void grants_expire(struct supervisor *supervisor);

/* A slot for each guard. If one is ready, its watcher has ended, and so must the box. */
size_t grants_watch(const struct grants *grants, struct pollfd *slots);

/* Once nothing in the box is left: sweeps what was granted late. */
void grants_finish(struct supervisor *supervisor);

/* The rest is shared by the files that do this. */

int grant_change_host(struct supervisor *supervisor, const struct host_change *change,
		      struct error *err);

int grant_path(struct supervisor *supervisor, enum access access, const char *path,
	       struct error *err);

/* Revokes every grant of that path with at least that access. */
int revoke_path(struct supervisor *supervisor, enum access access, const char *path,
		struct error *answer);
int revoke_late_path(struct supervisor *supervisor, size_t index, struct error *answer);

/* Tries again for those that were still being written. */
void reseal_paths(struct supervisor *supervisor);

/* Makes a path's guard, and its snapshot if `undo` is on. Takes over the watches. */
int late_guard_start(struct supervisor *supervisor, struct late_guard *guard, struct error *err);
int late_guard_watch(struct supervisor *supervisor, struct late_guard *guard, struct error *err);
