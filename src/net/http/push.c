/* Reads the commands of a git push. Runs in the gateway, on what the box sent. */
#include "net/http/push.h"

#include <sys/param.h>

#include "base/text.h"
#include "files/git/plain.h"

#define MALFORMED "commands that cannot be understood"

enum { MAX_LINE_BYTES = 65520, SMALL_BAND_BYTES = 995 };
enum { GZIP_WINDOW = 16 + 15, STEP_BYTES = 16 << 10 };

static const char *read_capabilities(struct arena *arena, const char *text, struct push *push)
{
	/* With push options, some servers merge a branch or skip its checks. */
	if (strstr(text, "push-options"))
		return "push options, which cannot be judged";
	TEXT_EACH(name, arena, text, " \t\n") {
		push->wants_report |= text_in_words(*name, "report-status report-status-v2");
		push->wants_side_band |= text_in_words(*name, "side-band side-band-64k");
	}
	return NULL;
}

/* "OLD NEW REF", perhaps with capabilities after a zero byte; or "shallow ID". */
static const char *read_command(struct arena *arena, char *line, size_t length, struct push *push)
{
	size_t command_length = strlen(line);
	const char *capabilities = line + command_length + (command_length < length);
	const char *fault = read_capabilities(arena, capabilities, push);

	if (fault || capabilities + strlen(capabilities) != line + length)
		return fault ? fault : MALFORMED;
	if (command_length == length && text_ends_with(line, "\n"))
		line[length - 1] = '\0';

	const char *old_id = strsep(&line, " ");
	const char *new_id = strsep(&line, " ");

	if (text_equal(old_id, "push-cert"))
		return "a signed list of refs, which cannot be judged";
	if (text_equal(old_id, "shallow"))
		return new_id && !line && git_is_id(new_id) ? NULL : MALFORMED;
	if (!line || !git_is_id(old_id) || !git_is_id(new_id) || strlen(old_id) != strlen(new_id))
		return MALFORMED;
	*ARRAY_ADD(arena, push) = (struct push_update){ line, old_id, new_id,
							text_made_of(new_id, "0"), NULL };
	return NULL;
}

long pkt_line_length(const char *text)
{
	char digits[PKT_LENGTH_BYTES + 1] = "";
	long length = strtol(memcpy(digits, text, PKT_LENGTH_BYTES), NULL, 16);

	if (strspn(digits, TEXT_SMALL_HEX) != PKT_LENGTH_BYTES || length > MAX_LINE_BYTES)
		return -1;
	return length && length <= PKT_LENGTH_BYTES ? -1 : length;
}

static enum parse_result refuse(struct push *push, const char *fault)
{
	push->fault = fault;
	return PARSE_BAD;
}

/* The caller has checked that the lines in `text` are whole, and end with a flush packet. */
static enum parse_result read_commands(struct arena *arena, const char *text, struct push *push)
{
	for (size_t length; (length = (size_t)pkt_line_length(text)); text += length) {
		char *line = arena_copy(arena, text + PKT_LENGTH_BYTES, length - PKT_LENGTH_BYTES);
		const char *fault = read_command(arena, line, length - PKT_LENGTH_BYTES, push);

		if (fault)
			return refuse(push, fault);
	}
	return PARSE_DONE;
}

static enum parse_result read_lines(struct arena *arena, struct push_reader *reader,
				    struct bytes text, struct push *push)
{
	text.length = MIN(text.length, PUSH_MAX_BYTES);
	while (text.length - reader->searched_bytes >= PKT_LENGTH_BYTES) {
		long length = pkt_line_length(text.data + reader->searched_bytes);

		if (length <= 0)
			return length ? refuse(push, MALFORMED) :
					read_commands(arena, text.data, push);
		if ((size_t)length > text.length - reader->searched_bytes)
			break;
		reader->searched_bytes += (size_t)length;
	}
	return text.length < PUSH_MAX_BYTES ? PARSE_INCOMPLETE :
					      refuse(push, "more than 1 MiB of commands");
}

/* Inflates only a little past the commands. The server checks the pack that follows them. */
static enum parse_result read_gzip(struct arena *arena, struct push_reader *reader,
				   struct bytes packed, struct push *push)
{
	const struct inflater *lib = reader->inflater;
	struct buffer *inflated = &reader->inflated;
	z_stream *stream = &reader->stream;

	if (!stream->state &&
	    lib->inflateInit2_(stream, GZIP_WINDOW, ZLIB_VERSION, sizeof(*stream)) != Z_OK)
		return refuse(push, "broken gzip");
	stream->next_in = (Bytef *)packed.data + stream->total_in;
	stream->avail_in = (uInt)(packed.length - stream->total_in);
	do {
		stream->next_out = (Bytef *)buffer_room(inflated, STEP_BYTES);
		stream->avail_out = STEP_BYTES;

		int status = lib->inflate(stream, Z_SYNC_FLUSH);

		inflated->end += STEP_BYTES - stream->avail_out;

		enum parse_result result = read_lines(arena, reader, buffer_bytes(inflated), push);

		if (result != PARSE_INCOMPLETE)
			return result;
		if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
			return refuse(push, "broken gzip");
	} while (stream->avail_out == 0);
	return PARSE_INCOMPLETE;
}

enum parse_result push_parse(struct arena *arena, struct push_reader *reader,
			     struct bytes body_so_far, struct push *out)
{
	*out = (struct push){ 0 };
	return (reader->inflater ? read_gzip : read_lines)(arena, reader, body_so_far, out);
}

void push_reader_free(struct push_reader *reader)
{
	if (reader->stream.state)
		reader->inflater->inflateEnd(&reader->stream);
	buffer_free(&reader->inflated);
	*reader = (struct push_reader){ 0 };
}

void push_write_report(const struct push *push, struct buffer *out)
{
	AUTO_BUFFER struct buffer report = { 0 };

	buffer_add_text(&report, "000eunpack ok\n");
	ARRAY_EACH(update, push) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *line = arena_printf(
			&arena, "ng %.4000s agentbox: %s\n", text_shown(&arena, update->ref),
			update->refusal ? update->refusal : "another ref of this push is refused");

		buffer_printf(&report, "%04zx%s", strlen(line) + PKT_LENGTH_BYTES, line);
	}
	buffer_add_text(&report, "0000");
	while (buffer_length(&report)) {
		size_t length = MIN(buffer_length(&report), SMALL_BAND_BYTES);

		if (push->wants_side_band)
			buffer_printf(out, "%04zx\1", length + PKT_LENGTH_BYTES + 1);
		buffer_add(out, buffer_front(&report), length);
		buffer_drop(&report, length);
	}
	if (push->wants_side_band)
		buffer_add_text(out, "0000");
}
