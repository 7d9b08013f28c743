/* Swaps placeholders for secrets in requests (outward), and back again in responses (inward). */
#pragma once

#include "net/http/head.h"
#include "net/secrets/keyring.h"

/* A shorter value would turn up in answers by chance, and spoil them. */
enum { MIN_SWAPPED_BACK_BYTES = 8 };

struct swap {
	const char *from, *to;
};

struct swaps {
	ARRAY_BODY(struct swap);
};

struct swapper {
	struct swaps outward, inward;
	bool has_swapped; /* a real value has gone into a header */
};

/* Real values go out only with `is_secure`. */
struct swapper swapper_for(struct arena *arena, const struct keyring *keyring, const char *host,
			   uint16_t port, bool is_secure);

/* Writes a request header's value. Basic credentials are swapped inside, and later swapped back. */
void swap_header(struct arena *arena, struct swapper *swapper, const struct header *header,
		 struct buffer *out);

/* Returns how much of `text` it has dealt with. The rest must be given again, with what follows. */
size_t swap_stream(const struct swaps *swaps, struct bytes text, bool is_last, struct buffer *out);

/* swap_stream() for a body's next piece, or if empty its end. `undecided` keeps the rest. */
void swap_piece(const struct swaps *swaps, struct buffer *undecided, struct bytes piece,
		struct buffer *out);

void swap_text(const struct swaps *swaps, const char *text, struct buffer *out);
