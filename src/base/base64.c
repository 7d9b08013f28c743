/* Base64. Not OpenSSL's, which a plain launch should not have to load. */
#include "base/base64.h"

#include <stdint.h>
#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *base64_encode(struct arena *arena, const void *data, size_t length)
{
	const uint8_t *bytes = data;
	char *text = arena_alloc(arena, (length + 2) / 3 * 4 + 1);
	char *out = text;

	for (size_t at = 0; at < length; at += 3, out += 4) {
		uint32_t bits = 0;

		for (size_t i = 0; i < 3; i++)
			bits = bits << 8 | (at + i < length ? bytes[at + i] : 0);
		memset(out, '=', 4);
		for (size_t i = 0; i < 4 && at + i <= length; i++)
			out[i] = digits[bits >> (18 - 6 * i) & 0x3f];
	}
	return text;
}

bool base64_decode(struct arena *arena, const char *text, struct bytes *out)
{
	size_t count = strspn(text, digits);
	size_t padding = strspn(text + count, "=");
	struct bytes decoded = { arena_alloc(arena, count + 1), 0 };
	uint32_t bits = 0;

	if (text[count + padding] || padding > 2 || (count + padding) % 4)
		return false;
	for (size_t i = 0; i < count; i++) {
		bits = bits << 6 | (uint32_t)(strchr(digits, text[i]) - digits);
		if (i % 4)
			decoded.data[decoded.length++] = (char)(bits >> (6 - 2 * (i % 4)));
	}
	*out = decoded;
	return true;
}
