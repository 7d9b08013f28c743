/* Text files as editors save them. */
#pragma once

#include "base/io.h"

/* Gives a UTF-8 copy without a byte-order mark, from UTF-8, UTF-16 or UTF-32. */
int encoding_to_utf8(struct arena *arena, struct bytes saved, struct bytes *out, struct error *err);
