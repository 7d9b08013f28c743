/* Takes what the user's terminal sends to the box's pty, or to the panel. */
#pragma once

#include <termios.h>

#include "terminal/key_reader.h"
#include "terminal/overlay.h"
#include "terminal/sink.h"

struct keyboard {
	int host_fd, master_fd, slave_fd; /* borrowed */
	struct terminal_terms terms;
	struct display *display;
	struct overlay *overlay;

	size_t typed_at_once;
	bool has_just_opened; /* the panel, by a key in the same read */
	bool interrupted;     /* the latest keys included Ctrl-C */
	bool has_hung_up;
	unsigned int reply_count;
	int64_t start_ms, read_ms, opened_ms, reply_ms, paste_ms;
	struct sink unsent; /* for the pty, which has no room */
	struct sink typed;  /* the latest keys for the box, in case it never reads them */
	struct key_reader reader;
};

/* Once the members in the first group are set. */
void keyboard_open(struct keyboard *keyboard);
void keyboard_take(struct keyboard *keyboard, const char *data, size_t length);
void keyboard_watch(struct loop *loop, struct keyboard *keyboard, bool may_read);

/* Until when to wait for the rest of a paste, or for replies, lest the shell get them; or 0. */
int64_t keyboard_awaits_input(const struct keyboard *keyboard);

void keyboard_close(struct keyboard *keyboard);

/* typeahead.c. Can keys that we have read be put back into the terminal's queue? */
bool typeahead_can_return(int host_fd);

/* Once the box has ended, with the terminal raw: leaves in `typed` the keys that it never read. */
void typeahead_collect(struct keyboard *keyboard);

/* Puts the keys back, and then leaves the terminal in `modes`, or for NULL as it was. */
void typeahead_return(const struct keyboard *keyboard, const struct termios *modes);
