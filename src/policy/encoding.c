/*
 * Reads policies, queued requests and secrets as text: UTF-8, or UTF-16 where a byte-order mark
 * says so. Nothing is guessed. Since the text may be a secret, no message quotes any of it, and
 * the result is the only copy that is left in memory.
 */
#include "policy/encoding.h"

#include <iconv.h>

#include "base/text.h"

#define SAVE_AS_UTF8 "; save the text as UTF-8"

/* `out` has room for twice the input. Returns how many bytes could not be converted. */
static size_t convert(iconv_t converter, struct bytes in, struct bytes *out)
{
	size_t room = 2 * in.length;
	char *end = out->data;

	(void)iconv(converter, &in.data, &in.length, &end, &room);
	out->length = (size_t)(end - out->data);
	return in.length;
}

static int read_utf16(struct arena *arena, struct bytes saved, struct bytes *out, struct error *err)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1)
		return fail(err, "it is UTF-16, for which iconv has no module here" SAVE_AS_UTF8);
	out->data = arena_alloc(arena, 2 * saved.length + 1);

	size_t unread = convert(converter, saved, out);
	char *zeros = arena_alloc(arena, 3 * saved.length);

	/* iconv keeps the text in a buffer that it frees unwiped. As many zeros overwrite it. */
	convert(converter, (struct bytes){ zeros, saved.length },
		&(struct bytes){ zeros + saved.length, 0 });
	iconv_close(converter);
	if (unread)
		return fail(err, "broken UTF-16 near byte %zu" SAVE_AS_UTF8, saved.length - unread);
	return 0;
}

static int check_utf8(struct bytes text, struct origin place, struct error *err)
{
	uint32_t character;

	place.line = place.column = 1;
	for (size_t at = 0, length; at < text.length; at += length) {
		length = text_decode_utf8(text.data + at, text.length - at, &character);
		if (length == 0 || character == 0)
			return fail_at(err, &place, "%s" SAVE_AS_UTF8,
				       length ? "a zero byte, as in UTF-32 or unmarked UTF-16" :
						"not UTF-8");
		place.line += character == '\n';
		place.column = character == '\n' ? 1 : place.column + 1;
	}
	return 0;
}

int encoding_to_utf8(struct arena *arena, struct bytes saved, const struct origin *file,
		     struct bytes *out, struct error *err)
{
	bool is_utf16 = saved.length >= 2 && (memcmp(saved.data, "\xff\xfe", 2) == 0 ||
					      memcmp(saved.data, "\xfe\xff", 2) == 0);
	struct bytes text = { (char *)"", 0 };
	int result = is_utf16 && read_utf16(arena, saved, &text, err) < 0 ?
			     fail_located(err, file) :
			     0;

	if (!is_utf16)
		text = (struct bytes){ arena_copy(arena, saved.data, saved.length), saved.length };
	while (text_after(text.data, "\xef\xbb\xbf"))
		text = (struct bytes){ text.data + 3, text.length - 3 };
	if (result < 0 || check_utf8(text, *file, err) < 0) {
		explicit_bzero(text.data, text.length);
		return -1;
	}
	*out = text;
	return 0;
}

struct bytes encoding_like(struct arena *arena, struct bytes saved, const char *text)
{
	unsigned char first = (unsigned char)*saved.data;
	char *marked = arena_printf(arena, "%s%s", first >= 0xef ? "\xef\xbb\xbf" : "", text);
	const struct bytes plain = { marked, strlen(marked) };

	if (first < 0xfe)
		return plain;

	iconv_t converter = iconv_open(first == 0xff ? "UTF-16LE" : "UTF-16BE", "UTF-8");
	struct bytes wide = { arena_alloc(arena, 2 * plain.length + 1), 0 };

	if ((intptr_t)converter == -1)
		return plain;
	convert(converter, plain, &wide);
	iconv_close(converter);
	return wide;
}
