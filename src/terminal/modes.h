/* What a box has set in the terminal, so that it can be taken back, and put back again. */
#pragma once

#include "terminal/pen.h"

/* The first rows of the table in modes.c, as bits. */
enum { MODE_ORIGIN = 1, MODE_SIDE_MARGINS = 2, MODE_INSERT = 4, MODE_NO_WRAP = 8 };

enum { MODES_KEY_DEPTH = 8 };

/* kitty's keyboard protocol has a stack of flags for each screen. */
struct key_stack {
	uint8_t flags[MODES_KEY_DEPTH];
	uint8_t depth;
};

/* All zeroes is a terminal as a shell leaves it. Any other bytes are valid too. */
struct modes {
	uint64_t changed;		   /* a bit for each mode that is not at its default */
	uint16_t alternate;		   /* the mode that chose the alternate screen, or 0 */
	uint16_t top, bottom, left, right; /* the margins, from 1; 0 for the screen's edge */
	uint16_t cursor_shape, other_keys;
	uint8_t colours; /* modes_colour_bit() of each that has been redefined */
	uint8_t has_link;
	struct key_stack keys[2];
	struct pen pen, saved_pens[2];
};

/* Is it a mode that a box may set? */
bool modes_has(bool is_private, unsigned int number);

/* Of a string that sets, resets or asks for a colour. */
uint8_t modes_colour_bit(const struct token *token);

/* Follows a safe token. Returns false if it must not be passed on. */
bool modes_follow(struct modes *modes, const struct token *token);

/* Setting margins moves the cursor, so they have a function of their own. */
void modes_write_margins(const struct modes *modes, bool is_on, struct sink *out);
void modes_write_keys(const struct key_stack *keys, bool is_on, struct sink *out);

/* All else but the screen. Links and redefined colours can only be turned off. */
void modes_write_rest(const struct modes *modes, bool is_on, struct sink *out);

/* Leaves the terminal as a shell expects it. Writes nothing if it is so already. */
void modes_reset(const struct modes *modes, struct sink *out);
bool modes_are_default(const struct modes *modes);
