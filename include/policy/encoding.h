/* Turns saved text into UTF-8. */
#pragma once

#include "base/io.h"
#include "policy/origin.h"

/* Gives a terminated copy without a byte-order mark. Takes UTF-8, or UTF-16 with such a mark. */
int encoding_to_utf8(struct arena *arena, struct bytes saved, const struct origin *file,
		     struct bytes *out, struct error *err);

/* Valid UTF-8 text, with the encoding and the mark of `saved`, which has been read as a policy. */
struct bytes encoding_like(struct arena *arena, struct bytes saved, const char *text);
