/* Prints one file of a patch, in git's format. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "changes/lines.h"
#include "changes/patch.h"

enum { CONTEXT_LINES = 3 };

struct texts {
	struct lines before, after;
};

/* How many bytes at `text` show as they are; 0 for one that would act on a terminal. */
static size_t harmless_length(const char *text, const char *end)
{
	uint32_t character;
	size_t length = text_decode_utf8(text, (size_t)(end - text), &character);

	if (length == 0)
		return (unsigned char)*text >= 0xa0;
	if (*text == '\t' || *text == '\n' || (*text == '\r' && end - text > 1 && text[1] == '\n'))
		return 1;
	return text_is_control(character) ? 0 : length;
}

/* A patch has no escapes, so one that is for git carries such a file as binary. */
static bool is_text(const struct patch *patch, struct bytes text)
{
	const char *end = text.data + text.length;
	size_t length = 1;

	for (const char *at = text.data; !patch->is_for_eyes && at < end && length; at += length)
		length = harmless_length(at, end);
	return length && !memchr(text.data, 0, text.length);
}

static void print_line(const struct patch *patch, char sign, const struct line *line)
{
	const char *end = line->text + line->length;
	bool has_newline = end[-1] == '\n';

	patch_colour(patch, sign == '-' ? "31" : sign == '+' ? "32" : "");
	fputc(sign, patch->out);
	for (const char *at = line->text; at < end - has_newline;) {
		size_t length = harmless_length(at, end);

		if (length)
			fwrite_unlocked(at, 1, length, patch->out);
		else
			fprintf(patch->out, "\\x%02x", (unsigned char)*at);
		at += length ? length : 1;
	}
	patch_colour(patch, "");
	fputs(has_newline ? "\n" : "\n\\ No newline at end of file\n", patch->out);
}

static bool is_changed(const struct lines *lines, size_t at)
{
	return at < lines->count && lines->items[at].is_changed;
}

/* Moves past lines that both have, and returns how many. */
static size_t pass_same(const struct texts *texts, size_t *old, size_t *new)
{
	size_t count = 0;

	for (; *old < texts->before.count && !is_changed(&texts->before, *old) &&
	       !is_changed(&texts->after, *new);
	     count++) {
		++*old;
		++*new;
	}
	return count;
}

static void print_hunk(const struct patch *patch, const struct texts *texts, size_t old, size_t new,
		       size_t old_end, size_t new_end)
{
	patch_colour(patch, "36");
	fprintf(patch->out, "@@ -%zu,%zu +%zu,%zu @@", old + (old < old_end), old_end - old,
		new + (new < new_end), new_end - new);
	patch_colour(patch, "");
	fputc('\n', patch->out);
	while (old < old_end || new < new_end) {
		if (is_changed(&texts->before, old)) {
			print_line(patch, '-', &texts->before.items[old++]);
		} else if (is_changed(&texts->after, new)) {
			print_line(patch, '+', &texts->after.items[new ++]);
		} else {
			print_line(patch, ' ', &texts->before.items[old++]);
			new ++;
		}
	}
}

static void print_hunks(const struct patch *patch, const struct texts *texts)
{
	size_t old = 0;
	size_t new = 0;
	size_t same = pass_same(texts, &old, &new);

	while (old < texts->before.count || new < texts->after.count) {
		size_t old_start = old - MIN(same, CONTEXT_LINES);
		size_t new_start = new - MIN(same, CONTEXT_LINES);

		do {
			while (is_changed(&texts->before, old))
				old++;
			while (is_changed(&texts->after, new))
				new ++;
			same = pass_same(texts, &old, &new);
		} while (same <= 2 * CONTEXT_LINES &&
			 (old < texts->before.count || new < texts->after.count));

		size_t beyond = same - MIN(same, CONTEXT_LINES);

		print_hunk(patch, texts, old_start, new_start, old - beyond, new - beyond);
	}
}

static const char *quoted(struct arena *arena, const char *prefix, const char *name)
{
	if (text_made_of(name, TEXT_LETTERS TEXT_DIGITS "!#$%&'()*+,-./:;<=>?@[]^_`{|}~"))
		return arena_printf(arena, "%s%s", prefix, name);

	char *text = arena_alloc(arena, 4 * strlen(name) + 8);
	char *out = stpcpy(stpcpy(text, "\""), prefix);

	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		text_format(out, 5,
			    *at < ' ' || *at > '~' || *at == '"' || *at == '\\' ? "\\%03o" : "%c",
			    *at);
		out += strlen(out);
	}
	*out = '"';
	return text;
}

static unsigned int git_mode(const struct item *item)
{
	return S_ISLNK(item->mode)  ? S_IFLNK :
	       item->mode & S_IXUSR ? S_IFREG | 0755 :
				      S_IFREG | 0644;
}

static void print_header(const struct patch *patch, const char *name, const struct item *before,
			 const struct item *after)
{
	AUTO_ARENA struct arena arena = { 0 };

	patch_colour(patch, "1");
	fprintf(patch->out, "diff --git %s %s", quoted(&arena, "a/", name),
		quoted(&arena, "b/", name));
	patch_colour(patch, "");
	fputc('\n', patch->out);
	if (!before->mode || !after->mode)
		fprintf(patch->out, "%s file mode %o\n", after->mode ? "new" : "deleted",
			git_mode(after->mode ? after : before));
	else if (git_mode(before) != git_mode(after))
		fprintf(patch->out, "old mode %o\nnew mode %o\n", git_mode(before),
			git_mode(after));
}

static int print_binary(struct patch *patch, struct patch_side *before, struct patch_side *after)
{
	if (patch->is_for_eyes) {
		fprintf(patch->out, "Binary, or too large to show: %jd bytes, now %jd\n",
			(intmax_t)before->contents.size, (intmax_t)after->contents.size);
		return 0;
	}
	if (patch_hash(patch, before) < 0 || patch_hash(patch, after) < 0)
		return -1;
	fprintf(patch->out, "index %s..%s\nGIT binary patch\n", before->hash, after->hash);
	return patch_print_literal(patch, &after->contents);
}

static void print_stat(struct patch *patch, const char *name, const struct texts *texts)
{
	AUTO_ARENA struct arena arena = { 0 };
	uint64_t counts[2] = { 0 };

	for (size_t i = 0; texts && i < MAX(texts->before.count, texts->after.count); i++) {
		counts[0] += is_changed(&texts->after, i);
		counts[1] += is_changed(&texts->before, i);
	}
	patch->insertions += counts[0];
	patch->deletions += counts[1];
	fprintf(patch->out, " %-50s | %s\n", text_shown(&arena, name),
		texts ? arena_printf(&arena, "+%" PRIu64 " -%" PRIu64, counts[0], counts[1]) :
			"binary");
}

static bool read_texts(struct arena *arena, const struct patch *patch,
		       const struct contents *before, const struct contents *after,
		       struct texts *out)
{
	struct bytes old;
	struct bytes new;

	if (MAX(before->size, after->size) > PATCH_MAX_TEXT_BYTES ||
	    contents_read_all(arena, before, &old) < 0 ||
	    contents_read_all(arena, after, &new) < 0 || !is_text(patch, old) ||
	    !is_text(patch, new))
		return false;
	*out = (struct texts){ lines_of(arena, old), lines_of(arena, new) };
	lines_compare(&out->before, &out->after);
	return true;
}

int patch_print_file(struct patch *patch, const char *name, struct patch_side *before,
		     struct patch_side *after)
{
	AUTO_ARENA struct arena arena = { 0 };
	bool is_same = contents_equal(&before->contents, &after->contents);
	struct texts texts = { 0 };
	bool has_lines = is_same ||
			 read_texts(&arena, patch, &before->contents, &after->contents, &texts);

	if (is_same && before->item->mode && after->item->mode &&
	    git_mode(before->item) == git_mode(after->item))
		return 0;
	patch->files++;
	if (patch->is_stat) {
		print_stat(patch, name, has_lines ? &texts : NULL);
		return 0;
	}
	print_header(patch, name, before->item, after->item);
	if (is_same || !has_lines)
		return is_same ? 0 : print_binary(patch, before, after);
	fprintf(patch->out, "--- %s\n+++ %s\n",
		before->item->mode ? quoted(&arena, "a/", name) : "/dev/null",
		after->item->mode ? quoted(&arena, "b/", name) : "/dev/null");
	print_hunks(patch, &texts);
	return 0;
}
