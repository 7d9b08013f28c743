/* The monitor's handle on a terminal worker, which filters a box's output and writes it. */
#pragma once

#include <sys/ioctl.h>

#include "policy/terminal.h"
#include "worker/worker.h"

/* The worker answers each order with DISPLAY_DONE, except the last, after which it exits. */
enum display_message {
	DISPLAY_DONE = WORKER_FAILED + 1,
	DISPLAY_CATCH_UP, /* show what the box has written so far */
	DISPLAY_SUSPEND,  /* the same, and then leave the terminal to the shell */
	DISPLAY_RESUME,
	DISPLAY_COVER, /* hold the output back, and make room for the panel */
	DISPLAY_UNCOVER,
	DISPLAY_ALERT, /* with a struct error, whose text is written between two sequences */
	DISPLAY_FINISH,
};

/* In memory that both share. */
struct display_facts {
	/* From the monitor. */
	_Atomic unsigned int row_count, column_count;
	_Atomic bool adds_returns;	 /* the terminal puts a return before each newline */
	_Atomic bool is_read;		 /* what the terminal says goes to the box */
	_Atomic unsigned int look_count; /* goes up whenever `is_read` has been considered */
	_Atomic int64_t key_ms;		 /* of the user's latest key or click for the box */
	_Atomic int cursor_row;		 /* from 1: the answer to `wants_row` */

	/* From the worker. */
	_Atomic bool wants_row; /* the next report of the cursor's place is not for the box */
	_Atomic unsigned int query_count;
	_Atomic int64_t query_ms;
	_Atomic bool has_set_clipboard; /* after a key */
	_Atomic bool has_altered;	/* what went into a pipe */
	_Atomic bool has_finished;	/* it has reset the modes, or the terminal has gone */
};

struct display {
	struct worker worker;
	struct display_facts *facts; /* NULL unless it has been started */
	int terminal_fd;
	unsigned int unanswered; /* orders */
	bool is_finishing;
	bool has_altered;     /* as in `facts`, once it is closed */
	struct error failure; /* why it has ended early; otherwise empty */
};

#define DISPLAY_NONE ((struct display){ .worker = WORKER_NONE, .terminal_fd = -1 })

/* Opens a terminal anew, so that it can be non-blocking without upsetting the shell. */
int display_reopen(int fd, int access_mode);

/* Borrows both descriptors; `from_fd` is non-blocking. `terminal_fd` may be a pipe to a terminal.
 */
int display_start(struct display *display, int from_fd, int terminal_fd,
		  const struct terminal_terms *terms, bool has_keyboard);

static inline bool display_is_running(const struct display *display)
{
	return display->worker.channel_fd >= 0;
}

void display_watch(struct loop *loop, struct display *display);
void display_order(struct display *display, enum display_message order, const struct error *text);

/* Gives an order, and waits for it outside the loop, but for no more than a second. */
void display_order_now(struct display *display, enum display_message order);

/* Once the box has ended. Returns whether all its output has been shown. */
bool display_drain(struct display *display);

/* Ends the worker, and sees to it that the box's modes are reset. */
void display_close(struct display *display);
