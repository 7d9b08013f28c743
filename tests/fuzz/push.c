/* The commands of a git push. They must read the same in pieces as whole, and in gzip as plain. */
#include "fuzz.h"

#include "net/http/push.h"

static const struct inflater zlib = { inflateInit2_, inflate, inflateReset, inflateEnd };

/* Each line of git's answer must be as long as it says. */
static void check_report(const struct push *push)
{
	AUTO_BUFFER struct buffer report = { 0 };

	push_write_report(push, &report);
	for (size_t length = 1; length;) {
		char digits[5] = "";

		REQUIRE(buffer_length(&report) >= 4);
		length = strtoul(memcpy(digits, buffer_front(&report), 4), NULL, 16);
		REQUIRE(length <= 65520 && length <= buffer_length(&report));
		buffer_drop(&report, length ? length : 4);
	}
	REQUIRE(!buffer_length(&report));
}

/* Returns all that was made of it, as text. */
static const char *read_push(struct arena *arena, const struct inflater *inflater,
			     struct bytes body, bool in_pieces)
{
	struct push_reader reader = { .inflater = inflater };
	struct bytes rest = { body.data, in_pieces ? body.length : 0 };
	struct strings refs = { 0 };
	enum parse_result result;
	struct push push;

	do {
		fuzz_piece(&rest);
		result = push_parse(arena, &reader,
				    (struct bytes){ body.data, body.length - rest.length }, &push);
	} while (result == PARSE_INCOMPLETE && rest.length);
	push_reader_free(&reader);
	if (result != PARSE_DONE)
		return result == PARSE_BAD ? push.fault : "incomplete";
	check_report(&push);
	ARRAY_EACH(update, &push)
		strings_add(arena, &refs,
			    arena_printf(arena, "%d%s", update->deletes, update->ref));
	return strings_join(arena, &refs, " ");
}

static struct bytes in_gzip(struct arena *arena, struct bytes plain)
{
	size_t size = 2 * plain.length + 64;
	char *packed = arena_alloc(arena, size);
	z_stream stream = { .next_in = (Bytef *)plain.data,
			    .avail_in = (uInt)plain.length,
			    .next_out = (Bytef *)packed,
			    .avail_out = (uInt)size };

	REQUIRE(deflateInit2(&stream, 1, Z_DEFLATED, 16 + 9, 1, Z_DEFAULT_STRATEGY) == Z_OK);
	REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END && deflateEnd(&stream) == Z_OK);
	return (struct bytes){ packed, stream.total_out };
}

void fuzz(struct arena *arena, struct bytes input)
{
	input.data = (char *)fuzz_exact(arena, input);

	const char *whole = read_push(arena, NULL, input, false);

	REQUIRE(text_equal(whole, read_push(arena, NULL, input, true)));
	REQUIRE(text_equal(whole, read_push(arena, &zlib, in_gzip(arena, input), true)));
	REQUIRE(text_equal(read_push(arena, &zlib, input, false),
			   read_push(arena, &zlib, input, true)));
}
