/* Finds running boxes, and asks one's monitor for something through its control socket. */
#pragma once

#include <stdint.h>
#include <sys/un.h>

#include "base/error.h"
#include "store/store.h"

#define CONTROL_SOCKET "control" /* in the run's folder */
#define CONTROL_ENDING "the box is ending"
#define CONTROL_PROOF "/proc/self/ns/user" /* proves that a client is in no box */

enum control_verb {
	CONTROL_STOP = 1,
	CONTROL_EXEC,
	CONTROL_GRANT,
	CONTROL_REVOKE,
	CONTROL_ALLOW,	/* says yes to `question`: for this run, or with `save`, always */
	CONTROL_REFUSE, /* says no to it, for this run */
	CONTROL_WATCH,	/* the connection goes on as in monitor/box_state.h */
};
enum control_answer { CONTROL_DONE = 100, CONTROL_FAILED }; /* each with a struct error */
enum grant_kind {
	GRANT_READ,  /* also shows a hidden path */
	GRANT_WRITE, /* also frees a hidden or protected path */
	GRANT_HOST,
	GRANT_PUBLISH,
	GRANT_LOCALHOST,
	GRANT_KINDS,
};

struct control_request {
	uint32_t kind;
	uint32_t question;   /* its id */
	uint32_t save;	     /* if not 0, the change is also kept for the project's later runs */
	uint32_t only_lifts; /* if not 0, the path must be hidden or protected, and free of links */
	int64_t duration_ms; /* 0 if it never expires */
	char text[3072];     /* an absolute path, a host, a port, or a command for the log */
	char variables[1000]; /* the names that `exec` passes on, with spaces between */
};

struct sockaddr_un control_address(int run_fd);

struct live_box {
	const char *id;
	const char *name;  /* NULL if it has none */
	const char *start; /* the first line of its log */
};

struct live_boxes {
	ARRAY_BODY(struct live_box);
};

/* Oldest first. */
int boxes_list(struct arena *arena, const struct store *store, struct live_boxes *out,
	       struct error *err);

/* Finds a box by its name or its id. The error lists the boxes that are running. */
int boxes_find(struct arena *arena, const struct store *store, const char *name,
	       struct live_box *out, struct error *err);

/* Fails if a running box has that name. Returns a lock, to be held until the run is on record. */
int boxes_claim_name(struct arena *arena, const struct store *store, const char *name,
		     struct error *err);

struct control_link {
	int fd;	     /* after CONTROL_EXEC, it leads into the box */
	int peer_fd; /* the monitor's pidfd, or -1 */
};

void control_link_close(struct control_link *link);
#define AUTO_LINK __attribute__((cleanup(control_link_close)))

/* `answer` gets the monitor's error, or else a remark that may be empty. */
int control_ask(const struct store *store, const char *run_id, enum control_verb verb,
		const struct control_request *request, struct control_link *link,
		struct error *answer);
