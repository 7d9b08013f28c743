/* Parses URLs, and reads paths as strict and as lenient servers do. The text may be a box's. */
#include "policy/url.h"

#include <ctype.h>
#include <limits.h>

#include "base/text.h"

enum { MAX_DECODINGS = 4 };

static bool is_visible_ascii(const char *text)
{
	for (; *text; text++)
		if (*text <= ' ' || *text > '~' || *text == '\\')
			return false;
	return true;
}

bool url_parse(struct arena *arena, const char *text, struct url *out)
{
	struct url url = { .is_secure = strncasecmp(text, "https://", strlen("https://")) == 0 };
	char *host;
	char *port;

	if ((!url.is_secure && strncasecmp(text, "http://", strlen("http://")) != 0) ||
	    !is_visible_ascii(text))
		return false;
	text = strchr(text, '/') + 2;

	size_t length = strcspn(text, "/?#");
	char *authority = arena_copy(arena, text, length);
	char *at_sign = strrchr(authority, '@');

	if (at_sign) {
		*at_sign = '\0';
		url.user_info = authority;
		authority = at_sign + 1;
	}
	url.port = url.is_secure ? 443 : 80;
	if (!host_split(authority, &host, &port) || !host_canonical(host, url.host) ||
	    (port && !host_parse_port(port, &url.port)))
		return false;
	text += length;
	url.target = arena_printf(arena, "%s%.*s", *text == '/' ? "" : "/", (int)strcspn(text, "#"),
				  text);
	*out = url;
	return true;
}

static bool is_escape(const char *text)
{
	return text[0] == '%' && isxdigit((unsigned char)text[1]) &&
	       isxdigit((unsigned char)text[2]);
}

struct bytes url_decode(struct arena *arena, const char *text, const char *except)
{
	char *start = arena_alloc(arena, strlen(text) + 1);
	char *out = start;

	while (*text) {
		if (!is_escape(text)) {
			*out++ = *text++;
			continue;
		}

		char byte = (char)strtoul((char[]){ text[1], text[2], '\0' }, NULL, 16);

		if (byte && strchr(except, byte)) {
			text_format(out, 4, "%%%02X", (unsigned char)byte);
			out += 3;
		} else {
			*out++ = byte;
		}
		text += 3;
	}
	return (struct bytes){ start, (size_t)(out - start) };
}

static bool is_plain_text(struct bytes text)
{
	uint32_t character;

	for (size_t at = 0, length; at < text.length; at += length) {
		length = text_decode_utf8(text.data + at, text.length - at, &character);
		if (length == 0 || character < ' ' || character == 0x7f)
			return false;
	}
	return true;
}

/* Decodes until nothing changes. NULL for a control character, bad UTF-8, or too many rounds. */
static char *decode_fully(struct arena *arena, const char *text)
{
	for (int round = 0; round < MAX_DECODINGS; round++) {
		struct bytes decoded = url_decode(arena, text, "");

		if (!is_plain_text(decoded))
			return NULL;
		if (decoded.length == strlen(text))
			return decoded.data;
		text = decoded.data;
	}
	return NULL;
}

/* Some servers drop what follows a semicolon, and spaces at a name's end. */
static struct strings loose_segments(struct arena *arena, const char *text, const char *slashes)
{
	struct strings segments = { 0 };

	TEXT_EACH(segment, arena, text_lower(arena, text), slashes) {
		size_t length = strcspn(*segment, ";");

		while (length && (*segment)[length - 1] == ' ')
			length--;
		if (length)
			strings_add(arena, &segments, arena_copy(arena, *segment, length));
	}
	return segments;
}

static bool has_dot_segment(struct strings segments)
{
	ARRAY_EACH(segment, &segments)
		if (text_in_words(*segment, ". .."))
			return true;
	return false;
}

static const char *without_dot_segments(struct arena *arena, const char *path)
{
	struct strings kept = { 0 };

	TEXT_EACH(segment, arena, path, "/") {
		const char *decoded = url_decode(arena, *segment, "").data;

		if (text_equal(decoded, ".."))
			kept.count -= kept.count > 0;
		else if (!text_equal(decoded, "."))
			strings_add(arena, &kept, *segment);
	}
	return strings_join(arena, &kept, "/");
}

/* No pattern matches a segment of PATH_MAX bytes or more, so no "!" entry could refuse it. */
static bool has_overlong_segment(const char *path)
{
	for (size_t length; *path; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		if (length >= PATH_MAX)
			return true;
	}
	return false;
}

const char *url_read_path(struct arena *arena, const char *path, const char **normal,
			  struct readings *out)
{
	AUTO_ARENA struct arena scratch = { 0 };

	for (const char *at = path; (at = strpbrk(at, "%#")); at++)
		if (!is_escape(at))
			return "a broken escape, or a \"#\"";
	if (!decode_fully(&scratch, path))
		return "a control character, or text that is not UTF-8";
	if (has_overlong_segment(path))
		return "a segment of 4 KiB or more";

	const char *tidy = without_dot_segments(&scratch, path);
	char *decoded = must_have(decode_fully(&scratch, tidy));
	bool hides_dots = has_dot_segment(loose_segments(&scratch, decoded, "/\\"));

	/* A proxy that decodes a path hands these on as the start of a query. */
	decoded[strcspn(decoded, "?#")] = '\0';

	struct strings segments = loose_segments(&scratch, decoded, "/\\");

	if (hides_dots || has_dot_segment(segments))
		return "a dot segment that only some servers would see";
	*normal = arena_printf(arena, "/%s%s", tidy, *tidy && text_ends_with(path, "/") ? "/" : "");
	*out = (struct readings){ url_decode(arena, tidy, "/%").data,
				  strings_join(arena, &segments, "/") };
	return NULL;
}

struct readings url_read_pattern(struct arena *arena, const char *pattern)
{
	const char *tidy = without_dot_segments(arena, pattern);
	struct strings segments = loose_segments(arena, url_decode(arena, tidy, "").data, "/");

	return (struct readings){ url_decode(arena, tidy, "/%").data,
				  strings_join(arena, &segments, "/") };
}

struct readings url_read_name(struct arena *arena, const char *name)
{
	return (struct readings){ name, text_lower(arena, name) };
}

static char *decode_field(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_copy(arena, text, length);

	for (char *plus = copy; (plus = strchr(plus, '+'));)
		*plus = ' ';

	struct bytes decoded = url_decode(arena, copy, "");

	/* What follows a zero byte must not drop out of sight. */
	for (size_t i = 0; i < decoded.length; i++)
		if (!decoded.data[i])
			decoded.data[i] = '\1';
	return decoded.data;
}

struct strings url_query_values(struct arena *arena, const char *query, const char *name)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct strings values = { 0 };

	TEXT_EACH(field, &scratch, query, "&;") {
		size_t length = strcspn(*field, "=");
		const char *value = *field + length + ((*field)[length] == '=');
		char *key = decode_field(&scratch, *field, length);

		key += strspn(key, " [");
		key[strcspn(key, "[]\1")] = '\0';
		/* PHP reads a dot in a name as an underscore. */
		if (*key == '.')
			*key = '_';
		if (strcasecmp(key, name) == 0)
			strings_add(arena, &values, decode_field(arena, value, strlen(value)));
	}
	return values;
}
