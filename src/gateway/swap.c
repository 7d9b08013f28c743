/* Placeholders for real values on the way out, and the reverse on the way back. */
#include "gateway/swap.h"

#include <sys/param.h>

#include "base/base64.h"
#include "base/text.h"
#include "policy/secrets.h"

/* A shorter value would turn up in answers by chance, and spoil them. */
enum { MIN_SWAPPED_BACK_BYTES = 8 };

struct swapper swapper_for(struct arena *arena, const struct keyring *keyring, const char *host,
			   uint16_t port, bool is_secure)
{
	struct swapper swapper = { 0 };

	ARRAY_EACH(credential, &keyring->credentials) {
		if (!secret_goes_to(credential->secret, host, port))
			continue;
		if (is_secure)
			*ARRAY_ADD(arena, &swapper.outward) =
				(struct swap){ credential->placeholder, credential->value };
		if (strlen(credential->value) >= MIN_SWAPPED_BACK_BYTES)
			*ARRAY_ADD(arena, &swapper.inward) =
				(struct swap){ credential->value, credential->placeholder };
	}
	return swapper;
}

/* Of two that start together, the longer. */
static const struct swap *find_first(const struct swaps *swaps, struct bytes text, size_t *at)
{
	const struct swap *first = NULL;

	ARRAY_EACH(swap, swaps) {
		const char *found = memmem(text.data, text.length, swap->from, strlen(swap->from));
		size_t offset = found ? (size_t)(found - text.data) : 0;

		if (found && (!first || offset < *at ||
			      (offset == *at && strlen(swap->from) > strlen(first->from)))) {
			first = swap;
			*at = offset;
		}
	}
	return first;
}

/*
 * How much of the end might be the start of a value. It must not go by the value's own bytes: a
 * box that can make a server say things would learn them one by one from where we pause.
 */
static size_t undecided_length(const struct swaps *swaps, struct bytes text)
{
	size_t most = 0;
	size_t length = 0;

	ARRAY_EACH(swap, swaps)
		most = MAX(most, strlen(swap->from) - 1);
	while (length < MIN(most, text.length) &&
	       (unsigned char)text.data[text.length - length - 1] >= ' ')
		length++;
	return length;
}

size_t swap_stream(const struct swaps *swaps, struct bytes text, bool is_last, struct buffer *out)
{
	struct bytes rest = text;
	size_t at = 0;

	for (const struct swap *swap; (swap = find_first(swaps, rest, &at));) {
		buffer_add(out, rest.data, at);
		buffer_add_text(out, swap->to);
		at += strlen(swap->from);
		rest = (struct bytes){ rest.data + at, rest.length - at };
	}

	size_t kept = is_last ? 0 : undecided_length(swaps, rest);

	buffer_add(out, rest.data, rest.length - kept);
	return text.length - kept;
}

void swap_text(const struct swaps *swaps, const char *text, struct buffer *out)
{
	swap_stream(swaps, (struct bytes){ (char *)text, strlen(text) }, true, out);
}

void swap_header(struct arena *arena, struct swapper *swapper, const struct header *header,
		 struct buffer *out)
{
	const size_t scheme = strlen("Basic ");
	bool is_basic = header_is(header, "authorization") &&
			strncasecmp(header->value, "Basic ", scheme) == 0;
	const char *given = is_basic ?
				    header->value + scheme + strspn(header->value + scheme, " ") :
				    "";
	AUTO_BUFFER struct buffer real = { 0 };
	struct bytes pair;
	size_t at = 0;

	if (!base64_decode(arena, given, &pair) || !find_first(&swapper->outward, pair, &at)) {
		swap_text(&swapper->outward, header->value, out);
		return;
	}
	swap_stream(&swapper->outward, pair, true, &real);

	const char *encoded = base64_encode(arena, buffer_front(&real), buffer_length(&real));

	*ARRAY_ADD(arena, &swapper->inward) = (struct swap){ encoded, given };
	buffer_printf(out, "Basic %s", encoded);
}
