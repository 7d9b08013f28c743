/*
 * Reads the panel's keys. A terminal sends more than keys: pastes, reports of the mouse, and
 * replies to queries that the box made earlier, which may hold text of the box's choice. So a
 * character is a command only outside any sequence or paste, and only if it comes alone, as from a
 * finger.
 */
#pragma once

#include "terminal/key_reader.h"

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

struct keys {
	/*
	 * Gets text, for a field, of which keys_settle() says whether it was a command; and the
	 * keys that only move, erase or close.
	 */
	void (*take)(void *context, int key, bool is_text);
	void *context;

	int lone_key;
	bool follows_move; /* or another key that has been acted on at once */
	int64_t read_ms;
	int64_t quiet_ms; /* until then, a character is part of a burst */
	struct key_reader reader;
};

void keys_read(struct keys *keys, const char *data, size_t length, int64_t now_ms);

/* When to call keys_settle(), if no byte has come by then; or 0. */
int64_t keys_deadline_ms(const struct keys *keys);

/* Returns the character, Enter or Escape that has come alone; or 0. */
int keys_settle(struct keys *keys, int64_t now_ms);
