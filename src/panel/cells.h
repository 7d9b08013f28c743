/*
 * Fits text into a terminal's cells. What counts as a character, and how wide it is, follows the
 * thread's locale, which must be "C" or one in UTF-8.
 */
#pragma once

#include "base/arena.h"

/* Writes each byte as \xNN, except those of characters that show as themselves, in their place. */
const char *cells_shown(struct arena *arena, const char *text);

/* The same, but for ASCII alone: one host's name must not look like another's. */
const char *cells_shown_in_ascii(struct arena *arena, const char *text);

/* The rest take text that has come from those two. */

size_t cells_width(const char *text);

/* The length in bytes of the longest start that fits. */
size_t cells_head(const char *text, size_t width);

/* The text; or if that does not fit, "..." and as much of its end as does. */
const char *cells_tail(struct arena *arena, const char *text, size_t width);

/* Adds the text as lines that fit. `by_words` breaks at spaces where there are some. */
void cells_wrap(struct arena *arena, const char *text, size_t width, bool by_words,
		struct strings *lines);
