/* One text, read as a box's output and as a terminal's input. */
#include "fuzz.h"

#include "terminal/key_reader.h"
#include "terminal/output_filter.h"

static bool yes(void *context)
{
	(void)context;
	return true;
}

/* A small screen, whose edges are soon reached. */
static void open_filter(struct output_filter *filter)
{
	*filter = (struct output_filter){ .may_ask = yes, .follows_key = yes };
	output_filter_open(filter);
	output_filter_resize(filter, 5, 7);
}

static struct bytes filtered(struct arena *arena, struct bytes input, bool is_cut)
{
	struct output_filter filter;

	open_filter(&filter);
	while (input.length) {
		struct bytes piece = is_cut ? fuzz_piece(&input) : input;

		output_filter_take(&filter, (char *)fuzz_exact(arena, piece), piece.length);
		input.length *= is_cut;
	}
	sink_add(&filter.out, ".", 1);

	struct bytes out = { arena_copy(arena, filter.out.data, filter.out.length),
			     filter.out.length };

	output_filter_close(&filter);
	return out;
}

static void require_no_stray_control(struct bytes text)
{
	for (size_t at = 0, size; at < text.length; at += size + !size) {
		uint32_t character = (uint8_t)text.data[at];

		size = text_decode_utf8(text.data + at, text.length - at, &character);
		REQUIRE(character >= 0xa0 || (character >= ' ' && character < 0x7f) ||
			(character >= '\a' && character <= 0x0f) || character == 0x1b);
	}
	REQUIRE(!strstr(text.data, "\033[21t") && !strstr(text.data, "\033]52;c;?") &&
		!strstr(text.data, "\033P$") && !strstr(text.data, "\033P+"));
}

/* Whatever has been drawn, the panel and a stop can come at any point, and after any resize. */
static void interrupt(struct arena *arena, struct bytes input)
{
	struct output_filter filter;

	open_filter(&filter);
	for (struct bytes part; input.length;) {
		part = fuzz_part(arena, &input);
		output_filter_take(&filter, part.data, part.length);
		output_filter_cover(&filter);
		output_filter_resize(&filter, 1 + (int)(part.length % 6),
				     1 + (int)(part.length % 11));
		model_learn_row(&filter.model, (int)(part.length % 4));
		output_filter_uncover(&filter);
		output_filter_suspend(&filter);
		output_filter_resume(&filter);
	}
	sink_add(&filter.out, "", 1);
	require_no_stray_control((struct bytes){ filter.out.data, filter.out.length - 1 });
	output_filter_close(&filter);
}

static void note_input(void *notes, const struct input *input)
{
	sink_add(notes, input->data, input->length);
	if (input->kind == INPUT_PANEL_KEY)
		REQUIRE(strchr("\035u~", input->data[input->length - 1]));
}

/* Nothing is lost or added, wherever the terminal pauses. */
static void read_keys(struct bytes input)
{
	struct sink notes = { 0 };
	struct key_reader reader = { note_input, &notes, .panel_key = TERMINAL_DEFAULT_KEY };
	bool is_ascii = true;

	for (size_t i = 0; i < input.length; i++)
		is_ascii &= (uint8_t)input.data[i] < 0x80;
	for (struct bytes rest = input, piece; (piece = fuzz_piece(&rest)).length;) {
		key_reader_read(&reader, piece.data, piece.length);
		key_reader_flush(&reader);
	}
	REQUIRE(!is_ascii || !input.length ||
		fuzz_same(input, (struct bytes){ notes.data, notes.length }));
	sink_free(&notes);
}

void fuzz(struct arena *arena, struct bytes input)
{
	struct bytes whole = filtered(arena, input, false);

	REQUIRE(fuzz_same(whole, filtered(arena, input, true)));
	require_no_stray_control(whole);
	/* After a full reset, a second filter would reset the modes that it has seen set, too. */
	if (!strstr(whole.data, "\033c"))
		REQUIRE(text_after(filtered(arena, whole, false).data, whole.data));
	interrupt(arena, input);
	read_keys(input);
}
