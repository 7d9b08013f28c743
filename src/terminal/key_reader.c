/*
 * Reads the user's terminal, in the monitor. A box cannot write here, but it can make the terminal
 * answer, and an answer must never pass for a key. So a sequence is a key only if it has a key's
 * form, and the reader stays in a sequence, however long it pauses, until a byte ends it.
 */
#include "terminal/key_reader.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

enum { ESC = 0x1b, DEL = 0x7f, MOUSE_REPORT_BYTES = 6, STRING_START_BYTES = 8 };
enum { CTRL = 4, LOCKS = 64 | 128, MOTION_OR_WHEEL = 32 | 64 };
enum { PRESS = 1, RELEASE = 3, FIRST_MODIFIER_KEY = 57441, LAST_MODIFIER_KEY = 57454 };

static void pass(struct key_reader *reader, enum input_kind kind, char plain)
{
	const struct input input = { reader->is_pasting ? INPUT_PASTE : kind,
				     reader->held + reader->passed, reader->length - reader->passed,
				     plain };

	reader->passed = reader->length;
	if (input.length)
		reader->take(reader->context, &input);
}

static void finish(struct key_reader *reader, enum input_kind kind, char plain)
{
	pass(reader, kind, plain);
	reader->length = reader->passed = 0;
	reader->state = AT_KEY;
}

static void hold(struct key_reader *reader, uint8_t byte)
{
	reader->held[reader->length++] = (char)byte;
	reader->held[reader->length] = '\0';
}

void key_reader_flush(struct key_reader *reader)
{
	if (reader->state == AT_STRING && reader->length > 2) {
		reader->is_in_clipboard = text_after(reader->held, "\033]52;") ||
					  text_after(reader->held, "\033]5522;");
		pass(reader, reader->is_in_clipboard ? INPUT_CLIPBOARD : INPUT_REPLY_PART, 0);
	} else if (reader->is_in_clipboard) {
		pass(reader, INPUT_CLIPBOARD, 0);
	} else {
		pass(reader, reader->length == 1 ? INPUT_KEY : INPUT_REPORT, 0);
	}
}

/* Up to three parameters, of up to three parts each, as in "93:125;5:1". */
static void read_numbers(const char *text, unsigned long numbers[3][3])
{
	for (size_t parameter = 0, part = 0; parameter < 3 && part < 3;) {
		char *end;

		if (isdigit(*text)) {
			numbers[parameter][part] = strtoul(text, &end, 10);
			text = end;
		}
		if (*text != ';' && *text != ':')
			return;
		part = *text == ':' ? part + 1 : 0;
		parameter += *text++ == ';';
	}
}

/* `codes` has the key, its shifted form, and the key at its place in the standard layout. */
static void finish_coded_key(struct key_reader *reader, const unsigned long codes[3],
			     const unsigned long state[3])
{
	unsigned long modifiers = (state[0] ? state[0] - 1 : 0) & ~(unsigned long)LOCKS;
	unsigned long code = codes[0] > DEL && codes[2] ? codes[2] : codes[0];
	int wanted = tolower('@' + reader->panel_key);
	bool is_wanted = (code <= DEL && tolower((int)code) == wanted) ||
			 codes[2] == (unsigned long)wanted;

	if (reader->panel_key && is_wanted && modifiers == CTRL)
		finish(reader, state[1] > PRESS ? INPUT_NOTHING : INPUT_PANEL_KEY, 0);
	else if (state[1] == RELEASE || (code >= FIRST_MODIFIER_KEY && code <= LAST_MODIFIER_KEY))
		finish(reader, INPUT_REPORT, 0);
	else
		finish(reader, INPUT_KEY, (char)(modifiers || code > DEL ? 0 : code));
}

static enum input_kind mouse_kind(unsigned long button)
{
	return button & MOTION_OR_WHEEL ? INPUT_REPORT : INPUT_CLICK;
}

static void finish_csi(struct key_reader *reader, uint8_t final)
{
	const char *body = reader->held + 2;
	bool is_plain = strspn(body, TEXT_DIGITS ";:") == reader->length - 3;
	unsigned long numbers[3][3] = { 0 };

	read_numbers(body + (*body == '<'), numbers);
	if (text_equal(body, "200~") || text_equal(body, "201~")) {
		reader->is_pasting = body[2] == '0';
		finish(reader, INPUT_PASTE, 0);
	} else if (text_equal(body, "M") && !reader->is_pasting) {
		reader->state = AT_MOUSE;
	} else if (*body == '<' || (is_plain && final == 'M')) {
		finish(reader, mouse_kind(numbers[0][0] - (is_plain ? ' ' : 0)), 0);
	} else if (is_plain && final == 'u') {
		finish_coded_key(reader, numbers[0], numbers[1]);
	} else if (is_plain && final == '~' && numbers[0][0] == 27) { /* modifyOtherKeys */
		finish_coded_key(reader, numbers[2], numbers[1]);
	} else if (is_plain && strchr("ABCDEFHPQSZ~", final)) {
		finish(reader, numbers[1][1] == RELEASE ? INPUT_REPORT : INPUT_KEY, 0);
	} else {
		finish(reader, final == 'I' || final == 'O' ? INPUT_REPORT : INPUT_REPLY, 0);
	}
}

/* Each of the next three returns whether the byte, which is no control, belongs to what is held. */
static bool continue_escape(struct key_reader *reader, uint8_t byte)
{
	bool is_start = byte == '[' || (!reader->is_pasting && strchr("]P_", byte));

	/* After a pause, the ESC was a key by itself. */
	if (reader->passed && !is_start && byte != '\\')
		return false;
	hold(reader, byte);
	if (is_start)
		reader->state = byte == '[' ? AT_CSI : AT_STRING;
	else if (byte == 'O')
		reader->state = AT_SS3;
	else if (byte == '\\')
		finish(reader, reader->is_in_clipboard ? INPUT_CLIPBOARD : INPUT_REPLY, 0);
	else
		finish(reader, INPUT_KEY, 0);
	reader->is_in_clipboard = false;
	return true;
}

static bool continue_sequence(struct key_reader *reader, uint8_t byte)
{
	hold(reader, byte);
	if (reader->state == AT_SS3)
		finish(reader, INPUT_KEY, 0);
	else if (reader->state == AT_MOUSE && reader->length == MOUSE_REPORT_BYTES)
		finish(reader, mouse_kind((uint8_t)reader->held[3] - (unsigned long)' '), 0);
	else if (reader->state == AT_CSI && byte >= '@')
		finish_csi(reader, byte);
	return true;
}

/* In vi, people type Esc and then P. After a pause, only what starts a reply continues one. */
static bool continue_string(struct key_reader *reader, uint8_t byte)
{
	if (reader->passed == 2 && reader->length == 2 && !strchr(TEXT_DIGITS ">!G", byte))
		return false;
	hold(reader, byte);
	return true;
}

static void take_byte(struct key_reader *reader, uint8_t byte)
{
	bool is_string = reader->state == AT_STRING;

	/* Only the start is needed to judge a long one, and it is no key. */
	if (reader->length == sizeof(reader->held) - 2) {
		key_reader_flush(reader);
		reader->length = reader->passed = STRING_START_BYTES;
		reader->held[STRING_START_BYTES - 1] = '?';
	}
	if (reader->state != AT_KEY && byte >= ' ' &&
	    (reader->state == AT_ESCAPE ? continue_escape :
	     is_string			? continue_string :
					  continue_sequence)(reader, byte))
		return;
	key_reader_flush(reader);
	reader->length = reader->passed = 0;
	hold(reader, byte);
	if (byte == ESC)
		reader->state = AT_ESCAPE;
	else if (is_string && byte == '\a')
		finish(reader, reader->is_in_clipboard ? INPUT_CLIPBOARD : INPUT_REPLY, 0);
	else
		finish(reader, byte && byte == reader->panel_key ? INPUT_PANEL_KEY : INPUT_KEY, 0);
	reader->is_in_clipboard &= is_string && byte == ESC;
}

/*
 * The filter lets no box ask for answers that start with a C1 control. But output that is piped to
 * the terminal through another program can, so those are read as their seven-bit forms.
 */
void key_reader_read(struct key_reader *reader, const char *data, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		uint8_t byte = (uint8_t)data[i];
		bool is_c1 = (byte == 0x90 || (byte >= 0x9b && byte <= 0x9f)) &&
			     (!reader->utf8_left || reader->previous == 0xc2) &&
			     !reader->is_pasting && reader->state != AT_MOUSE;

		if (is_c1)
			take_byte(reader, ESC);
		take_byte(reader, is_c1 ? byte - 0x40 : byte);
		reader->previous = byte;
		if (byte >= 0xc0)
			reader->utf8_left = (uint8_t)(1 + (byte >= 0xe0) + (byte >= 0xf0));
		else
			reader->utf8_left = byte > DEL && reader->utf8_left ?
						    reader->utf8_left - 1 :
						    0;
	}
}
