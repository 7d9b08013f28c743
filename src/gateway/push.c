/* Reads the commands of a git push. Runs in the gateway, on what the box sent. */
#include "gateway/push.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/text.h"

#define HEX_DIGITS TEXT_DIGITS "abcdef"
#define MALFORMED "commands that cannot be understood"

enum { LENGTH_BYTES = 4, MAX_LINE_BYTES = 65520, SMALL_BAND_BYTES = 995, GZIP_WINDOW = 16 + 15 };

static const char *read_capabilities(struct arena *arena, const char *text, struct push *push)
{
	struct strings names = text_split(arena, text, " \t\n");

	/* With them, some servers merge a branch or skip its checks. */
	if (strstr(text, "push-options"))
		return "push options, which cannot be judged";
	ARRAY_EACH(name, &names) {
		push->wants_report |= text_in_words(*name, "report-status report-status-v2");
		push->wants_side_band |= text_in_words(*name, "side-band side-band-64k");
	}
	return NULL;
}

static bool is_object_id(const char *text)
{
	return text && text_made_of(text, HEX_DIGITS) && (strlen(text) == 40 || strlen(text) == 64);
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
		return is_object_id(new_id) && !line ? NULL : MALFORMED;
	if (!line || !is_object_id(old_id) || !is_object_id(new_id) ||
	    strlen(old_id) != strlen(new_id))
		return MALFORMED;
	*ARRAY_ADD(arena, push) = (struct push_update){ line, text_made_of(new_id, "0"), NULL };
	return NULL;
}

/* Without an arena, it only looks for their end. */
static enum parse_result read_lines(struct arena *arena, struct bytes text, struct push *push)
{
	for (size_t at = 0, length; text.length - at >= LENGTH_BYTES; at += length) {
		char digits[LENGTH_BYTES + 1] = "";

		memcpy(digits, text.data + at, LENGTH_BYTES);
		length = strtoul(digits, NULL, 16);
		if (strspn(digits, HEX_DIGITS) != LENGTH_BYTES || length > MAX_LINE_BYTES ||
		    (length && length <= LENGTH_BYTES)) {
			push->fault = MALFORMED;
			return PARSE_BAD;
		}
		if (length == 0)
			return PARSE_DONE;
		if (length > text.length - at)
			break;
		if (arena)
			push->fault = read_command(arena,
						   arena_copy(arena, text.data + at + LENGTH_BYTES,
							      length - LENGTH_BYTES),
						   length - LENGTH_BYTES, push);
		if (push->fault)
			return PARSE_BAD;
	}
	push->fault = "more than 1 MiB of commands";
	return text.length >= PUSH_MAX_BYTES ? PARSE_BAD : PARSE_INCOMPLETE;
}

static bool inflate_start(const struct inflater *lib, struct bytes packed, struct bytes *plain)
{
	z_stream stream = { .next_in = (Bytef *)packed.data,
			    .avail_in = (uInt)packed.length,
			    .next_out = (Bytef *)plain->data,
			    .avail_out = PUSH_MAX_BYTES };

	if (lib->inflateInit2_(&stream, GZIP_WINDOW, ZLIB_VERSION, sizeof(stream)) != Z_OK)
		return false;

	int result = lib->inflate(&stream, Z_SYNC_FLUSH);

	plain->length = stream.total_out;
	lib->inflateEnd(&stream);
	return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
}

enum parse_result push_parse(struct arena *arena, const struct inflater *inflater,
			     struct bytes body_so_far, struct push *out)
{
	AUTO_FREE char *space = inflater ? must_have(malloc(PUSH_MAX_BYTES)) : NULL;
	struct bytes text = { inflater ? space : body_so_far.data,
			      MIN(body_so_far.length, PUSH_MAX_BYTES) };

	*out = (struct push){ 0 };
	if (inflater && !inflate_start(inflater, body_so_far, &text)) {
		out->fault = "broken gzip";
		return PARSE_BAD;
	}

	enum parse_result result = read_lines(NULL, text, out);

	return result == PARSE_DONE ? read_lines(arena, text, out) : result;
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

		buffer_printf(&report, "%04zx%s", strlen(line) + LENGTH_BYTES, line);
	}
	buffer_add_text(&report, "0000");
	while (buffer_length(&report)) {
		size_t length = MIN(buffer_length(&report), SMALL_BAND_BYTES);

		if (push->wants_side_band)
			buffer_printf(out, "%04zx\1", length + LENGTH_BYTES + 1);
		buffer_add(out, buffer_front(&report), length);
		buffer_drop(&report, length);
	}
	if (push->wants_side_band)
		buffer_add_text(out, "0000");
}
