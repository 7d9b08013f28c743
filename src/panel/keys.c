/* Tells keys from all else that a terminal sends, by ECMA-48 and xterm's additions. */
#include "panel/keys.h"

#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"

enum { ESCAPE_MS = 50, SEQUENCE_MS = 2000, MOUSE_BYTES = 6 };
enum { PASTE_BEGINS = 200, PASTE_ENDS = 201 };

#define NOTHING ((struct input){ .kind = INPUT_NONE })

static const struct {
	char final;
	unsigned long number; /* for '~' */
	int key;
} movers[] = {
	{ 'A', 0, KEY_UP },	 { 'B', 0, KEY_DOWN },	    { 'H', 0, KEY_HOME },
	{ 'F', 0, KEY_END },	 { '~', 1, KEY_HOME },	    { '~', 4, KEY_END },
	{ '~', 5, KEY_PAGE_UP }, { '~', 6, KEY_PAGE_DOWN }, { '~', 7, KEY_HOME },
	{ '~', 8, KEY_END },
};

static struct input press(struct keys *reader, int key)
{
	bool is_text = key >= ' ' && key < KEY_UP && key != KEY_DELETE;
	bool is_alone = !reader->is_pasting && reader->byte_ms - reader->key_ms >= KEYS_QUIET_MS;

	key = key == '\n' ? KEY_ENTER : key == '\b' ? KEY_DELETE : key;
	reader->key_ms = reader->byte_ms;
	reader->lone_key = is_alone && (is_text || key == KEY_ENTER) ? key : 0;
	if (is_text)
		return (struct input){ INPUT_TEXT, key };
	return reader->is_pasting || key == KEY_ENTER ? NOTHING : (struct input){ INPUT_KEY, key };
}

static struct input press_mover(struct keys *reader, char final, unsigned long number)
{
	for (size_t i = 0; i < COUNT_OF(movers); i++)
		if (movers[i].final == final && (final != '~' || movers[i].number == number))
			return press(reader, movers[i].key);
	return NOTHING;
}

static struct input end_csi(struct keys *reader, char final)
{
	unsigned long number = strtoul(reader->sequence + 2, NULL, 10);

	if (final == 'M' && reader->length == 3)
		reader->state = READ_MOUSE;
	if (final != '~' || (number != PASTE_BEGINS && number != PASTE_ENDS))
		return press_mover(reader, final, number);
	reader->is_pasting = number == PASTE_BEGINS;
	reader->key_ms = reader->byte_ms;
	reader->lone_key = 0;
	return NOTHING;
}

/* Nothing but its terminator ends a string, since the box may have chosen what is in it. */
static void take_in_string(struct keys *reader, unsigned char byte)
{
	bool ends = (reader->follows_escape && byte == '\\') ||
		    (byte == '\a' && reader->sequence[1] == ']');

	reader->follows_escape = byte == KEY_ESCAPE;
	reader->state = ends ? READ_TEXT : READ_STRING;
}

static struct input take_in_sequence(struct keys *reader, unsigned char byte)
{
	const int state = (int)reader->state;

	reader->state = READ_TEXT;
	if (state == READ_SS3)
		return press_mover(reader, (char)byte, 0);
	if (state == READ_CSI && byte >= '@')
		return end_csi(reader, (char)byte);
	if (state == READ_STRING)
		take_in_string(reader, byte);
	else if (state == READ_CSI || (state == READ_ESCAPE && byte == '['))
		reader->state = READ_CSI;
	else if (state == READ_MOUSE)
		reader->state = reader->length < MOUSE_BYTES ? READ_MOUSE : READ_TEXT;
	else if (byte == 'O')
		reader->state = READ_SS3;
	else if (byte && !reader->is_pasting && strchr("]PX^_", byte))
		reader->state = READ_STRING;
	else
		reader->key_ms = reader->byte_ms;
	return NOTHING;
}

struct input keys_take(struct keys *reader, unsigned char byte, int64_t now_ms)
{
	reader->byte_ms = now_ms;
	if (byte == KEY_ESCAPE && reader->state != READ_STRING) {
		reader->state = READ_ESCAPE;
		reader->length = 0;
	}
	if (reader->state == READ_TEXT)
		return press(reader, byte);
	if (++reader->length < sizeof(reader->sequence)) {
		reader->sequence[reader->length - 1] = (char)byte;
		reader->sequence[reader->length] = '\0';
	}
	return reader->length == 1 ? NOTHING : take_in_sequence(reader, byte);
}

int64_t keys_deadline_ms(const struct keys *reader)
{
	if (reader->lone_key)
		return reader->key_ms + KEYS_QUIET_MS;
	if (reader->state == READ_ESCAPE && !reader->is_pasting)
		return reader->byte_ms + ESCAPE_MS;
	/* Alt-] looks like the start of a string, and must not leave the panel deaf. */
	return reader->state != READ_TEXT || reader->is_pasting ? reader->byte_ms + SEQUENCE_MS : 0;
}

int keys_settle(struct keys *reader, int64_t now_ms)
{
	int64_t deadline_ms = keys_deadline_ms(reader);
	int key = reader->lone_key;

	if (!deadline_ms || now_ms < deadline_ms)
		return 0;
	reader->lone_key = 0;
	if (key)
		return key;
	key = reader->state == READ_ESCAPE && !reader->is_pasting ? KEY_ESCAPE : 0;
	reader->state = READ_TEXT;
	reader->is_pasting = reader->follows_escape = false;
	return key;
}
