/* Looks for a field named "_method" in a form. Runs in the gateway, on what the box sent. */
#include "gateway/form.h"

#include <ctype.h>

/* The last characters of the text, the last of them in the lowest byte. */
static uint64_t packed(const char *text)
{
	uint64_t number = 0;

	for (; *text; text++)
		number = number << 8 | (uint8_t)*text;
	return number;
}

/* Returns -1 within an escape. */
static int decode(struct form_scan *scan, uint8_t byte)
{
	if (scan->escape_digits && isxdigit(byte)) {
		scan->escaped = (uint8_t)(scan->escaped << 4 |
					  ((byte & 0xf) + (byte > '9' ? 9 : 0)));
		return --scan->escape_digits ? -1 : scan->escaped;
	}
	scan->escape_digits = byte == '%' ? 2 : 0;
	return byte == '%' ? -1 : byte;
}

/* Returns -1 for what some server passes over around a name. */
static int simplify(int character)
{
	static const uint8_t ignored[256] = {
		[' '] = 1,  ['+'] = 1,	['['] = 1,  ['"'] = 1, ['\''] = 1,
		['\\'] = 1, ['\t'] = 1, ['\r'] = 1, ['\n'] = 1
	};

	if (character < 0 || ignored[character])
		return -1;
	if (character == ';' || character == '.')
		return character == ';' ? '&' : '_';
	return character >= 'A' && character <= 'Z' ? character | 0x20 : character;
}

bool form_scan_finds_method(struct form_scan *scan, struct bytes piece)
{
	const uint64_t in_query = packed("&_method");
	const uint64_t in_part = packed("=_method");

	for (size_t i = 0; i < piece.length; i++) {
		int character = simplify(decode(scan, (uint8_t)piece.data[i]));

		if (character < 0)
			continue;
		scan->older = scan->older << 8 | scan->recent >> 56;
		scan->recent = scan->recent << 8 | (uint64_t)character;
		if (scan->recent == in_query ||
		    (scan->recent == in_part && (scan->older & 0xffffffffff) == packed("&name")))
			return true;
	}
	return false;
}
