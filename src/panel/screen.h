/*
 * The panel's state, and how its files share the work. Before each turn of the loop:
 *
 *   rows.c     makes the rows from the monitor's facts, the box's ports and its changes
 *   offers.c   says what each key would do, and from when
 *   draw_*.c   turn those into lines
 *
 * Then panel.c waits, commands.c acts on a key, and job.c runs what takes time in a child.
 */
#pragma once

#include <locale.h>

#include "base/io.h"
#include "monitor/control.h"
#include "panel/changes.h"
#include "panel/keys.h"
#include "panel/panel.h"
#include "panel/ports.h"

/* After a key that means nothing here: the user may be typing words that are meant for the box. */
#define PANEL_DEAF_MS 400

enum section {
	SECTION_WAITING,
	SECTION_PORTS,
	SECTION_REFUSED,
	SECTION_HELD,
	SECTION_HIDDEN,
	SECTION_CHECKPOINTS,
	SECTION_GRANTED,
	SECTIONS,
};

enum tone { TONE_PLAIN, TONE_DIM, TONE_BOLD, TONE_GOOD, TONE_BAD, TONE_URGENT, TONE_KEY, TONE_BAR };

/* `lead`, `name`, `note` and `about` are safe to draw. */
struct row {
	enum section section;
	const char *id; /* within its section */
	const char *lead, *name, *note, *about;
	enum tone tone; /* of the note */

	enum grant_kind grant_kind;
	const char *subject; /* the exact host, port or path */
	bool can_grant, can_revoke;
	int64_t gone_ms; /* if not 0: since then, it is there only because it is selected */
	uint64_t number; /* a question's id, a port, or a checkpoint */
};

struct rows {
	ARRAY_BODY(struct row); /* by section */
};

enum action {
	ACTION_GRANT,
	ACTION_SAVE,
	ACTION_REVOKE,
	ACTION_REFUSE,
	ACTION_GO_BACK,
	ACTION_REDO,
	ACTION_STOP,
	/* The rest change nothing but the screen. */
	ACTION_DIFF,
	ACTION_DETAILS,
	ACTION_NEXT_QUESTION,
	ACTION_MODE,
	ACTION_FIELD,
	ACTION_HELP,
	ACTION_CLOSE,
};

/* What a key that changes the box meant when it was last offered. */
struct meaning {
	int64_t seen_ms, armed_ms;
	bool is_unseen; /* it has not been written to the terminal yet */
	char text[1100];
};

/* What a key would do. */
struct offer {
	int key;
	enum action action;
	enum grant_kind grant_kind;
	bool is_for_row;
	const char *word, *label; /* a short and a long one */
	const char *subject;
	uint64_t number;
	struct meaning *meaning;
};

struct offers {
	ARRAY_BODY(struct offer);
};

enum mode {
	MODE_LIST,
	MODE_KIND,  /* these three: a grant of something that the user types */
	MODE_FIELD, /* then MODE_SPAN asks for how long */
	MODE_SPAN,
	MODE_STOP,
	MODE_TEXT, /* a diff, or another text to scroll through */
};

/* All that is made anew for each turn of the loop. The last frame is kept, to compare. */
struct frame {
	struct arena arena;
	struct rows rows;
	const struct row *selected; /* or NULL */
	struct offers offers;
	struct strings lines;
	size_t columns, height;
	uint64_t unlisted[SECTIONS];
};

struct job {
	struct worker worker;
	int output_fd; /* -1 while there is no job */
	struct arena arena;
	struct bytes output;
	enum action action;
	const char *title;    /* says what was done, or what the output is */
	bool is_for_row;      /* that is still selected */
	bool may_close_panel; /* if it works */
};

struct text_view {
	struct arena arena;
	const char *title, *text;
	bool is_patch;
	size_t top, page;
	/* The text as it is wrapped for `columns`. Each line starts with its tone. */
	struct arena lines_arena;
	struct strings lines;
	size_t columns;
};

struct panel {
	const struct panel_request *request;
	enum mode mode;
	enum { PANEL_OPEN, PANEL_CLOSED, PANEL_BOX_ENDED } status;
	bool is_plain, has_colour;
	bool has_moved;	    /* a key has changed the selection, since the last frame */
	bool must_print;    /* all of the next frame */
	bool is_dealt_with; /* the selected row is, so a question may take the selection */
	bool owes_copy;	    /* to a dumb terminal, at `next_copy_ms` */
	int64_t now_ms;	    /* when the frame was begun */
	struct frame frame;

	int64_t listed_ms; /* when the latest frame of the list was; 0 before the first */
	size_t key_count;  /* of those that did something */
	int64_t deaf_until_ms, close_at_ms, next_copy_ms;
	uint64_t rung_question; /* the latest that the bell has rung for */
	int64_t rung_ms;
	struct keys keys;
	struct meaning meanings[KEY_DELETE]; /* by key */

	struct loop loop;
	int signal_fd;
	locale_t locale;

	struct control_link link;
	int proc_net_fd;
	int64_t next_state_ms; /* 0 while a state is awaited */
	struct box_state state;
	bool is_listening[PORT_NUMBERS];
	struct change_lister lister;

	enum grant_kind field_kind;
	char field[1024];
	struct error message; /* stands in for the row's `about`, until the next key */
	enum tone message_tone;
	struct job job;
	struct text_view text;
};

/* rows.c */
void rows_make(struct panel *panel);

/* The selection, which stays on the row that `last` had. */
const struct row *rows_choose(struct panel *panel, const struct frame *last);

/* A path as the user knows it, safe to draw. It lasts as long as the frame. */
const char *rows_path(struct panel *panel, const char *path);

/* The first question that waits, other than `except`; or NULL. */
const struct row *rows_question(const struct frame *frame, const struct row *except);

/* offers.c */
void offers_make(struct panel *panel);

/* The user's time to look begins once the terminal has taken the lines. */
void offers_mark_seen(struct panel *panel);

/* The moment from which the offer's key counts; INT64_MAX while a job is in its way. */
int64_t offer_counts_from(const struct panel *panel, const struct offer *offer);

/* Each fills in the lines. With a height of 0, the list has every row and no keys. */
void draw_list(struct panel *panel);
void draw_text(struct panel *panel);

/* commands.c */
void commands_press(struct panel *panel, int key);
void commands_take(void *panel, int key, bool is_text); /* for `struct keys` */
void commands_tell(struct panel *panel, enum tone tone, const char *text);
void commands_show(struct panel *panel, const char *title, const char *text, bool is_patch);

/* job.c */
void job_start(struct panel *panel, const struct offer *offer);
loop_prepare job_watch;
