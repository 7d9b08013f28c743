/* Tells the user's keys from all else that a terminal sends, wherever its reads were split. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum input_kind {
	INPUT_KEY,
	INPUT_PANEL_KEY,
	INPUT_PASTE, /* with its brackets */
	INPUT_CLICK,
	INPUT_REPORT, /* motion, focus, a key's release; or the start of what may be a reply */
	INPUT_REPLY,  /* all of a reply, or its end */
	INPUT_REPLY_PART,
	INPUT_CLIPBOARD, /* part of a reply with the clipboard's contents */
	INPUT_NOTHING,	 /* the panel key's repeat or release */
};

struct input {
	enum input_kind kind;
	const char *data;
	size_t length;
	char plain; /* the same key as one byte, if it came in a longer encoding; or 0 */
};

/* How long the rest of a sequence is awaited, before its start is taken for keys. */
#define KEY_READER_PATIENCE_MS 25

struct key_reader {
	void (*take)(void *context, const struct input *input);
	void *context;
	int panel_key; /* a control byte, or 0 */

	enum { AT_KEY, AT_ESCAPE, AT_CSI, AT_SS3, AT_MOUSE, AT_STRING } state;
	size_t length;
	size_t passed; /* of those, have been given to `take` already */
	bool is_pasting, is_in_clipboard;
	uint8_t previous, utf8_left;
	char held[256];
};

void key_reader_read(struct key_reader *reader, const char *data, size_t length);

static inline bool key_reader_holds_bytes(const struct key_reader *reader)
{
	return reader->passed < reader->length;
}

/* Passes on what is held. If the rest of a reply does come later, it is still no key. */
void key_reader_flush(struct key_reader *reader);
