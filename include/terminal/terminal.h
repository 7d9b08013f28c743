/* Connects the caller's terminal to the box's private pty. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "terminal/keyboard.h"

struct terminal {
	struct terminal_terms terms;
	int host_fd; /* -1 if there is no terminal */
	int master_fd, slave_fd;
	bool is_stdin;
	bool is_wanted; /* the box is to get the keys whenever we are in the foreground */
	bool is_alone;	/* no other stage of a pipeline is likely to use the terminal */
	bool is_raw;	/* we have made it raw, and read it */
	bool is_held;	/* we have turned its echo off, and leave the keys in it */
	bool is_suspended, is_ending;
	int idle_line_ticks;
	int held_bytes; /* in finished lines, at the last look */
	int64_t hold_until_ms;
	int64_t survey_ms;	/* when to look at the rest of the job; 0 once that is done */
	struct worker restorer; /* runs while the terminal is raw or held */
	struct termios saved, raw;
	struct termios box_at_start;
	struct display display;
	struct keyboard keyboard;
	struct overlay overlay;
};

#define TERMINAL_NONE                                \
	((struct terminal){ .host_fd = -1,           \
			    .master_fd = -1,         \
			    .slave_fd = -1,          \
			    .display = DISPLAY_NONE, \
			    .overlay = OVERLAY_NONE, \
			    .restorer = WORKER_NONE })

/* `is_terminal` is indexed by stdin, stdout and stderr. Both return 0, or -1 with errno. */
int terminal_open(struct terminal *terminal, const bool is_terminal[3], struct winsize *size);
int terminal_attach(struct terminal *terminal, int master_fd);

/* Makes the terminal raw, if the box wants its keys and we are in the foreground. */
void terminal_take_if_wanted(struct terminal *terminal);

/* For a question: takes the terminal now, unless another program has set its modes. */
void terminal_take_for_key(struct terminal *terminal);

/* Are we in the background, with a box that reads the terminal or has set its modes? */
bool terminal_is_awaited(const struct terminal *terminal);

/* For a job that can never have the terminal: a read of a line that is waiting gets nothing. */
void terminal_refuse_read(const struct terminal *terminal);

void terminal_watch(struct loop *loop, struct terminal *terminal);

/* Does the panel, or a program in the box, draw the screen itself? */
bool terminal_is_full_screen(const struct terminal *terminal);

void terminal_resize(struct terminal *terminal);

/* Shows what the box has written so far, and gives the terminal its settings back. */
void terminal_release(struct terminal *terminal);

/* For a stop: also resets the box's screen and modes, until we are in the foreground again. */
void terminal_suspend(struct terminal *terminal);
void terminal_resume(struct terminal *terminal);

/* Once the box has ended. Returns whether all its output has been shown. */
bool terminal_drain(struct terminal *terminal);

void terminal_close(struct terminal *terminal);
