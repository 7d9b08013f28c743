/* Base64, with the standard alphabet and padding. */
#pragma once

#include "base/io.h"

char *base64_encode(struct arena *arena, const void *data, size_t length);

/* False for anything but whole, padded groups. */
bool base64_decode(struct arena *arena, const char *text, struct bytes *out);
