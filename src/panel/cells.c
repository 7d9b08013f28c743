/* Makes any text safe to draw, and measures, cuts and wraps it. A box chooses much of that text. */
#include "panel/cells.h"

#include <sys/param.h>
#include <wchar.h>
#include <wctype.h>

#include "base/cleanup.h"
#include "base/text.h"

#define CUT_MARK "..."

static bool may_mislead(uint32_t character)
{
	/* The C library takes these for printable, with a width. */
	static const uint32_t misleading[][2] = {
		{ 0x00a0, 0x00a0 },    /* no-break space */
		{ 0x00ad, 0x00ad },    /* soft hyphen */
		{ 0x0590, 0x08ff },    /* right to left, which reorders the rest of a line */
		{ 0x115f, 0x1160 },    /* Hangul fillers */
		{ 0x2000, 0x200f },    /* spaces */
		{ 0x202f, 0x202f },    /* narrow no-break space */
		{ 0x2800, 0x2800 },    /* blank braille */
		{ 0x3164, 0x3164 },    /* Hangul filler */
		{ 0xe000, 0xf8ff },    /* private use */
		{ 0xfb1d, 0xfdff },    /* right to left */
		{ 0xfe70, 0xfeff },    /* right to left */
		{ 0xffa0, 0xffa0 },    /* Hangul filler */
		{ 0x10800, 0x10fff },  /* right to left */
		{ 0x1e800, 0x1efff },  /* right to left */
		{ 0xe0000, 0x10ffff }, /* tags, private use */
	};

	for (size_t i = 0; i < COUNT_OF(misleading); i++)
		if (character >= misleading[i][0] && character <= misleading[i][1])
			return true;
	return text_is_control(character) ||
	       (character > '~' && (!iswgraph(character) || wcwidth((wchar_t)character) <= 0));
}

static bool is_not_ascii(uint32_t character)
{
	return character < ' ' || character > '~';
}

const char *cells_shown(struct arena *arena, const char *text)
{
	return text_escaped(arena, text, may_mislead);
}

const char *cells_shown_in_ascii(struct arena *arena, const char *text)
{
	return text_escaped(arena, text, is_not_ascii);
}

/* Steps past one character, and returns its width. */
static size_t step(const char **text)
{
	uint32_t character = ' ';
	size_t length = text_decode_utf8(*text, strnlen(*text, 4), &character);
	int width = wcwidth((wchar_t)character);

	*text += MAX(length, 1);
	return (size_t)MAX(width, 1);
}

size_t cells_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += step(&text);
	return width;
}

size_t cells_head(const char *text, size_t width)
{
	const char *end = text;
	size_t used = 0;

	for (const char *at = text; *at && (used += step(&at)) <= width;)
		end = at;
	return (size_t)(end - text);
}

const char *cells_tail(struct arena *arena, const char *text, size_t width)
{
	size_t left = cells_width(text);
	size_t mark = MIN(strlen(CUT_MARK), width);

	if (left <= width)
		return text;
	while (left > width - mark)
		left -= step(&text);
	return arena_printf(arena, "%.*s%s", (int)mark, CUT_MARK, text);
}

void cells_wrap(struct arena *arena, const char *text, size_t width, bool by_words,
		struct strings *lines)
{
	do {
		size_t length = cells_head(text, MAX(width, 2));
		const char *space = by_words && text[length] ? memrchr(text, ' ', length + 1) :
							       NULL;

		length = space ? (size_t)(space - text) : length;
		strings_add(arena, lines, arena_copy(arena, text, length));
		text += length + (space != NULL);
	} while (*text);
}
