/* The monitor's side of the views: a server and a git worker for launch and each late grant. */
#pragma once

#include "monitor/lifetime.h"
#include "monitor/view_news.h"

/* One for launch, and two for each late grant: its own, and one for its revocation. */
#define VIEWS_MAX 129

struct view_workers {
	struct views *views;
	struct worker server, git;
	const struct plan *plan;
	bool is_mounted; /* until then, its failure is its grant's alone */
	bool awaits_lift;
	int remains_fd; /* what the server left us to close, since closing is slow */
};

struct views {
	struct lifetime *lifetime; /* a box ends if one of its servers does */
	const struct store *store;
	const char *run_id;
	const struct run_folder *run;
	const struct guard *guard; /* the run's, which names the folder of own versions */
	struct heard_news news;

	struct view_workers all[VIEWS_MAX];
	size_t count;
};

/*
 * Starts a server, if the plan has grants for one. `mount_channel_fd` gets the channel on which its
 * filesystem arrives, or -1. Whoever uses that filesystem waits until views_serve_latest().
 */
int views_start(struct views *views, struct plan *plan, int *mount_channel_fd, struct error *err);
int views_serve_latest(struct views *views, const struct plan *plan, struct error *err);

/* If the latest server has failed, replaces `err` with its error, which is the root cause. */
void views_blame_latest(struct views *views, struct error *err);

/* Like views_blame_latest(), and then ends that server, whose grant has failed. */
void views_drop_latest(struct views *views, struct error *err);

/* Has every view apply the change, and waits for that. If one does not, the box is ended. */
int views_lift(struct views *views, const struct view_lift *lift, struct error *err);

loop_prepare views_watch;

/* Once nothing in the box is left: waits for the servers' last checks. Then ends the workers. */
void views_finish(struct views *views, bool has_started);
void views_end(struct views *views);
