/* Where a rule was written. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

struct origin {
	const char *file;  /* a file's name, "preset NAME", or a flag */
	unsigned int line; /* 0 for a flag */
	unsigned int column;
	bool preset;  /* from a preset, the user's own or a shipped one */
	bool shipped; /* from a preset that is compiled in */
	bool managed;
};

/* "policy.json:7:5", or "--allow". */
const char *origin_text(struct arena *arena, const struct origin *origin);

/* Puts the origin in front of the message. */
void error_locate(struct error *err, const struct origin *origin);

/* Both fail with the origin in front: of the message that `err` has already, or of a new one. */
#define fail_located(err, origin) (error_locate(err, origin), -1)
#define fail_at(err, origin, ...) (error_set_at(err, origin, __VA_ARGS__), -1)
void error_set_at(struct error *err, const struct origin *origin, const char *format, ...)
	PRINTF_LIKE(3, 4);
