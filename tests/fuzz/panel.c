/* What a terminal sends the panel, and a text that the panel is to draw. */
#include "fuzz.h"

#include <locale.h>
#include <sys/param.h>

#include "panel/cells.h"
#include "panel/keys.h"

struct heard {
	size_t characters, other_keys;
};

static void hear(void *context, int key, bool is_text)
{
	struct heard *heard = context;

	REQUIRE(key);
	++*(is_text ? &heard->characters : &heard->other_keys);
}

/* Each byte comes after a pause, as a key would. None may be a command, or a key at all. */
static void check_enclosed(struct arena *arena, const char *start, const char *text,
			   const char *end)
{
	struct heard heard = { 0 };
	struct keys keys = { .take = hear, .context = &heard };
	int64_t now_ms = 1000;

	for (const char *at = arena_printf(arena, "%s%s%s", start, text, end); *at; at++) {
		keys_read(&keys, at, 1, now_ms);
		now_ms += KEYS_QUIET_MS;
		REQUIRE(!keys_settle(&keys, now_ms) && !heard.other_keys);
	}
	keys_read(&keys, "y", 1, now_ms);
	REQUIRE(keys_settle(&keys, now_ms + KEYS_QUIET_MS) == 'y');
}

static void check_keys(struct arena *arena, struct bytes input)
{
	struct heard heard = { 0 };
	struct keys keys = { .take = hear, .context = &heard };

	keys_read(&keys, input.data, input.length, 1000);
	REQUIRE(!keys_settle(&keys, 1000 + KEYS_QUIET_MS) || heard.characters <= 1);
	/* Whatever came before, a later key is heard. */
	(void)keys_settle(&keys, 9000);
	keys_read(&keys, "y", 1, 9000);
	REQUIRE(keys_settle(&keys, 9999) == 'y');
	if (!strchr(input.data, '\033'))
		check_enclosed(arena, "\033[200~", input.data, "\033[201~");

	/* A control ends a string, as it does in a terminal. */
	const char *text = cells_shown_in_ascii(arena, input.data);

	check_enclosed(arena, "\033P", text, "\033\\");
	check_enclosed(arena, "\033]", text, "\a");
}

static void check_cells(struct arena *arena, const char *text, size_t width)
{
	const char *shown = cells_shown(arena, text);
	const char *tail = cells_tail(arena, shown, width);
	struct strings lines = { 0 };

	REQUIRE(fuzz_is_harmless(shown) && fuzz_is_harmless(tail) && !strchr(shown, '\n'));
	REQUIRE(cells_width(tail) <= width);
	REQUIRE(tail == shown || text_ends_with(shown, tail + MIN(width, 3)));
	cells_wrap(arena, shown, width, false, &lines);
	REQUIRE(text_equal(strings_join(arena, &lines, ""), shown));
	cells_wrap(arena, shown, width, true, &lines);
	ARRAY_EACH(line, &lines)
		REQUIRE(cells_width(*line) <= width && fuzz_is_harmless(*line));
	for (const char *at = cells_shown_in_ascii(arena, text); *at; at++)
		REQUIRE(*at >= ' ' && *at <= '~');
}

void fuzz(struct arena *arena, struct bytes input)
{
	REQUIRE(setlocale(LC_CTYPE, input.length % 2 ? "C" : "C.UTF-8"));
	check_keys(arena, input);
	check_cells(arena, input.data, 2 + input.length / 2 % 40);
}
