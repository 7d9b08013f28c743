/* How the next character is drawn: what SGR and the character sets have chosen. */
#pragma once

#include "terminal/escape.h"

enum { PEN_TEXT, PEN_BACKGROUND, PEN_UNDERLINE, PEN_COLOURS };
enum { PEN_G0_DRAWS_LINES = 1, PEN_G1_DRAWS_LINES = 2, PEN_USES_G1 = 4 };

/* All zeroes is the default. It has no padding. */
struct pen {
	uint32_t colours[PEN_COLOURS];
	uint16_t attributes;
	uint8_t underline; /* its style */
	uint8_t charsets;
};

void pen_apply_sgr(struct pen *pen, const struct token *token);

/* Writes what turns one pen into another; nothing if they are the same. */
void pen_change(const struct pen *from, const struct pen *to, struct sink *out);
