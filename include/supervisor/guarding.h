/* Keeps `hide` and `protect` true from launch until after the box has ended. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "changes/finish.h"
#include "guard/checkouts.h"
#include "guard/patrol.h"

struct supervisor;

struct guarding {
	int journal_fd;
	int gitignore_fd; /* the writable way to the box's BOX_GIT_IGNORE */
	int channel_fd;	  /* the watcher's */
	pid_t watcher_pid;
	bool has_started_watcher;
	struct checkouts checkouts;
	struct ending ending;
	bool sweep_failed, late_sweep_failed;
};

#define GUARDING_NONE ((struct guarding){ .journal_fd = -1, .gitignore_fd = -1, .channel_fd = -1 })

/* Writes down what is guarded, so that the sweep can be done whatever happens to us. */
int guarding_record(struct supervisor *supervisor, struct error *err);

/* Deals with what has changed since the search, before the command starts. */
int guarding_catch_up(struct supervisor *supervisor, struct error *err);

/* Starts the watcher, and waits until it has caught up. */
int guarding_watch_at_once(struct supervisor *supervisor, struct error *err);

struct pollfd guarding_watch(const struct supervisor *supervisor);

/* Starts the watcher, which is otherwise left until something changes. */
int guarding_start_watcher(struct supervisor *supervisor, struct error *err);

/* Failure means that the box must end. */
int guarding_serve(struct supervisor *supervisor, struct error *err);

/* Once nothing in the box is left: the sweep, and the list of changes. */
void guarding_finish(struct supervisor *supervisor);

/* The rest is shared by the files that do this. */
enum watcher_message { WATCHER_CAUGHT_UP = 1, WATCHER_FAILED };

/* The watcher's whole life. It ends the box through `init_pid_fd` if it fails. */
__attribute__((noreturn)) void watcher_run(struct supervisor *supervisor, int channel_fd,
					   int init_pid_fd);

/*
 * Masks or pins each path wherever the box sees it, and keeps in `duties` those for which that was
 * still needed. `held` is the folders that earlier calls have held.
 */
int restrict_late(const struct supervisor *supervisor, struct duties *duties, struct table *held,
		  struct error *err);
