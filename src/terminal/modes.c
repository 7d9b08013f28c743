/* The modes that a box may set, and the record of those that it has. */
#include "terminal/modes.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/text.h"

enum mode_kind { OFF_AT_FIRST, ON_AT_FIRST, ANSI_MODE, SCREEN, NOT_FOLLOWED };

/* No mode here changes how the terminal reads output, or how it starts its answers. */
static const struct {
	uint16_t number;
	uint8_t kind;
} table[] = {
	{ 6, OFF_AT_FIRST },	/* MODE_ORIGIN */
	{ 69, OFF_AT_FIRST },	/* MODE_SIDE_MARGINS */
	{ 4, ANSI_MODE },	/* MODE_INSERT */
	{ 7, ON_AT_FIRST },	/* MODE_NO_WRAP */
	{ 1, OFF_AT_FIRST },	/* application cursor keys */
	{ 5, OFF_AT_FIRST },	/* reverse video */
	{ 12, OFF_AT_FIRST },	/* a blinking cursor */
	{ 25, ON_AT_FIRST },	/* a visible cursor */
	{ 45, OFF_AT_FIRST },	/* reverse wrap */
	{ 66, OFF_AT_FIRST },	/* the application keypad */
	{ 9, OFF_AT_FIRST },	/* the mouse: presses */
	{ 1000, OFF_AT_FIRST }, /* releases */
	{ 1002, OFF_AT_FIRST }, /* drags */
	{ 1003, OFF_AT_FIRST }, /* all motion */
	{ 1015, OFF_AT_FIRST }, /* in urxvt's encoding */
	{ 1006, OFF_AT_FIRST }, /* in SGR's */
	{ 1016, OFF_AT_FIRST }, /* in pixels */
	{ 1007, OFF_AT_FIRST }, /* the wheel as arrow keys */
	{ 1004, OFF_AT_FIRST }, /* focus reports */
	{ 2004, OFF_AT_FIRST }, /* bracketed paste */
	{ 2026, OFF_AT_FIRST }, /* synchronised output */
	{ 2027, OFF_AT_FIRST }, /* grapheme clusters */
	{ 2031, OFF_AT_FIRST }, /* reports of dark and light */
	{ 2048, OFF_AT_FIRST }, /* reports of the size */
	{ 8452, OFF_AT_FIRST }, /* the cursor after a sixel image */
	{ 47, SCREEN },		{ 1047, SCREEN },
	{ 1049, SCREEN },	{ 1048, NOT_FOLLOWED }, /* saves the cursor */
	{ 1034, NOT_FOLLOWED },				/* how Alt is sent */
	{ 1036, NOT_FOLLOWED },
};

enum { KEYPAD = 66, MARGIN_MODES = MODE_ORIGIN | MODE_SIDE_MARGINS };

/* The palette, the text, the background and the cursor. Adding 100 makes the code that resets it.
 */
static const unsigned int colour_codes[] = { 4, 10, 11, 12 };

static const struct pen plain;

static size_t row_of(bool is_private, unsigned int number)
{
	size_t row = 0;

	while (row < COUNT_OF(table) &&
	       (table[row].number != number || (table[row].kind == ANSI_MODE) == is_private))
		row++;
	return row;
}

bool modes_has(bool is_private, unsigned int number)
{
	return row_of(is_private, number) < COUNT_OF(table);
}

static void set_mode(struct modes *modes, bool is_private, uint16_t number, bool is_set)
{
	size_t row = row_of(is_private, number);

	if (row == COUNT_OF(table) || table[row].kind == NOT_FOLLOWED)
		return;
	if (table[row].kind != SCREEN) {
		modes->changed &= ~(1ULL << row);
		modes->changed |= (uint64_t)(is_set != (table[row].kind == ON_AT_FIRST)) << row;
	} else if (is_set != (modes->alternate != 0)) {
		modes->alternate = is_set ? number : 0;
		if (number == 1049 && is_set)
			modes->saved_pens[0] = modes->pen;
		else if (number == 1049)
			modes->pen = modes->saved_pens[0];
	}
	if (!(modes->changed & MODE_SIDE_MARGINS))
		modes->left = modes->right = 0;
}

/* A push that the stack has no room for could not be taken back. */
static bool follow_keys(struct key_stack *keys, const struct token *token)
{
	uint8_t flags = (uint8_t)token->parameters[0];
	uint8_t *top = &keys->flags[keys->depth];

	if (token->name[0] == '>' && keys->depth == MODES_KEY_DEPTH - 1)
		return false;
	if (token->name[0] == '>')
		keys->flags[++keys->depth] = flags;
	else if (token->name[0] == '<')
		keys->depth = (uint8_t)MAX(keys->depth - MAX(token->parameters[0], 1), 0);
	else if (token->parameters[1] == 3)
		*top &= (uint8_t)~flags;
	else
		*top = token->parameters[1] == 2 ? *top | flags : flags;
	return true;
}

static bool follow_csi(struct modes *modes, const struct token *token)
{
	const char *name = token->name;
	uint16_t first = token->parameters[0];
	uint16_t second = token->parameters[1];

	if (text_equal(name, "m")) {
		pen_apply_sgr(&modes->pen, token);
	} else if (strpbrk(name, "hl")) {
		for (size_t i = 0; i < token->count; i++)
			set_mode(modes, *name == '?', token->parameters[i], strchr(name, 'h'));
	} else if (*name == 'r' && (!second || first < second)) {
		modes->top = first;
		modes->bottom = second;
	} else if (*name == 's' && modes->changed & MODE_SIDE_MARGINS &&
		   (!second || first < second)) {
		modes->left = first;
		modes->right = second;
	} else if (text_equal(name, " q")) {
		modes->cursor_shape = first;
	} else if (text_equal(name, ">m") || text_equal(name, ">n")) {
		modes->other_keys = second;
	} else if (text_equal(name, "!p")) {
		/* Terminals differ on the other modes, and a needless reset of those is harmless.
		 */
		modes->changed &= ~(uint64_t)(MARGIN_MODES | MODE_INSERT);
		set_mode(modes, true, 25, true);
		modes->top = modes->bottom = modes->left = modes->right = 0;
		modes->pen = (struct pen){ 0 };
	} else if (name[1] == 'u' && *name != '?') {
		return follow_keys(&modes->keys[modes->alternate != 0], token);
	}
	return true;
}

static void set_charset(struct pen *pen, uint8_t bit, bool is_set)
{
	pen->charsets = (uint8_t)(is_set ? pen->charsets | bit : pen->charsets & ~bit);
}

static void follow_escape(struct modes *modes, const char *name)
{
	if (*name == '7')
		modes->saved_pens[modes->alternate != 0] = modes->pen;
	else if (*name == '8')
		modes->pen = modes->saved_pens[modes->alternate != 0];
	else if (*name == '=' || *name == '>')
		set_mode(modes, true, KEYPAD, *name == '=');
	else if (*name == '(' || *name == ')')
		set_charset(&modes->pen, *name == '(' ? PEN_G0_DRAWS_LINES : PEN_G1_DRAWS_LINES,
			    name[1] == '0');
}

uint8_t modes_colour_bit(const struct token *token)
{
	unsigned long code = strtoul(token->name + 1, NULL, 10);

	for (size_t i = 0; token->name[0] == ']' && i < COUNT_OF(colour_codes); i++)
		if (code == colour_codes[i] || code == colour_codes[i] + 100)
			return (uint8_t)(1U << i);
	return 0;
}

static void follow_string(struct modes *modes, const struct token *token)
{
	const char *link = text_after(token->name, "]8;");

	if (link)
		modes->has_link = strchr(link, ';')[1] != '\0';
	else if (!strchr(token->name, ';'))
		modes->colours &= (uint8_t)~modes_colour_bit(token);
	else if (!strchr(token->name, '?'))
		modes->colours |= modes_colour_bit(token);
}

bool modes_follow(struct modes *modes, const struct token *token)
{
	if (token->kind == TOKEN_CSI)
		return follow_csi(modes, token);
	if (token->kind == TOKEN_ESCAPE)
		follow_escape(modes, token->name);
	else if (token->kind == TOKEN_STRING)
		follow_string(modes, token);
	else if (token->data[0] == '\016' || token->data[0] == '\017')
		set_charset(&modes->pen, PEN_USES_G1, token->data[0] == '\016');
	return true;
}

static void write_table(uint64_t rows, bool is_on, struct sink *out)
{
	for (size_t row = 0; row < COUNT_OF(table); row++) {
		bool is_set = is_on != (table[row].kind == ON_AT_FIRST);

		if (rows >> row & 1 && table[row].number == KEYPAD)
			sink_text(out, is_set ? "\033=" : "\033>");
		else if (rows >> row & 1)
			sink_format(out, "\033[%s%u%c", table[row].kind == ANSI_MODE ? "" : "?",
				    table[row].number, is_set ? 'h' : 'l');
	}
}

void modes_write_margins(const struct modes *modes, bool is_on, struct sink *out)
{
	write_table(modes->changed & MARGIN_MODES, is_on, out);
	/* A precision of 0 prints nothing for 0. */
	if (modes->top || modes->bottom)
		sink_format(out, is_on ? "\033[%.0u;%.0ur" : "\033[r", modes->top, modes->bottom);
	if (is_on && (modes->left || modes->right))
		sink_format(out, "\033[%.0u;%.0us", modes->left, modes->right);
}

void modes_write_keys(const struct key_stack *keys, bool is_on, struct sink *out)
{
	size_t depth = MIN(keys->depth, MODES_KEY_DEPTH - 1);

	if (depth && !is_on)
		sink_format(out, "\033[<%zuu", depth);
	if (keys->flags[0])
		sink_format(out, "\033[=%uu", is_on ? keys->flags[0] : 0);
	for (size_t i = 1; is_on && i <= depth; i++)
		sink_format(out, "\033[>%uu", keys->flags[i]);
}

void modes_write_rest(const struct modes *modes, bool is_on, struct sink *out)
{
	write_table(modes->changed & ~(uint64_t)MARGIN_MODES, is_on, out);
	if (modes->cursor_shape)
		sink_format(out, "\033[%u q", is_on ? modes->cursor_shape : 0);
	if (modes->other_keys)
		sink_format(out, is_on ? "\033[>4;%um" : "\033[>4m", modes->other_keys);
	pen_change(is_on ? &plain : &modes->pen, is_on ? &modes->pen : &plain, out);
	if (modes->has_link && !is_on)
		sink_text(out, "\033]8;;\033\\");
	for (size_t i = 0; !is_on && i < COUNT_OF(colour_codes); i++)
		if (modes->colours >> i & 1)
			sink_format(out, "\033]%u\033\\", colour_codes[i] + 100);
}

void modes_reset(const struct modes *modes, struct sink *out)
{
	if (modes->top || modes->bottom || modes->changed & MARGIN_MODES) {
		sink_text(out, "\0337");
		modes_write_margins(modes, false, out);
		sink_text(out, "\0338");
		/* Restoring the cursor brings this mode back. */
		write_table(modes->changed & MODE_ORIGIN, false, out);
	}
	modes_write_rest(modes, false, out);
	if (modes->alternate) {
		modes_write_keys(&modes->keys[1], false, out);
		sink_format(out, "\033[?%ul", modes->alternate == 1049 ? 1049 : 1047);
		pen_change(&modes->saved_pens[0], &plain, out);
	}
	modes_write_keys(&modes->keys[0], false, out);
}

bool modes_are_default(const struct modes *modes)
{
	struct sink reset = { 0 };

	modes_reset(modes, &reset);
	free(reset.data);
	return reset.length == 0;
}
