/*
 * Follows a WebSocket's frames, and writes a server's afresh with the secrets swapped out. Runs in
 * the gateway. A frame stays one frame, unless it is long.
 */
#include "net/http/websocket.h"

#include <sys/param.h>

enum { FINAL_BIT = 0x80, MASK_BIT = 0x80, CONTROL_BIT = 0x08, OPCODE_BITS = 0x0f };

/* No extension has been offered, so no frame has these: reserved bits, or those of no opcode. */
enum { UNUSED_BITS = 0x74 };

enum { MAX_CONTROL_BYTES = 125, MAX_HELD_BYTES = 64 << 10 };

static void add_to_head(struct frames *frames, uint8_t byte)
{
	frames->head[frames->head_length++] = byte;

	unsigned int short_length = frames->head[1] & 0x7f;
	size_t length_bytes = short_length == 127 ? 8 : short_length == 126 ? 2 : 0;

	if (frames->head_length < 2 + length_bytes + (frames->head[1] & MASK_BIT ? 4 : 0))
		return;
	frames->head_length = 0;
	frames->left = length_bytes ? 0 : short_length;
	for (size_t i = 0; i < length_bytes; i++)
		frames->left = frames->left << 8 | frames->head[2 + i];
}

struct bytes frames_next(struct frames *frames, struct bytes *rest)
{
	bool is_payload = frames->left > 0;
	size_t length = is_payload ? MIN(frames->left, rest->length) : 1;
	struct bytes taken = { rest->data,
			       is_payload && !(frames->head[0] & CONTROL_BIT) ? length : 0 };

	if (is_payload)
		frames->left -= length;
	else
		add_to_head(frames, (uint8_t)*rest->data);
	*rest = (struct bytes){ rest->data + length, rest->length - length };
	return taken;
}

static void write_frame(uint8_t first, struct bytes payload, struct buffer *out)
{
	size_t length = first & CONTROL_BIT ? MIN(payload.length, MAX_CONTROL_BYTES) :
					      payload.length;
	size_t length_bytes = length > UINT16_MAX ? 8 : length > MAX_CONTROL_BYTES ? 2 : 0;

	buffer_add_number(out, first, 1);
	buffer_add_number(out, length_bytes == 8 ? 127 : length_bytes ? 126 : length, 1);
	buffer_add_number(out, length, length_bytes);
	buffer_add(out, payload.data, length);
}

static void pass_on(struct frame_swapper *swapper, const struct swaps *swaps, struct buffer *out)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct bytes payload = buffer_bytes(&swapper->payload);
	uint8_t first = swapper->frames.head[0] & (swapper->frames.left ? OPCODE_BITS : 0xff);

	if (first & CONTROL_BIT)
		swap_stream(swaps, payload, true, &text);
	else if (payload.length)
		swap_piece(swaps, &swapper->undecided, payload, &text);
	if ((first & (FINAL_BIT | CONTROL_BIT)) == FINAL_BIT)
		swap_piece(swaps, &swapper->undecided, (struct bytes){ (char *)"", 0 }, &text);
	write_frame(first, buffer_bytes(&text), out);
	buffer_drop(&swapper->payload, payload.length);
	/* The rest of a long frame goes on as a continuation. */
	if (!(first & CONTROL_BIT))
		swapper->frames.head[0] &= FINAL_BIT;
}

void frames_swap(struct frame_swapper *swapper, const struct swaps *swaps, struct bytes piece,
		 struct buffer *out)
{
	struct frames *frames = &swapper->frames;

	while (piece.length && !swapper->is_unframed) {
		const char *start = piece.data;
		bool is_payload = frames->left > 0;

		if (!is_payload && frames->head_length < 2 &&
		    (uint8_t)*start & (frames->head_length ? MASK_BIT : UNUSED_BITS)) {
			buffer_add(out, frames->head, frames->head_length);
			swapper->is_unframed = true;
			break;
		}
		frames_next(frames, &piece);
		if (is_payload)
			buffer_add(&swapper->payload, start, (size_t)(piece.data - start));
		if (!frames->head_length &&
		    (!frames->left || buffer_length(&swapper->payload) >= MAX_HELD_BYTES))
			pass_on(swapper, swaps, out);
	}
	/* Where a message ends is then unknown, so nothing can be held back for the next piece. */
	if (piece.length)
		swap_stream(swaps, piece, true, out);
}

void frame_swapper_free(struct frame_swapper *swapper)
{
	buffer_free(&swapper->payload);
	buffer_free(&swapper->undecided);
}
