/* The frames of a WebSocket. */
#pragma once

#include "net/secrets/swap.h"

/* Follows one direction. */
struct frames {
	uint8_t head[14];
	size_t head_length;
	uint64_t left; /* of the current frame's payload */
};

/* Takes a frame's head or some payload out of `rest`. Returns it if it is a message's payload. */
struct bytes frames_next(struct frames *frames, struct bytes *rest);

struct frame_swapper {
	struct frames frames;
	struct buffer payload;	 /* of the current frame, so far */
	struct buffer undecided; /* the end of the current message, if it may start a secret */
	bool is_unframed;	 /* the server has sent what is no frame */
};

/* swap_piece() for what a server sends, where a message is the text that is searched. */
void frames_swap(struct frame_swapper *swapper, const struct swaps *swaps, struct bytes piece,
		 struct buffer *out);

void frame_swapper_free(struct frame_swapper *swapper);
