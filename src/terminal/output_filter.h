/* Turns what a box prints into what its terminal gets. It makes no system call. */
#pragma once

#include "policy/terminal.h"
#include "terminal/model.h"

enum { OUTPUT_MAX_COLOUR_BYTES = 16 << 10 };

struct output_filter {
	/* Its user sets these, and calls output_filter_open(). */
	enum clipboard_access clipboard;
	bool is_8bit;
	bool (*may_ask)(void *context); /* would an answer reach the box, rather than the shell? */
	bool (*follows_key)(void *context);
	void *context;

	struct sink out; /* whole sequences only */
	int row_count, column_count;
	bool is_for_outer_terminal; /* the next string came in tmux's passthrough */
	struct modes modes;

	struct escape_reader reader;
	struct model model;  /* empty on the main screen */
	struct sink colours; /* the strings that have redefined colours, to be sent again */
	struct modes suspended_modes;
};

void output_filter_open(struct output_filter *filter);
void output_filter_close(struct output_filter *filter);
void output_filter_resize(struct output_filter *filter, int row_count, int column_count);

static inline void output_filter_take(struct output_filter *filter, const char *data, size_t length)
{
	escape_read(&filter->reader, data, length);
}

/* Gives the panel a blank screen with default modes, and brings the box's back. */
void output_filter_cover(struct output_filter *filter);
void output_filter_uncover(struct output_filter *filter);

/* Leaves the terminal to the shell, and takes it back. */
void output_filter_suspend(struct output_filter *filter);
void output_filter_resume(struct output_filter *filter);
