/*
 * Inflates an answer that is compressed, though it was asked for in plain. Runs in the gateway, on
 * what a server sent. It goes a step at a time, so a small answer cannot fill the memory.
 */
#include "base/text.h"
#include "net/http/session.h"

enum { UNPACKED_STEP_BYTES = 32 << 10, GZIP_OR_ZLIB_WINDOW = 32 + 15 };

struct unpacker {
	const struct inflater *lib;
	z_stream stream;
	struct buffer packed;
	bool has_more, is_complete;
	char plain[UNPACKED_STEP_BYTES];
};

bool unpack_start(struct session *session, const char *encoding)
{
	struct exchange *exchange = &session->exchange;
	const struct inflater *lib = &session->gateway->inflater;

	if (!text_in_words(text_lower(&exchange->arena, encoding), "gzip x-gzip deflate") ||
	    !lib->inflate)
		return false;
	exchange->unpacker = arena_alloc(&exchange->arena, sizeof(*exchange->unpacker));
	exchange->unpacker->lib = lib;
	return lib->inflateInit2_(&exchange->unpacker->stream, GZIP_OR_ZLIB_WINDOW, ZLIB_VERSION,
				  sizeof(z_stream)) == Z_OK;
}

void unpack_free(struct exchange *exchange)
{
	if (!exchange->unpacker)
		return;
	exchange->unpacker->lib->inflateEnd(&exchange->unpacker->stream);
	buffer_free(&exchange->unpacker->packed);
}

enum parse_result unpack_next(struct session *session, struct bytes *piece)
{
	struct unpacker *unpacker = session->exchange.unpacker;
	struct buffer *packed = &unpacker->packed;
	z_stream *stream = &unpacker->stream;

	do {
		if (!buffer_length(packed) && !unpacker->has_more) {
			enum parse_result result = body_next(&session->exchange.response_body,
							     &session->server.in,
							     session->server.has_ended, piece);

			if (result != PARSE_DONE)
				return result;
			if (!piece->length)
				return unpacker->is_complete || !stream->total_in ? PARSE_DONE :
										    PARSE_BAD;
			buffer_add(packed, piece->data, piece->length);
		}
		/* What follows the end of a gzip member is another member. */
		if (unpacker->is_complete && unpacker->lib->inflateReset(stream) != Z_OK)
			return PARSE_BAD;
		stream->next_in = (Bytef *)buffer_front(packed);
		stream->avail_in = (uInt)buffer_length(packed);
		stream->next_out = (Bytef *)unpacker->plain;
		stream->avail_out = sizeof(unpacker->plain);

		int status = unpacker->lib->inflate(stream, Z_SYNC_FLUSH);

		if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
			return PARSE_BAD;
		buffer_drop(packed, buffer_length(packed) - stream->avail_in);
		unpacker->is_complete = status == Z_STREAM_END;
		unpacker->has_more = !stream->avail_out && !unpacker->is_complete;
	} while (stream->avail_out == sizeof(unpacker->plain));
	*piece = (struct bytes){ unpacker->plain, sizeof(unpacker->plain) - stream->avail_out };
	return PARSE_DONE;
}
