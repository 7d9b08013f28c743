/* Follows SGR, and writes it again. */
#include "terminal/pen.h"

#include <sys/param.h>

#include "base/cleanup.h"

/* A colour's top byte says what the rest is: an SGR code, an index, or red, green and blue. */
enum { BY_CODE = 1, BY_RGB = 2, BY_INDEX = 5 };

/* The codes that turn each attribute on and off. */
static const uint8_t attributes[][2] = { { 1, 22 }, { 2, 22 }, { 3, 23 }, { 5, 25 }, { 6, 25 },
					 { 7, 27 }, { 8, 28 }, { 9, 29 }, { 53, 55 } };

static size_t count_after_colons(const struct token *token, size_t at)
{
	size_t count = 0;

	while (at + count + 1 < token->count && token->after_colon >> (at + count + 1) & 1)
		count++;
	return count;
}

/* Reads what follows 38, 48 or 58. Returns how many parameters that is. */
static size_t read_colour(const struct token *token, size_t at, uint32_t *colour)
{
	const uint16_t *next = token->parameters + at + 1;
	size_t joined = count_after_colons(token, at);
	size_t left = joined ? joined : token->count - at - 1;

	if (left >= 2 && next[0] == BY_INDEX) {
		*colour = BY_INDEX << 24 | (next[1] & 0xffU);
		return MAX(joined, 2);
	}
	if (left < 4 || next[0] != BY_RGB)
		return left;
	next += joined > 4; /* a colour space */
	*colour = BY_RGB << 24 | (next[1] & 0xffU) << 16 | (next[2] & 0xffU) << 8 |
		  (next[3] & 0xffU);
	return MAX(joined, 4);
}

static void apply_code(struct pen *pen, unsigned int code)
{
	unsigned int tens = code / 10;

	if (code == 0)
		*pen = (struct pen){ .charsets = pen->charsets };
	else if (code == 4 || code == 21 || code == 24)
		pen->underline = code == 21 ? 2 : code == 4;
	else if (code == 39 || code == 49 || code == 59)
		pen->colours[tens - 3] = 0;
	else if (code % 10 < 8 && (tens == 3 || tens == 4 || tens == 9 || tens == 10))
		pen->colours[tens == 4 || tens == 10] = BY_CODE << 24 | code;
	for (size_t i = 0; i < COUNT_OF(attributes); i++)
		if (code == attributes[i][0])
			pen->attributes |= (uint16_t)(1U << i);
		else if (code == attributes[i][1])
			pen->attributes &= (uint16_t) ~(1U << i);
}

void pen_apply_sgr(struct pen *pen, const struct token *token)
{
	for (size_t at = 0; at < MAX(token->count, 1); at++) {
		unsigned int code = token->parameters[at];
		size_t more = count_after_colons(token, at);

		if (code == 38 || code == 48 || code == 58)
			more = read_colour(token, at, &pen->colours[code / 10 - 3]);
		else if (code == 4 && more)
			pen->underline = (uint8_t)MIN(token->parameters[at + 1], 5);
		else
			apply_code(pen, code);
		at += more;
	}
}

static void write_sgr(const struct pen *pen, struct sink *out)
{
	sink_text(out, "\033[0");
	for (size_t i = 0; i < COUNT_OF(attributes); i++)
		if (pen->attributes >> i & 1)
			sink_format(out, ";%u", attributes[i][0]);
	if (pen->underline)
		sink_format(out, pen->underline == 1 ? ";4" : ";4:%u", pen->underline);
	for (unsigned int i = 0; i < PEN_COLOURS; i++) {
		uint32_t colour = pen->colours[i];

		if (colour >> 24 == BY_CODE)
			sink_format(out, ";%u", colour & 0xff);
		else if (colour >> 24 == BY_INDEX)
			sink_format(out, "m\033[%u8;5;%u", i + 3, colour & 0xff);
		else if (colour)
			sink_format(out, "m\033[%u8;2;%u;%u;%u", i + 3, colour >> 16 & 0xff,
				    colour >> 8 & 0xff, colour & 0xff);
	}
	sink_text(out, "m");
}

void pen_change(const struct pen *from, const struct pen *to, struct sink *out)
{
	unsigned int changed = from->charsets ^ to->charsets;

	if (memcmp(from, to, offsetof(struct pen, charsets)) != 0)
		write_sgr(to, out);
	if (changed & PEN_G0_DRAWS_LINES)
		sink_text(out, to->charsets & PEN_G0_DRAWS_LINES ? "\033(0" : "\033(B");
	if (changed & PEN_G1_DRAWS_LINES)
		sink_text(out, to->charsets & PEN_G1_DRAWS_LINES ? "\033)0" : "\033)B");
	if (changed & PEN_USES_G1)
		sink_text(out, to->charsets & PEN_USES_G1 ? "\016" : "\017");
}
