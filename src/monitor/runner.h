/*
 * What `run` and `exec` share: one command, with its streams, its signals and its time limit, on
 * the monitor's loop. Neither the box nor a stalled reader of its output can block that loop.
 */
#pragma once

#include "monitor/signals.h"
#include "plan/plan.h"
#include "terminal/streams.h"

struct runner {
	struct loop loop;
	struct event_log log;
	struct lifetime lifetime;
	struct streams streams;
	struct signals signals;

	size_t printed_count;	/* of the log's notices */
	const char *unprinted;	/* the rest of the notice that is being printed */
	int notice_fd;		/* stderr, opened anew if it is a terminal; -1 until it is needed */
	int64_t quiet_until_ms; /* for alerts */
	unsigned int alerted_opening; /* how often the panel had been opened at the last alert */
	bool is_output_cut;
	int output_error; /* the errno with which output was lost */
};

/* A runner's parts point to each other, so it must not be moved. */
void runner_open(struct runner *runner, struct arena *arena, struct terminal_terms terms,
		 const struct panel_entry *panel);

static inline bool runner_has_terminal(const struct runner *runner)
{
	return runner->streams.terminal.host_fd >= 0;
}

/* alert.c. Tells the user that `what` needs an answer, and how to give it. It limits its own rate.
 */
void runner_alert(struct runner *runner, const struct plan *plan, const char *what);

/* Tells init to start the command, and sets the deadline. */
int runner_start(struct runner *runner, const struct setting *timeout, struct error *err);
loop_prepare runner_watch;

/* Has the box ended, and its output gone out or been given up? A `struct runner` is passed. */
bool runner_is_finished(void *context);

/* Gives the terminal back, and prints the notices that were waiting for it. */
void runner_close(struct runner *runner);

/* Fills in how the command ended, and says so where its status would not. */
void runner_judge(const struct runner *runner, const char *program, bool has_program_list,
		  struct outcome *outcome);
