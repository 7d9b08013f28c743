/* Builds lines for the screen. Every line fits, so no text can spill into another's place. */
#pragma once

#include <sys/param.h>

#include "panel/screen.h"

/* What stands beside a name is left out if the name would get less room than this. */
#define CANVAS_NAME_WIDTH 24

struct canvas {
	struct panel *panel;
	struct arena *arena;
	size_t columns;
	struct strings lines;
	size_t used; /* of the last line's cells */
};

static inline size_t less(size_t size, size_t taken)
{
	return size - MIN(size, taken);
}

/* It lasts as long as the frame. */
struct canvas *canvas_new(struct panel *panel);
void canvas_new_line(struct canvas *canvas);

/* These two add to the last line as much as fits. The text must be safe to draw. */
void canvas_put(struct canvas *canvas, enum tone tone, const char *text);
void canvas_pad_to(struct canvas *canvas, enum tone tone, size_t column);

/* A new line, with the text one cell from its start. */
void canvas_put_line(struct canvas *canvas, enum tone tone, const char *text);

void canvas_put_bar(struct canvas *canvas, const char *left, const char *right);

/* Adds lines of keys. One that does not count yet has its place, but is not shown. */
void canvas_put_offers(struct canvas *canvas, bool is_for_row, bool is_long);
const char *canvas_key_name(struct arena *arena, int key);
