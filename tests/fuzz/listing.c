/* A git server's list of refs. It must read the same in pieces as whole. */
#include "fuzz.h"

#include "files/git/plain.h"
#include "net/http/listing.h"

static const char *read_listing(struct arena *arena, struct bytes text, bool in_pieces)
{
	AUTO_BUFFER struct buffer in = { 0 };
	struct listing listing = { 0 };

	table_put(arena, &listing.tips, "refs/heads/a", (void *)"");
	while (text.length) {
		struct bytes piece = in_pieces ? fuzz_piece(&text) : text;

		text.length *= in_pieces;
		buffer_add(&in, piece.data, piece.length);
		if (!listing_read(arena, &listing, &in))
			return "malformed";
	}

	const char *tip = table_get(&listing.tips, "refs/heads/a");

	REQUIRE(listing.tips.count == 1 && (!*tip || git_is_id(tip)));
	listing_write_request(&listing, &in);
	return arena_printf(arena, "%d %d %zu %s %s", listing.is_whole, listing.is_version_2,
			    buffer_length(&in), tip,
			    listing.default_ref ? listing.default_ref : "");
}

void fuzz(struct arena *arena, struct bytes input)
{
	REQUIRE(text_equal(read_listing(arena, input, false), read_listing(arena, input, true)));
}
