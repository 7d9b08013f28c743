/* The escape and control sequences that are safe: they draw, set a known mode, or ask a number. */
#include "terminal/safe.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "terminal/modes.h"

/* The cursor, the keypad, scrolling, a tab stop, a reset, and ASCII or line drawing. */
static const char safe_escapes[] = "7 8 = > D E H M c (B (0 )B )0";

/* Moves, erasing, inserting, scrolling, tabs, colours, margins and the saved cursor. */
static const char drawing_finals[] = "@ABCDEFGHIJKLMPSXZ`abdefgmrsu";

enum { ANY = -1 };

static const struct {
	char name[4];
	int16_t first; /* parameter */
	uint8_t most_parameters;
	uint8_t safety;
} other_sequences[] = {
	{ "T", ANY, 1, SAFE },	      /* scroll down; with more, xterm waits for the mouse */
	{ "?J", ANY, 1, SAFE },	      /* erase */
	{ "?K", ANY, 1, SAFE },	      /* erase */
	{ "$x", ' ', 5, SAFE },	      /* clear a rectangle */
	{ " q", ANY, 1, SAFE },	      /* the cursor's shape */
	{ "!p", 0, 0, SAFE },	      /* soft reset */
	{ "t", 22, 3, SAFE },	      /* save the title */
	{ "t", 23, 3, SAFE },	      /* restore the title */
	{ ">m", 4, 2, SAFE },	      /* modifyOtherKeys */
	{ ">n", 4, 1, SAFE },	      /* the same, off */
	{ ">u", ANY, 1, SAFE },	      /* kitty's keys: push */
	{ "<u", ANY, 1, SAFE },	      /* pop */
	{ "=u", ANY, 2, SAFE },	      /* set */
	{ "?u", 0, 0, SAFE_QUERY },   /* and ask */
	{ "?m", 4, 1, SAFE_QUERY },   /* modifyOtherKeys */
	{ "c", 0, 1, SAFE_QUERY },    /* the terminal's features */
	{ ">c", 0, 1, SAFE_QUERY },   /* its type */
	{ ">q", 0, 1, SAFE_QUERY },   /* its name and version */
	{ "n", 5, 1, SAFE_QUERY },    /* its status */
	{ "n", 6, 1, SAFE_QUERY },    /* the cursor's place */
	{ "?n", 6, 1, SAFE_QUERY },   /* the same */
	{ "?n", 996, 1, SAFE_QUERY }, /* dark or light */
	{ "t", 14, 2, SAFE_QUERY },   /* the window's size in pixels */
	{ "t", 16, 1, SAFE_QUERY },   /* a cell's */
	{ "t", 18, 1, SAFE_QUERY },   /* the size in cells */
};

static enum safety judge_modes(const struct token *token, enum safety safety)
{
	for (size_t i = 0; i < token->count; i++)
		if (!modes_has(token->name[0] == '?', token->parameters[i]))
			return UNSAFE;
	return token->count ? safety : UNSAFE;
}

enum safety safe_judge(const struct token *token)
{
	const char *name = token->name;

	if (token->kind == TOKEN_ESCAPE)
		return !strchr(name, ' ') && text_in_words(name, safe_escapes) ? SAFE : UNSAFE;
	if (token->after_colon && !text_equal(name, "m"))
		return UNSAFE;
	if (!name[1] && strchr(drawing_finals, name[0]))
		return SAFE;
	if (text_in_words(name, "h l ?h ?l"))
		return judge_modes(token, SAFE);
	if (text_in_words(name, "$p ?$p") && token->count == 1)
		return judge_modes(token, SAFE_QUERY);
	for (size_t i = 0; i < COUNT_OF(other_sequences); i++)
		if (text_equal(name, other_sequences[i].name) &&
		    token->count <= other_sequences[i].most_parameters &&
		    (other_sequences[i].first == ANY ||
		     other_sequences[i].first == token->parameters[0]))
			return other_sequences[i].safety;
	return UNSAFE;
}
