/*
 * Checks an index or a packed-refs that a box has written.
 *
 * Git checks a path as it enters the index, but not when it reads one from there, so a checkout
 * would write "../.bashrc". The reader below takes only an index that git cannot read in a second
 * way. It runs at each write of the index, where starting the real git would cost too much.
 */
#include "files/git/listing.h"

#include <limits.h>
#include <sys/mman.h>

#include "base/path.h"
#include "base/text.h"
#include "files/git/config.h"
#include "files/git/layout.h"

#define REPLACEMENTS "refs/replace/"

enum { HEADER_BYTES = 12, STAT_BYTES = 40, NAME_MASK = 0xfff, HAS_MORE_FLAGS = 0x4000 };
enum { MAX_BYTES = 1 << 30 };

struct index {
	const unsigned char *data;
	size_t length; /* without the checksum */
	size_t hash_bytes;
	uint32_t version;
};

struct path {
	char text[4 * PATH_MAX];
	size_t length;
};

static uint32_t number_at(const struct index *index, size_t at)
{
	const unsigned char *bytes = index->data + at;

	return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 |
	       bytes[3];
}

/* A split index has empty paths, and a sparse one has folders, which end in a slash. */
static bool is_harmless_path(const char *path)
{
	for (size_t length; *path; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		if (!length ||
		    (*path == '.' && ((length <= 2 && path[length - 1] == '.') ||
				      (length == 4 && strncasecmp(path, ".git", 4) == 0))))
			return false;
	}
	return true;
}

/* Version 4 starts a path with how much to cut off the one before. Returns false if too much. */
static bool cut_previous(const struct index *index, size_t *at, struct path *path, bool is_first)
{
	size_t cut = 0;

	for (unsigned char byte = 0x80; byte & 0x80; cut += byte >> 7) {
		if (*at == index->length || cut > sizeof(path->text))
			return false;
		byte = index->data[(*at)++];
		cut = cut << 7 | (byte & 0x7f);
	}
	if (!is_first && cut > path->length)
		return false;
	path->length = is_first ? 0 : path->length - cut;
	return true;
}

/* Returns where the entries end, or 0. */
static size_t check_entries(const struct index *index, size_t at, uint32_t count)
{
	struct path path;

	for (uint32_t i = 0; i < count; i++) {
		size_t start = at;

		if (at + STAT_BYTES + index->hash_bytes + 4 > index->length)
			return 0;
		at += STAT_BYTES + index->hash_bytes;

		uint32_t flags = number_at(index, at) >> 16;

		at += flags & HAS_MORE_FLAGS ? 4 : 2;
		if (index->version < 4)
			path.length = 0;
		else if (!cut_previous(index, &at, &path, i == 0))
			return 0;

		size_t added = strnlen((const char *)index->data + at, index->length - at);

		if (at + added == index->length || path.length + added >= sizeof(path.text))
			return 0;
		*(char *)mempcpy(path.text + path.length, index->data + at, added) = '\0';
		path.length += added;
		if ((flags & NAME_MASK) != (path.length < NAME_MASK ? path.length : NAME_MASK) ||
		    !is_harmless_path(path.text))
			return 0;
		at += added;
		at = index->version < 4 ? start + ((at - start + 8) & ~(size_t)7) : at + 1;
	}
	return at <= index->length ? at : 0;
}

/* With this table, git reads its entries from wherever each row says. */
static bool check_offset_table(const struct index *index, size_t at, size_t end)
{
	uint64_t total = 0;

	for (at += 4; at + 8 <= end; at += 8)
		if ((total += number_at(index, at + 4)) > number_at(index, 8) ||
		    !check_entries(index, number_at(index, at), number_at(index, at + 4)))
			return false;
	return true;
}

/* Git finds this extension from the end of the file, and then looks for the rest where it says. */
static bool agrees_on_end(const struct index *index, size_t end_of_entries)
{
	size_t size = 12 + index->hash_bytes;

	return index->length < HEADER_BYTES + size ||
	       memcmp(index->data + index->length - size, "EOIE", 4) != 0 ||
	       number_at(index, index->length - size + 8) == end_of_entries;
}

bool git_index_is_harmless(struct bytes text, bool is_sha256)
{
	struct index index = { .data = (const unsigned char *)text.data,
			       .hash_bytes = is_sha256 ? 32 : 20 };
	bool has_table = false;

	if (text.length < HEADER_BYTES + index.hash_bytes || memcmp(text.data, "DIRC", 4) != 0)
		return false;
	index.length = text.length - index.hash_bytes;
	index.version = number_at(&index, 4);

	size_t at = check_entries(&index, HEADER_BYTES, number_at(&index, 8));

	if (index.version < 2 || index.version > 4 || !at || !agrees_on_end(&index, at))
		return false;
	for (size_t end; at + 8 <= index.length; at = end) {
		if ((end = at + 8 + number_at(&index, at + 4)) > index.length)
			return false;
		if (memcmp(index.data + at, "IEOT", 4) != 0)
			continue;
		if (has_table || !check_offset_table(&index, at + 8, end))
			return false;
		has_table = true;
	}
	return at == index.length;
}

static bool uses_sha256(struct arena *arena, const char *git_dir)
{
	bool is_linked = access(path_join(arena, git_dir, "commondir"), F_OK) == 0;
	struct git_config config = { 0 };
	struct bytes text;

	if (git_read_file(arena, path_join(arena, git_dir, is_linked ? "../../config" : "config"),
			  &text) == 0)
		(void)git_config_parse(arena, text.data, text.length, "", &config);

	const struct git_setting *format = git_config_find(&config, "extensions", "objectformat");

	return format && format->value && text_equal(format->value, "sha256");
}

/* Is this line, "ID REF", in the real packed-refs already, or is that ref a loose one? */
static bool is_known_ref(const char *git_dir, struct bytes packed, struct bytes line)
{
	AUTO_ARENA struct arena arena = { 0 };
	char *ref = arena_copy(&arena, line.data, line.length);
	const char *id = strsep(&ref, " ");

	if (memmem(packed.data, packed.length,
		   arena_printf(&arena, "\n%s %s\n", id, ref ? ref : ""), line.length + 2))
		return true;

	const char *loose = ref && text_after(ref, REPLACEMENTS) && !strstr(ref, "..") ?
				    git_read_pointer(&arena, AT_FDCWD,
						     path_join(&arena, git_dir, ref)) :
				    NULL;

	return loose && text_equal(loose, id);
}

/* A replacement swaps the bytes of any commit or file, so a box may only pack the user's. */
static bool adds_no_replacement(struct arena *arena, const char *git_dir, struct bytes text)
{
	const char *end = text.data + text.length;
	struct bytes packed = { 0 };

	for (char *at = text.data;
	     (at = memmem(at, (size_t)(end - at), REPLACEMENTS, strlen(REPLACEMENTS)));) {
		char *before = memrchr(text.data, '\n', (size_t)(at - text.data));
		char *start = before ? before + 1 : text.data;

		if (!(at = memchr(at, '\n', (size_t)(end - at))) ||
		    memchr(start, '\0', (size_t)(at - start)))
			return false;
		if (!packed.data &&
		    io_read_file(arena, AT_FDCWD, path_join(arena, git_dir, "packed-refs"),
				 MAX_BYTES, &packed) < 0)
			packed = (struct bytes){ arena_text(arena, ""), 0 };
		if (!is_known_ref(git_dir, packed, (struct bytes){ start, (size_t)(at - start) }))
			return false;
	}
	return true;
}

bool git_listing_is_harmless(const char *git_dir, const char *name, int fd, off_t offset,
			     off_t size)
{
	AUTO_ARENA struct arena arena = { 0 };
	size_t slack = (size_t)(offset % sysconf(_SC_PAGESIZE));
	bool is_refs = text_equal(name, "packed-refs");

	if (!size || size > MAX_BYTES)
		return is_refs && !size;

	char *map = mmap(NULL, (size_t)size + slack, PROT_READ, MAP_PRIVATE, fd,
			 offset - (off_t)slack);

	if (map == MAP_FAILED)
		return false;

	const struct bytes text = { map + slack, (size_t)size };
	bool is_harmless = is_refs ? adds_no_replacement(&arena, git_dir, text) :
				     git_index_is_harmless(text, uses_sha256(&arena, git_dir));

	munmap(map, (size_t)size + slack);
	return is_harmless;
}
