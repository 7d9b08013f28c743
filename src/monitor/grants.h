/* `grant` and `revoke` in the monitor: changes to the paths, hosts and ports of a running box. */
#pragma once

#include "box/late.h"
#include "monitor/control.h"
#include "monitor/recording.h"
#include "monitor/traffic.h"
#include "monitor/views.h"
#include "plan/late.h"
#include "policy/late.h"

#define GRANTS_MAX_PATHS 64
#define GRANTS_MAX_LIFTS 1024

/* The mount behind an entry of `grants.paths`. */
struct late_mount {
	const char *real;
	int mount_fd; /* -1 once it is sealed */
	bool is_covered;
};

/* A grant of a hidden or protected path. */
struct lift {
	const char *real;
	enum access access;
	unsigned int lists; /* that it takes the path off, as bits by enum guard_list */
	bool has_lapsed;
};

struct expiry {
	int64_t at_ms; /* 0 once it has passed */
	enum grant_kind kind;
	const char *text;
	unsigned int lifted; /* if not 0, `index` is in `lifts` */
	size_t index;
};

struct grants {
	struct arena *arena;
	struct lifetime *lifetime;
	struct plan *plan;
	struct box_handles *box;
	struct recording *recording;
	struct views *views;
	struct traffic *traffic;

	int readme_fd;
	uint64_t version; /* goes up at each change */
	struct {
		ARRAY_BODY(struct lift);
	} lifts;
	struct late_paths paths;
	struct late_mount mounts[GRANTS_MAX_PATHS];
	struct {
		ARRAY_BODY(struct expiry);
	} expiries;
	int64_t reseal_at_ms; /* 0 unless a revoked path is still being written */
	int64_t next_ms;      /* the earliest expiry or reseal, or 0 */
};

/* `answer` gets the error, or perhaps a remark. */
int grants_change(struct grants *grants, bool gives, const struct control_request *request,
		  struct error *answer);

/* Takes each grant back when its time is up. */
loop_prepare grants_watch;

void grants_finish(struct grants *grants);

/* questions.c: takes the answer to `request->question`. */
int questions_answer(struct grants *grants, bool allows, const struct control_request *request,
		     struct error *answer);

/* Alerts the user to questions, and refuses those whose time is up. A `struct grants` is passed. */
loop_prepare questions_watch;

/* grant_network.c. Returns 1, with words for that in `err`, if the box has that port already. */
int grants_change_network(struct grants *grants, const struct host_change *change,
			  struct error *err);

/* Has the running gateway listen on each port of a host's rule. */
int grants_listen_for(struct grants *grants, const struct rule *rule, struct error *err);

/* Under `ask`: has the link drop the kernel's resets, in whose place the gateway sends its own. */
void grants_drop_resets(struct grants *grants, bool drops);

/* grant_guarded.c: the lists that a grant has to take a path off; 0 if it is a plain grant. */
unsigned int lifts_needed(const struct grants *grants, enum access access, const char *real);
int lift_grant(struct grants *grants, enum access access, const char *path, struct error *answer);
int lift_lapse(struct grants *grants, size_t index, struct error *err);

/* Returns 1 if there was such a grant, with at least that access. */
int lift_revoke(struct grants *grants, enum access access, const char *path, struct error *err);

/* For the rules of a view that is yet to start. */
void lifts_copy_to(const struct grants *grants, struct guard *guard);

/* grant_path.c. Returns 1, with words for that in `err`, if the box has that access already. */
int grant_path(struct grants *grants, enum access access, const char *path, struct error *err);

/* Makes the missing folders of agentbox's that the plan's grants would let a box make. */
int make_guarded_folders(const struct plan *plan, struct error *err);

/* Revokes every grant of that path with at least that access. */
int revoke_path(struct grants *grants, enum access access, const char *path, struct error *answer);
int revoke_late_path(struct grants *grants, size_t index, struct error *answer);

/* Tries again to make revoked mounts read-only, which fails while a file is open for writing. */
void reseal_paths(struct grants *grants);
