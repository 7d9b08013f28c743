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
		size_t left = length - at;
		int bits = bytes[at] << 16 | (left > 1 ? bytes[at + 1] << 8 : 0) |
			   (left > 2 ? bytes[at + 2] : 0);

		out[0] = digits[bits >> 18];
		out[1] = digits[bits >> 12 & 0x3f];
		out[2] = (char)(left > 1 ? digits[bits >> 6 & 0x3f] : '=');
		out[3] = (char)(left > 2 ? digits[bits & 0x3f] : '=');
	}
	return text;
}

bool base64_decode(struct arena *arena, const char *text, struct bytes *out)
{
	size_t count = strspn(text, digits);
	size_t padding = strspn(text + count, "=");
	struct bytes decoded = { arena_alloc(arena, count + 1), 0 };
	uint8_t values[UINT8_MAX + 1] = {
		0
	}; /* a launch decodes the system's whole bundle of CAs */
	uint32_t bits = 0;

	if (text[count + padding] || padding > 2 || (count + padding) % 4)
		return false;
	for (uint8_t value = 0; digits[value]; value++)
		values[(uint8_t)digits[value]] = value;
	for (size_t i = 0; i < count; i++) {
		bits = bits << 6 | values[(uint8_t)text[i]];
		if (i % 4)
			decoded.data[decoded.length++] = (char)(bits >> (6 - 2 * (i % 4)));
	}
	*out = decoded;
	return true;
}
