/* Tells a finger from a burst, among what the terminal's own reader takes for keys. */
#include "panel/keys.h"

#include <ctype.h>

#include "base/cleanup.h"

enum { ESCAPE_MS = 50, SEQUENCE_MS = 2000 };

/* By a sequence's last byte, or by the digit before a "~". */
static const struct {
	char name;
	uint16_t key;
} movers[] = {
	{ 'A', KEY_UP },   { 'B', KEY_DOWN }, { 'H', KEY_HOME },    { 'F', KEY_END },
	{ '1', KEY_HOME }, { '4', KEY_END },  { '5', KEY_PAGE_UP }, { '6', KEY_PAGE_DOWN },
	{ '7', KEY_HOME }, { '8', KEY_END },
};

/* 0 for one that the panel has no use for, such as Alt-y. */
static int key_of(const struct key_reader *reader)
{
	const char *held = reader->held;
	char name = held[reader->length - 1];

	if (reader->length == 1)
		return name == '\n' ? KEY_ENTER : name == '\b' ? KEY_DELETE : (uint8_t)name;
	if (name == '~' && !isdigit(held[3]))
		name = held[2];
	for (size_t i = 0; reader->length > 2 && i < COUNT_OF(movers); i++)
		if (movers[i].name == name)
			return movers[i].key;
	return 0;
}

static void take_input(void *context, const struct input *input)
{
	struct keys *keys = context;
	bool is_typed = input->kind == INPUT_KEY;

	if (!is_typed && input->kind != INPUT_PASTE)
		return;

	int key = key_of(&keys->reader);
	bool is_text = key >= ' ' && key < KEY_UP && key != KEY_DELETE;
	bool must_be_alone = is_text || key == KEY_ENTER;

	keys->lone_key = must_be_alone && is_typed && keys->read_ms >= keys->quiet_ms ? key : 0;
	keys->quiet_ms = keys->read_ms + KEYS_QUIET_MS;
	keys->follows_move = is_typed && key && !must_be_alone;
	if (is_text || keys->follows_move)
		keys->take(keys->context, key, is_text);
}

void keys_read(struct keys *keys, const char *data, size_t length, int64_t now_ms)
{
	/* The panel has shown what that key did, so the next may come as soon as it likes. */
	if (keys->follows_move)
		keys->quiet_ms = 0;
	keys->read_ms = now_ms;
	keys->reader.take = take_input;
	keys->reader.context = keys;
	key_reader_read(&keys->reader, data, length);
}

static bool holds_escape(const struct keys *keys)
{
	return keys->reader.state == AT_ESCAPE && !keys->reader.is_pasting;
}

int64_t keys_deadline_ms(const struct keys *keys)
{
	if (keys->lone_key)
		return keys->quiet_ms;
	if (holds_escape(keys))
		return keys->read_ms + ESCAPE_MS;
	/* Alt-] looks like the start of a string, and must not leave the panel deaf. */
	return keys->reader.length || keys->reader.is_pasting ? keys->read_ms + SEQUENCE_MS : 0;
}

int keys_settle(struct keys *keys, int64_t now_ms)
{
	int64_t deadline_ms = keys_deadline_ms(keys);
	int key = keys->lone_key;

	if (!deadline_ms || now_ms < deadline_ms)
		return 0;
	keys->lone_key = 0;
	if (key)
		return key;
	key = holds_escape(keys) ? KEY_ESCAPE : 0;
	keys->reader = (struct key_reader){ 0 };
	return key;
}
