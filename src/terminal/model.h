/*
 * A copy of the alternate screen, from which it is drawn again after the panel or Ctrl-Z. The main
 * screen needs none: the terminal keeps that while the panel is on the alternate one.
 */
#pragma once

#include "terminal/modes.h"

enum { MODEL_MAX_ROWS = 500, MODEL_MAX_COLUMNS = 1000, MODEL_LINKS = 256 };

struct cell {
	struct pen pen;
	uint32_t link; /* its serial number, or 0 */
	char text[26]; /* a character and its marks; empty if erased */
	bool is_second_half;
	bool follows_move; /* the program moved the cursor to it */
};

struct place {
	int row, column; /* from 0 */
};

struct model {
	int row_count, column_count;
	struct place cursor, saved;
	bool wraps_next; /* the cursor stands on a character that it has just drawn */
	bool has_moved;
	bool knows_row;	 /* the screen starts with the cursor wherever the main screen had it */
	bool joins_next; /* the last character was a zero-width joiner */
	uint32_t last_character;
	uint32_t link_count, link;
	struct cell *rows[MODEL_MAX_ROWS];
	char *links[MODEL_LINKS]; /* the strings that opened the latest */
};

/* Keeps what fits. A size of 0 frees it all. */
void model_resize(struct model *model, int row_count, int column_count);

/* Follows a token that `modes` has followed. */
void model_follow(struct model *model, const struct modes *modes, const struct token *token);

/* Moves all that has been drawn down, so that the cursor is in this row. */
void model_learn_row(struct model *model, int row);

/* model_paint.c. `string` opens a link, or is NULL. */
void model_set_link(struct model *model, const char *string);
void model_write_link(const struct model *model, uint32_t link, struct sink *out);

/* Draws it on a terminal that has default modes, and then sets the margins and the cursor. */
void model_paint(const struct model *model, const struct modes *modes, struct sink *out);
