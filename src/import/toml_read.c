/*
 * Reads TOML 1.1, in a settings worker; a box may have written it. A table may be opened twice,
 * which TOML forbids, since what is written back has each table once.
 */
#include "import/toml.h"

#include <stdlib.h>

#include "base/text.h"

#define KEY_CHARACTERS TEXT_LETTERS TEXT_DIGITS "_-"

struct reader {
	const char *at;
	char *room; /* for the strings that are read, none of which is longer than its source */
};

/* Where a key leads. The table is borrowed. */
struct slot {
	struct json_object *table;
	const char *name;
	int depth;
};

static bool take(struct reader *reader, const char *expected)
{
	const char *rest = text_after(reader->at, expected);

	reader->at = rest ? rest : reader->at;
	return rest != NULL;
}

static void skip_spaces(struct reader *reader)
{
	reader->at += strspn(reader->at, " \t");
}

static bool take_line_end(struct reader *reader)
{
	skip_spaces(reader);
	if (*reader->at == '#')
		reader->at += strcspn(reader->at, "\n");
	return take(reader, "\n") || take(reader, "\r\n");
}

static void skip_lines(struct reader *reader)
{
	while (take_line_end(reader))
		continue;
}

static bool put_character(struct reader *reader, size_t digits)
{
	char hex[9];

	text_copy(hex, digits + 1, reader->at);

	unsigned long code = strtoul(hex, NULL, 16);
	unsigned int more = code > 0xffff ? 3 : code > 0x7ff ? 2 : code > 0x7f;

	if (strspn(hex, TEXT_HEX) != digits || !code || code > 0x10ffff || code >> 11 == 0x1b)
		return false;
	reader->at += digits;
	*reader->room++ = (char)((more ? 0xff80U >> more : 0) | code >> 6 * more);
	while (more--)
		*reader->room++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	return true;
}

/* After a backslash. */
static bool read_escape(struct reader *reader, bool has_lines)
{
	static const char letters[] = "btnfre\"\\";
	static const char widths[] = "xuU";
	const char *letter = *reader->at ? strchr(letters, *reader->at) : NULL;
	const char *width = *reader->at ? strchr(widths, *reader->at) : NULL;

	if (letter || width)
		reader->at++;
	if (letter)
		*reader->room++ = "\b\t\n\f\r\033\"\\"[letter - letters];
	if (letter || width)
		return letter || put_character(reader, 2U << (width - widths));
	skip_spaces(reader);
	if (!has_lines || (!take(reader, "\n") && !take(reader, "\r\n")))
		return false;
	reader->at += strspn(reader->at, " \t\r\n");
	return true;
}

static const char *read_string(struct reader *reader, bool may_have_lines)
{
	const char quote = *reader->at;
	const char three[] = { quote, quote, quote, 0 };
	const bool has_lines = may_have_lines && take(reader, three);
	const char *text = reader->room;

	if (!has_lines)
		reader->at++;
	else if (!take(reader, "\n"))
		take(reader, "\r\n");
	/* One or two quotes may stand just before the closing three. */
	while (has_lines ? !text_after(reader->at, three) || reader->at[3] == quote :
			   *reader->at != quote) {
		if (has_lines && text_after(reader->at, "\r\n"))
			reader->at++;
		if (!*reader->at || (*reader->at == '\n' && !has_lines))
			return NULL;
		if (quote != '"' || !take(reader, "\\"))
			*reader->room++ = *reader->at++;
		else if (!read_escape(reader, has_lines))
			return NULL;
	}
	reader->at += has_lines ? 3 : 1;
	*reader->room++ = '\0';
	return text;
}

static const char *read_name(struct reader *reader)
{
	skip_spaces(reader);
	if (*reader->at == '"' || *reader->at == '\'')
		return read_string(reader, false);

	const size_t length = strspn(reader->at, KEY_CHARACTERS);
	const char *name = memcpy(reader->room, reader->at, length);

	reader->at += length;
	reader->room[length] = '\0';
	reader->room += length + (length > 0);
	return length ? name : NULL;
}

/* Moves into the table that the slot names. Of an array of tables, that is the last. */
static bool enter(struct slot *slot)
{
	slot->table = json_member_object(slot->table, slot->name);
	slot->depth++;
	if (json_object_is_type(slot->table, json_type_array)) {
		slot->table = json_object_array_get_idx(slot->table,
							json_object_array_length(slot->table) - 1);
		slot->depth++;
	}
	return json_object_is_type(slot->table, json_type_object) && slot->depth < TOML_MAX_DEPTH;
}

static bool read_key(struct reader *reader, struct slot *slot)
{
	while ((slot->name = read_name(reader))) {
		skip_spaces(reader);
		if (!take(reader, "."))
			return true;
		if (!enter(slot))
			break;
	}
	return false;
}

static bool is_date_or_time(const char *word)
{
	size_t digits = strspn(word, TEXT_DIGITS);

	return text_made_of(word, TEXT_DIGITS "-:.+TtZz ") &&
	       ((digits == 4 && word[4] == '-') || (digits == 2 && word[2] == ':'));
}

static bool is_number(const char *word)
{
	char digits[64];
	char *end = digits;

	for (const char *at = word; *at; at++)
		if (*at != '_')
			*end++ = *at;
	*end = '\0';
	if (text_after(digits, "0o") || text_after(digits, "0b"))
		return text_made_of(digits + 2, "01234567");
	(void)strtod(digits, &end);
	return end != digits && !*end;
}

static struct json_object *read_word(struct reader *reader)
{
	static const char characters[] = KEY_CHARACTERS "+:.";
	const char *at = reader->at;
	size_t length = strspn(at, characters);
	char word[64];

	/* A space may part a date from its time. */
	if (length == 10 && at[4] == '-' && at[10] == ' ' && strspn(at + 11, TEXT_DIGITS))
		length += 1 + strspn(at + 11, characters);
	if (length >= sizeof(word))
		return NULL;
	*(char *)mempcpy(word, at, length) = '\0';
	reader->at += length;
	if (text_equal(word, "true") || text_equal(word, "false"))
		return must_have(json_object_new_boolean(*word == 't'));
	return is_date_or_time(word) || is_number(word) ?
		       must_have(json_object_new_double_s((double)text_hash(word), word)) :
		       NULL;
}

static struct json_object *read_value(struct reader *reader, int depth);

static bool read_pair(struct reader *reader, struct slot slot)
{
	if (!read_key(reader, &slot) || json_get(slot.table, slot.name) || !take(reader, "="))
		return false;

	struct json_object *value = read_value(reader, slot.depth + 1);

	return value && json_set(slot.table, slot.name, value);
}

static bool read_item(struct reader *reader, struct json_object *container, int depth)
{
	if (json_object_is_type(container, json_type_object))
		return read_pair(reader, (struct slot){ .table = container, .depth = depth });

	struct json_object *item = read_value(reader, depth + 1);

	return item && json_append(container, item);
}

static struct json_object *read_value(struct reader *reader, int depth)
{
	skip_spaces(reader);
	if (*reader->at == '"' || *reader->at == '\'') {
		const char *text = read_string(reader, true);

		return text ? json_new_text(text) : NULL;
	}

	const char *closing = take(reader, "[") ? "]" : take(reader, "{") ? "}" : NULL;

	if (!closing)
		return read_word(reader);

	AUTO_JSON struct json_object *container = *closing == ']' ? json_new_array() :
								    json_new_object();

	for (skip_lines(reader); !text_after(reader->at, closing); skip_lines(reader)) {
		if (depth >= TOML_MAX_DEPTH || !read_item(reader, container, depth))
			return NULL;
		skip_lines(reader);
		if (!take(reader, ","))
			break;
	}
	return depth < TOML_MAX_DEPTH && take(reader, closing) ? json_object_get(container) : NULL;
}

/* After the first "[". `slot` starts at the top table, and ends at the one that is opened. */
static bool read_header(struct reader *reader, struct slot *slot)
{
	const bool adds_to_array = take(reader, "[");

	if (!read_key(reader, slot) || !take(reader, adds_to_array ? "]]" : "]"))
		return false;

	struct json_object *found = json_get(slot->table, slot->name);

	if (found && json_object_is_type(found, json_type_array) != adds_to_array)
		return false;
	if (adds_to_array)
		json_append(found ? found : json_set(slot->table, slot->name, json_new_array()),
			    json_new_object());
	return enter(slot);
}

struct json_object *toml_parse(struct arena *arena, const char *text, const char **fault)
{
	struct reader reader = { text, arena_alloc(arena, 2 * strlen(text) + 2) };
	AUTO_JSON struct json_object *top = json_new_object();
	struct slot current = { .table = top };

	for (skip_lines(&reader); *reader.at; skip_lines(&reader)) {
		const bool is_header = take(&reader, "[");

		if (is_header)
			current = (struct slot){ .table = top };
		if (!(is_header ? read_header(&reader, &current) : read_pair(&reader, current)) ||
		    (!take_line_end(&reader) && *reader.at)) {
			*fault = reader.at;
			return NULL;
		}
	}
	return json_object_get(top);
}
