/* Splits HTTP/1 heads and unframes bodies, in the gateway, from the box and from servers. */
#include "net/http/head.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/text.h"

enum { MAX_CHUNK_LINE_BYTES = 8192, CHUNK_SIZE_BYTES = sizeof("00000000\r\n") - 1 };

/* A line ends with CR LF, and has no other control character than a tab. */
static enum parse_result find_line(const uint8_t *data, size_t length, size_t *line_length)
{
	for (size_t i = 0; i < length; i++) {
		if (data[i] == '\r') {
			if (i + 1 == length)
				break;
			*line_length = i + 2;
			return data[i + 1] == '\n' ? PARSE_DONE : PARSE_BAD;
		}
		if ((data[i] < ' ' && data[i] != '\t') || data[i] == 0x7f)
			return PARSE_BAD;
	}
	return PARSE_INCOMPLETE;
}

/* Cuts a header line at its colon. Returns the value without the space around it, or NULL. */
static char *split_field(char *line)
{
	size_t name_length = strspn(line, HTTP_TOKEN_CHARACTERS);

	if (name_length == 0 || line[name_length] != ':')
		return NULL;
	line[name_length] = '\0';

	char *value = line + name_length + 1;

	value += strspn(value, " \t");
	for (size_t length = strlen(value); length && strchr(" \t", value[length - 1]);)
		value[--length] = '\0';
	return value;
}

enum parse_result head_split(struct arena *arena, const uint8_t *data, size_t length,
			     struct head *out)
{
	*out = (struct head){ 0 };
	for (size_t at = 0, line_length = 0;; at += line_length) {
		enum parse_result found = find_line(data + at, length - at, &line_length);

		out->length = at + line_length;
		if (found != PARSE_DONE || (line_length == 2 && out->words[0]))
			return found;
		if (line_length == 2)
			continue;

		char *line = arena_copy(arena, (const char *)data + at, line_length - 2);
		const char *value;

		if (!out->words[0]) {
			out->words[0] = strsep(&line, " ");
			out->words[1] = line ? strsep(&line, " ") : "";
			out->words[2] = line ? line : "";
		} else if ((value = split_field(line))) {
			*ARRAY_ADD(arena, &out->headers) = (struct header){ line, value, at };
		} else {
			return PARSE_BAD;
		}
	}
}

enum parse_result head_parse(struct arena *arena, const struct buffer *in, struct head *out)
{
	size_t available = MIN(buffer_length(in), OPENING_MAX_BYTES);
	enum parse_result result = head_split(arena, (const uint8_t *)buffer_front(in), available,
					      out);

	return result == PARSE_INCOMPLETE && available == OPENING_MAX_BYTES ? PARSE_BAD : result;
}

bool head_parse_length(const char *value, uint64_t *length)
{
	*length = strtoull(value, NULL, 10);
	return text_made_of(value, TEXT_DIGITS) && strlen(value) <= 18;
}

bool header_is(const struct header *header, const char *names)
{
	char name[64];

	if (!text_copy(name, sizeof(name), header->name))
		return false;
	for (char *at = name; *at; at++)
		*at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
	return text_in_words(name, names);
}

const char *head_get(struct arena *arena, const struct head *head, const char *name)
{
	struct strings values = { 0 };

	ARRAY_EACH(header, &head->headers)
		if (strcasecmp(header->name, name) == 0)
			strings_add(arena, &values, header->value);
	return values.count ? strings_join(arena, &values, ",") : NULL;
}

/* Does each quoted string end on this line? Otherwise some servers would read on into the data. */
static bool closes_quotes(const char *text)
{
	bool is_quoted = false;

	for (; *text; text++) {
		if (is_quoted && *text == '\\' && text[1])
			text++;
		else if (*text == '"')
			is_quoted = !is_quoted;
	}
	return !is_quoted;
}

static enum parse_result read_chunk_size(struct body *body, const char *line)
{
	size_t digits = strspn(line, TEXT_HEX);
	const char *extensions = line + digits + strspn(line + digits, " \t");

	if (digits == 0 || digits > (*line == '0' ? 16U : 15U) ||
	    (*extensions && *extensions != ';') || !closes_quotes(extensions))
		return PARSE_BAD;
	body->left = strtoull(line, NULL, 16);
	body->state = body->left ? BODY_CHUNK_DATA : BODY_TRAILER;
	return PARSE_DONE;
}

enum parse_result body_read_line(struct body *body, const uint8_t *data, size_t length,
				 size_t *line_length)
{
	enum parse_result found = find_line(data, length, line_length);

	if (found != PARSE_DONE)
		return found;

	AUTO_FREE char *line = must_have(strndup((const char *)data, *line_length - 2));

	if (body->state == BODY_CHUNK_SIZE)
		return read_chunk_size(body, line);
	if (!*line) {
		body->state = body->state == BODY_CHUNK_END ? BODY_CHUNK_SIZE : BODY_ENDED;
		return PARSE_DONE;
	}
	/* Only a trailer has text. A Host there could replace the one that was checked. */
	return body->state == BODY_TRAILER && split_field(line) && strcasecmp(line, "host") != 0 ?
		       PARSE_DONE :
		       PARSE_BAD;
}

static enum parse_result read_chunk_line(struct body *body, struct buffer *in)
{
	size_t available = MIN(buffer_length(in), MAX_CHUNK_LINE_BYTES);
	size_t length = 0;
	enum parse_result result = body_read_line(body, (const uint8_t *)buffer_front(in),
						  available, &length);

	if (result != PARSE_DONE)
		return available == MAX_CHUNK_LINE_BYTES ? PARSE_BAD : result;
	buffer_drop(in, length);
	return PARSE_DONE;
}

enum parse_result body_next(struct body *body, struct buffer *in, bool no_more, struct bytes *piece)
{
	*piece = (struct bytes){ (char *)"", 0 };
	while (body->state == BODY_CHUNK_SIZE || body->state == BODY_CHUNK_END ||
	       body->state == BODY_TRAILER) {
		enum parse_result result = read_chunk_line(body, in);

		if (result != PARSE_DONE)
			return no_more ? PARSE_BAD : result;
	}
	if (body->state == BODY_UNTIL_CLOSE && no_more && !buffer_length(in))
		body->state = BODY_ENDED;
	if (body->state == BODY_ENDED)
		return PARSE_DONE;
	if (!buffer_length(in))
		return no_more ? PARSE_BAD : PARSE_INCOMPLETE;
	*piece = buffer_bytes(in);
	if (body->state != BODY_UNTIL_CLOSE) {
		piece->length = MIN(piece->length, body->left);
		body->left -= piece->length;
		if (body->left == 0)
			body->state = body->state == BODY_COUNTED ? BODY_ENDED : BODY_CHUNK_END;
	}
	buffer_drop(in, piece->length);
	return PARSE_DONE;
}

size_t chunk_begin(struct buffer *out)
{
	buffer_add_text(out, "00000000\r\n");
	return buffer_length(out);
}

void chunk_end(struct buffer *out, size_t mark)
{
	size_t length = buffer_length(out) - mark;
	char digits[9];

	if (length == 0) {
		out->end -= CHUNK_SIZE_BYTES;
		return;
	}
	text_format(digits, sizeof(digits), "%08zx", length);
	memcpy(out->data + out->start + mark - CHUNK_SIZE_BYTES, digits, sizeof(digits) - 1);
	buffer_add_text(out, "\r\n");
}
