/* A model's answer, bare and in a WebSocket. It must count the same in pieces as whole. */
#include "fuzz.h"

#include "net/http/usage.h"
#include "net/http/websocket.h"

static void visit(void *usage, const char *path, const char *value)
{
	int64_t before = usage_total(usage);

	usage_note(usage, path, value);
	REQUIRE(before >= 0 && usage_total(usage) >= before);
}

static int64_t count(struct bytes text, bool in_frames, bool in_pieces)
{
	struct usage usage = { 0 };
	struct json_stream json = { .visit = visit, .context = &usage };
	struct frames frames = { 0 };

	while (text.length) {
		struct bytes piece = in_pieces ? fuzz_piece(&text) : text;

		text.length *= in_pieces;
		while (in_frames && piece.length)
			json_stream_feed(&json, frames_next(&frames, &piece));
		json_stream_feed(&json, piece);
	}
	return usage_total(&usage);
}

/* Swapping the frames' text for the same text must leave the count as it is. */
static void check_swapping(struct bytes text)
{
	struct swap same = { "input_tokens", "input_tokens" };
	struct frame_swapper swapper = { 0 };
	AUTO_BUFFER struct buffer out = { 0 };

	for (struct bytes rest = text; rest.length;)
		frames_swap(&swapper, &(struct swaps){ &same, 1, 1 }, fuzz_piece(&rest), &out);
	if (!swapper.is_unframed && !buffer_length(&swapper.payload) &&
	    !buffer_length(&swapper.undecided))
		REQUIRE(count(text, true, false) == count(buffer_bytes(&out), true, false));
	frame_swapper_free(&swapper);
}

void fuzz(struct arena *arena, struct bytes input)
{
	input.data = (char *)fuzz_exact(arena, input);
	REQUIRE(count(input, false, false) == count(input, false, true));
	REQUIRE(count(input, true, false) == count(input, true, true));
	check_swapping(input);
}
