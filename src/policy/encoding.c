/* Text files as editors save them. Not iconv, whose modules a small image leaves out. */
#include "policy/encoding.h"

#include "base/text.h"

struct encoding {
	/* '?' is any byte but zero: without a mark, the first character is still ASCII. */
	const char *start;
	size_t unit_size;
	bool big_endian;
};

static const struct encoding wide_encodings[] = {
	{ "\xff\xfe\0\0", 4, false }, { "\0\0\xfe\xff", 4, true }, { "?\0\0\0", 4, false },
	{ "\0\0\0?", 4, true },	      { "\xff\xfe", 2, false },	   { "\xfe\xff", 2, true },
	{ "?\0", 2, false },	      { "\0?", 2, true },
};

static bool starts_as(struct bytes saved, const struct encoding *encoding)
{
	if (saved.length < encoding->unit_size)
		return false;
	for (size_t i = 0; i < encoding->unit_size; i++)
		if (encoding->start[i] == '?' ? !saved.data[i] :
						saved.data[i] != encoding->start[i])
			return false;
	return true;
}

/* A unit that is cut short reads as a value that no character has. */
static uint32_t read_unit(struct bytes saved, size_t *at, const struct encoding *encoding)
{
	size_t size = encoding->unit_size;
	uint32_t unit = 0;

	if (saved.length - *at < size)
		return UINT32_MAX;
	for (size_t i = 0; i < size; i++)
		unit = unit << 8 |
		       (unsigned char)saved.data[*at + (encoding->big_endian ? i : size - 1 - i)];
	*at += size;
	return unit;
}

static char *put_utf8(char *out, uint32_t character)
{
	static const unsigned char leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	*out++ = (char)(leads[following] | character >> (6 * following));
	while (following-- > 0)
		*out++ = (char)(0x80 | (character >> (6 * following) & 0x3f));
	return out;
}

static int convert(struct arena *arena, struct bytes saved, const struct encoding *encoding,
		   struct bytes *out, struct error *err)
{
	char *start = arena_alloc(arena, saved.length * 2 + 1);
	char *end = start;

	for (size_t at = 0; at < saved.length;) {
		uint32_t character = read_unit(saved, &at, encoding);

		if (character >> 10 == 0xd800 >> 10) {
			uint32_t low = read_unit(saved, &at, encoding);

			if (low >> 10 == 0xdc00 >> 10)
				character = 0x10000 + ((character & 0x3ff) << 10 | (low & 0x3ff));
		}
		if (character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
			return fail(err, "broken UTF-%zu near byte %zu; save the file as UTF-8",
				    encoding->unit_size * 8, at);
		end = put_utf8(end, character);
	}
	*out = (struct bytes){ start, (size_t)(end - start) };
	return 0;
}

int encoding_to_utf8(struct arena *arena, struct bytes saved, struct bytes *out, struct error *err)
{
	const struct encoding *wide = NULL;
	struct bytes text;

	for (size_t i = 0; i < COUNT_OF(wide_encodings) && !wide; i++)
		if (starts_as(saved, &wide_encodings[i]))
			wide = &wide_encodings[i];
	if (!wide)
		text = (struct bytes){ arena_copy(arena, saved.data, saved.length), saved.length };
	else if (convert(arena, saved, wide, &text, err) < 0)
		return -1;
	while (text_after(text.data, "\xef\xbb\xbf"))
		text = (struct bytes){ text.data + 3, text.length - 3 };
	/* DOS's end-of-file mark. */
	if (text.length && text.data[text.length - 1] == '\x1a')
		text.data[--text.length] = '\0';
	*out = text;
	return 0;
}
