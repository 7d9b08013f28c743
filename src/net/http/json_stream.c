/*
 * Reads the JSON of a server's answer in fixed memory. Runs in the gateway. It checks no syntax,
 * and skips all that lies between outermost values, such as the "data:" of an event.
 */
#include "net/http/json_stream.h"

#include "base/text.h"

static void add_to_text(struct json_stream *stream, char byte)
{
	if (stream->text_length < sizeof(stream->text) - 1)
		stream->text[stream->text_length++] = byte;
}

static void end_text(struct json_stream *stream, bool is_key)
{
	stream->text[stream->text_length] = '\0';
	if (stream->depth <= JSON_STREAM_MAX_DEPTH && is_key) {
		size_t length = stream->path_lengths[stream->depth];

		text_format(stream->path + length, sizeof(stream->path) - length, ".%s",
			    stream->text);
	} else if (stream->depth <= JSON_STREAM_MAX_DEPTH && stream->text_length) {
		stream->visit(stream->context, stream->path, stream->text);
	}
	stream->text_length = 0;
}

static void close_group(struct json_stream *stream)
{
	end_text(stream, false);
	if (stream->depth <= JSON_STREAM_MAX_DEPTH)
		stream->path[stream->path_lengths[stream->depth]] = '\0';
	if (--stream->depth == 0)
		stream->visit(stream->context, "", NULL);
}

static void read_between(struct json_stream *stream, char byte)
{
	if (byte == '{' || byte == '[') {
		if (++stream->depth <= JSON_STREAM_MAX_DEPTH)
			stream->path_lengths[stream->depth] = strlen(stream->path);
		stream->text_length = 0;
	} else if (stream->depth == 0) {
		return;
	} else if (byte == '}' || byte == ']') {
		close_group(stream);
	} else if (byte == ':' || byte == ',') {
		/* A value that spans lines of an event has "data:" at the start of each. */
		if (byte == ':' && stream->text_length == 4 && !memcmp(stream->text, "data", 4) &&
		    !stream->is_quoted)
			stream->text_length = 0;
		else
			end_text(stream, byte == ':');
	} else if (byte == '"') {
		stream->place = STREAM_IN_STRING;
		stream->is_quoted = true;
	} else if (byte == '\n' && stream->text_length && !stream->is_quoted) {
		end_text(stream, false);
	} else if (byte > ' ') {
		if (stream->is_quoted)
			end_text(stream, false);
		stream->is_quoted = false;
		add_to_text(stream, byte);
	}
}

void json_stream_feed(struct json_stream *stream, struct bytes piece)
{
	for (size_t i = 0; i < piece.length; i++) {
		char byte = piece.data[i];

		if (stream->place == STREAM_BETWEEN) {
			read_between(stream, byte);
		} else if (stream->place == STREAM_IN_STRING && (byte == '"' || byte == '\\')) {
			stream->place = byte == '"' ? STREAM_BETWEEN : STREAM_AT_ESCAPE;
		} else {
			stream->place = STREAM_IN_STRING;
			add_to_text(stream, byte);
		}
	}
}
