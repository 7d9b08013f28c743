/*
 * Reads a box's output, in the terminal worker.
 *
 * Terminals disagree about malformed sequences, so none is passed on: a sequence is held until it
 * is whole, and is dropped at the first byte that does not belong in it. Nothing that leaves here
 * as text can start a sequence, on any terminal: neither ESC, nor a C1 control in either encoding.
 */
#include "terminal/escape.h"

#include <ctype.h>

#include "base/text.h"

enum {
	ENQUIRY = 5,
	SHIFT_OUT = 0x0e,
	SHIFT_IN,
	CANCEL = 0x18,
	ESC = 0x1b,
	DEL = 0x7f,
	FIRST_AFTER_C1 = 0xa0
};

/* How strings start, each with a space after it. */
#define BULK "]52; ]1337;File= _G P0 P7 P9 P; Pq "
#define NOTIFICATIONS "]9; ]99; ]777; "

static void take_text(struct escape_reader *reader, const char *data, size_t length)
{
	if (length)
		reader->take(reader->context,
			     &(struct token){ TOKEN_TEXT, data, length, .name = "" });
}

static bool is_plain_control(uint8_t byte)
{
	return byte >= '\a' && byte <= '\r';
}

/* Are all eight bytes from 0x20 to 0x7e? */
static bool is_printable_word(const char *data)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t word;

	memcpy(&word, data, sizeof(word));
	return !(((word - ones * ' ') | (word + ones) | word) & ones * 0x80);
}

static size_t plain_length(const struct escape_reader *reader, const char *data, size_t length)
{
	size_t at = 0;

	for (;;) {
		while (length - at >= 8 && is_printable_word(data + at))
			at += 8;
		while (at < length && (uint8_t)data[at] >= ' ' && (uint8_t)data[at] < DEL)
			at++;
		if (at == length)
			return at;

		uint8_t byte = (uint8_t)data[at];
		uint32_t character = byte;
		size_t size = byte <= DEL || reader->is_8bit ?
				      1 :
				      text_decode_utf8(data + at, length - at, &character);

		if (!size || (character < FIRST_AFTER_C1 && !is_plain_control(byte)))
			return at;
		at += size;
	}
}

/* Above C1, a byte that is not UTF-8 is left to the terminal: it may be Latin-1 after all. */
static void take_stray_byte(struct escape_reader *reader, char byte)
{
	const char *replacement = reader->is_8bit ? "?" : "\xef\xbf\xbd";

	if ((uint8_t)byte >= FIRST_AFTER_C1)
		take_text(reader, &byte, 1);
	else if ((uint8_t)byte > DEL)
		take_text(reader, replacement, strlen(replacement));
}

/* A string that never ends must not take the lines after it along. */
static void take_later_lines(struct escape_reader *reader)
{
	const struct sink *held = &reader->held;
	size_t at = 0;

	while (at < held->length && !is_plain_control((uint8_t)held->data[at]))
		at++;
	for (size_t plain; at < held->length; at += plain + 1) {
		plain = plain_length(reader, held->data + at, held->length - at);
		take_text(reader, held->data + at, plain);
	}
}

void escape_give_up(struct escape_reader *reader)
{
	const struct sink *held = &reader->held;
	uint32_t character;

	if (reader->state == IN_CHARACTER && text_decode_utf8(held->data, held->length, &character))
		take_text(reader, held->data, character < FIRST_AFTER_C1 ? 0 : held->length);
	else if (reader->state == IN_CHARACTER)
		for (size_t i = 0; i < held->length; i++)
			take_stray_byte(reader, held->data[i]);
	else if (reader->state >= IN_STRING)
		take_later_lines(reader);
	reader->state = IN_TEXT;
	reader->paused_ms = 0;
	reader->held.length = 0;
	if (held->capacity > 4 * ESCAPE_MAX_STRING_BYTES)
		sink_free(&reader->held);
}

/* A number that some terminal would wrap around, so that it means another, is malformed. */
static bool parse_csi(struct token *token, char name[4])
{
	const char *at = token->data + 2;

	if (*at >= '<' && *at <= '?')
		*name++ = *at++;
	for (; *at >= '0' && *at <= ';'; at++) {
		token->count += !token->count;

		uint16_t *last = &token->parameters[token->count - 1];

		if (isdigit(*at) ? *last * 10 + (*at - '0') > UINT16_MAX :
				   token->count == ESCAPE_MAX_PARAMETERS)
			return false;
		if (isdigit(*at))
			*last = (uint16_t)(*last * 10 + (*at - '0'));
		else
			token->after_colon |= (uint32_t)(*at == ':') << token->count++;
	}
	if (*at < '0')
		*name++ = *at++;
	*name = *at;
	return *at >= '@';
}

static void finish(struct escape_reader *reader, enum token_kind kind, const char *end)
{
	struct sink *held = &reader->held;
	char name[4] = "";
	size_t kept = 0;

	/* Some programs break a long string into lines. */
	for (size_t i = 0; i < held->length; i++)
		if (!is_plain_control((uint8_t)held->data[i]))
			held->data[kept++] = held->data[i];
	held->length = kept;
	sink_add(held, "", 1);

	struct token token = { kind, held->data, held->length - 1,
			       kind == TOKEN_CSI ? name : held->data + 1, .end = end };

	if (kind != TOKEN_CSI || parse_csi(&token, name))
		reader->take(reader->context, &token);
	escape_give_up(reader);
}

static bool starts_with_any(const struct sink *held, const char *starts)
{
	for (size_t length; (length = strcspn(starts, " ")); starts += length + 1)
		if (held->length > length && memcmp(held->data + 1, starts, length) == 0)
			return true;
	return false;
}

/* Each of the next four returns whether the byte belongs to what is held. */
static bool continue_character(struct escape_reader *reader, uint8_t byte)
{
	uint8_t first = (uint8_t)reader->held.data[0];

	if ((byte & 0xc0) != 0x80)
		return false;
	sink_add(&reader->held, &byte, 1);
	if (reader->held.length == 2U + (first >= 0xe0) + (first >= 0xf0))
		escape_give_up(reader);
	return true;
}

static bool continue_sequence(struct escape_reader *reader, uint8_t byte)
{
	/* Terminals carry out a control in the middle of a sequence. */
	if (is_plain_control(byte)) {
		take_text(reader, (const char *)&byte, 1);
		return true;
	}
	if (byte < ' ' || byte >= DEL || reader->held.length == ESCAPE_MAX_CSI_BYTES)
		return false;
	sink_add(&reader->held, &byte, 1);
	if (reader->held.length == 2 && strchr("[]P_^Xk", byte))
		reader->state = byte == '[' ? IN_CSI : IN_STRING;
	else if (byte >= (reader->state == IN_CSI ? '@' : '0'))
		finish(reader, reader->state == IN_CSI ? TOKEN_CSI : TOKEN_ESCAPE, NULL);
	return true;
}

static bool continue_string(struct escape_reader *reader, uint8_t byte)
{
	struct sink *held = &reader->held;

	if (byte == ESC)
		reader->state = IN_STRING_END;
	else if (byte == '\a' && held->data[1] == ']')
		finish(reader, TOKEN_STRING, "\a");
	else if (((byte < ' ' || byte == DEL) &&
		  !((byte == '\r' || byte == '\n') && starts_with_any(held, BULK NOTIFICATIONS))) ||
		 held->length == ESCAPE_MAX_BULK_BYTES ||
		 (held->length == ESCAPE_MAX_STRING_BYTES && !starts_with_any(held, BULK)))
		return false;
	else
		sink_add(held, &byte, 1);
	return true;
}

/* tmux's passthrough is a string that holds sequences. Those are read and judged one by one. */
static bool continue_string_end(struct escape_reader *reader, uint8_t byte)
{
	if (byte == ESC) /* doubled, in there */
		return true;
	if (byte == '\\') {
		finish(reader, TOKEN_STRING, "\033\\");
		return true;
	}
	if (reader->held.length == 7 && memcmp(reader->held.data, "\033Ptmux;", 7) == 0)
		finish(reader, TOKEN_STRING, "");
	escape_give_up(reader);
	sink_text(&reader->held, "\033");
	reader->state = IN_ESCAPE;
	return continue_sequence(reader, byte);
}

/* Terminals answer ENQ, and CAN starts ZMODEM. */
static bool is_lone_control(const struct escape_reader *reader, uint8_t byte)
{
	return byte == SHIFT_OUT || byte == SHIFT_IN ||
	       (reader->is_piped && byte <= DEL && byte != ENQUIRY && byte != CANCEL &&
		byte != ESC);
}

static void take_byte(struct escape_reader *reader, uint8_t byte)
{
	if (reader->state != IN_TEXT &&
	    (reader->state == IN_CHARACTER  ? continue_character(reader, byte) :
	     reader->state == IN_STRING	    ? continue_string(reader, byte) :
	     reader->state == IN_STRING_END ? continue_string_end(reader, byte) :
					      continue_sequence(reader, byte)))
		return;
	escape_give_up(reader);
	if (is_lone_control(reader, byte) || plain_length(reader, (const char *)&byte, 1)) {
		take_text(reader, (const char *)&byte, 1);
	} else if (byte == ESC || byte >= 0xc2) {
		reader->state = byte == ESC ? IN_ESCAPE : IN_CHARACTER;
		sink_add(&reader->held, &byte, 1);
	} else {
		take_stray_byte(reader, (char)byte);
	}
}

void escape_read(struct escape_reader *reader, const char *data, size_t length)
{
	for (size_t at = 0; at < length;) {
		size_t plain = reader->state == IN_TEXT ?
				       plain_length(reader, data + at, length - at) :
				       0;

		take_text(reader, data + at, plain);
		at += plain;
		if (at < length)
			take_byte(reader, (uint8_t)data[at++]);
	}
}
