/*
 * Reads the panel's keys. A terminal sends more than keys: pastes, reports of the mouse, and
 * replies to queries that the box made earlier, which may hold text of the box's choice. So a
 * character is a command only outside any sequence or paste, and only if it comes alone, as from a
 * finger.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KEYS_QUIET_MS 25 /* before and after a character that comes alone */

enum {
	KEY_ENTER = '\r',
	KEY_ESCAPE = 0x1b,
	KEY_DELETE = 0x7f,
	KEY_UP = 0x100,
	KEY_DOWN,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
	KEY_HOME,
	KEY_END,
};

struct input {
	enum {
		INPUT_NONE,
		INPUT_KEY,  /* one that only moves, erases or closes */
		INPUT_TEXT, /* for a field; keys_settle() says whether it was a command */
	} kind;
	int key;
};

struct keys {
	enum { READ_TEXT, READ_ESCAPE, READ_CSI, READ_SS3, READ_MOUSE, READ_STRING } state;
	char sequence[16];
	size_t length; /* counts on past the room in `sequence` */
	bool follows_escape, is_pasting;
	int lone_key;
	int64_t byte_ms, key_ms; /* when the latest of each came */
};

struct input keys_take(struct keys *reader, unsigned char byte, int64_t now_ms);

/* When to call keys_settle(), if no byte has come by then; or 0. */
int64_t keys_deadline_ms(const struct keys *reader);

/* Returns the character, Enter or Escape that has come alone; or 0. */
int keys_settle(struct keys *reader, int64_t now_ms);
