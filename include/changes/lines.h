/* Compares two texts line by line. */
#pragma once

#include <stdint.h>

#include "base/io.h"

struct line {
	const char *text;
	uint32_t length; /* with its newline, if it has one */
	bool is_changed; /* it is in this text alone */
};

struct lines {
	struct line *items;
	size_t count;
};

struct lines lines_of(struct arena *arena, struct bytes text);

/* Marks the lines that differ: as few as can be, unless those are thousands. */
void lines_compare(struct lines *before, struct lines *after);
