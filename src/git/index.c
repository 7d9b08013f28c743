/*
 * Reads git's index through one fixed buffer. gitformat-index(5) has the layout.
 *
 * An index that git reads in some way must not be read in another here, so each is either read as
 * git reads it, or called damaged. Git does not check the checksum either.
 */
#include "git/index.h"

#include <endian.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/text.h"

enum {
	HEADER_BYTES = 12,
	STATUS_BYTES = 40, /* the ten numbers before an entry's hash */
	MTIME_AT = 8,
	MODE_AT = 24,
	SIZE_AT = 36,
	LENGTH_MASK = 0x0fff, /* all ones for a name that is at least so long */
	HAS_MORE_FLAGS = 0x4000,
	SUBMODULE_MODE = 0160000,
	MAX_NAME_BYTES = 64 << 10, /* sixteen times what the kernel takes */
	MAX_ENTRY_BYTES = MAX_NAME_BYTES + 128,
	MAX_EXTENSIONS = 1024,
};

struct index {
	size_t hash_bytes;
	git_index_visitor *visit;
	void *context;
	bool in_shared;

	int fd;
	off_t base;	    /* where the index starts in its file */
	off_t offset, size; /* of the next byte to parse; and of the file, without its checksum */
	size_t start, end;  /* the buffer's bytes from `offset` on */
	uint32_t version;
	size_t name_length, kept_length;	      /* the second, of the name before */
	char shared_name[2 * GIT_MAX_HASH_BYTES + 1]; /* empty unless it is split */
	char name[MAX_NAME_BYTES + 1];
	uint8_t buffer[4 * MAX_NAME_BYTES];
};

static uint32_t number_at(const uint8_t *bytes)
{
	uint32_t number;

	memcpy(&number, bytes, sizeof(number));
	return be32toh(number);
}

/* Returns the next bytes: at least `wanted`, if the file has so many. */
static const uint8_t *peek(struct index *index, size_t wanted, size_t *available)
{
	size_t held = index->end - index->start;
	off_t unread = index->size - index->offset - (off_t)held;

	if (held < wanted && unread > 0) {
		size_t room = sizeof(index->buffer) - held;

		memmove(index->buffer, index->buffer + index->start, held);

		ssize_t got = must_know((int)pread(index->fd, index->buffer + held,
						   unread < (off_t)room ? (size_t)unread : room,
						   index->base + index->offset + (off_t)held));

		index->start = 0;
		index->end = held + (got > 0 ? (size_t)got : 0);
	}
	*available = index->end - index->start;
	return index->buffer + index->start;
}

static void skip(struct index *index, size_t length)
{
	index->offset += (off_t)length;
	index->start = length < index->end - index->start ? index->start + length : index->end;
}

/* Version 4 says how much to drop from the end of the last name. Returns what follows, or NULL. */
static const uint8_t *read_prefix(const struct index *index, const uint8_t *at, const uint8_t *end,
				  size_t *kept)
{
	for (size_t dropped = 0; at < end && dropped <= MAX_NAME_BYTES;
	     dropped = (dropped + 1) << 7) {
		dropped += *at & 0x7f;
		if (*at++ & 0x80)
			continue;
		/* Before the first name, git ignores the number. */
		if (index->offset == HEADER_BYTES)
			return at;
		*kept = index->name_length - dropped;
		return dropped <= index->name_length ? at : NULL;
	}
	return NULL;
}

/* Returns what follows the name's NUL, or NULL. */
static const uint8_t *read_name(struct index *index, const uint8_t *at, const uint8_t *end,
				size_t stated)
{
	size_t kept = 0;

	if (index->version == 4 && !(at = read_prefix(index, at, end, &kept)))
		return NULL;

	size_t added = strnlen((const char *)at, (size_t)(end - at));
	size_t length = kept + added;

	if (at + added == end || length > MAX_NAME_BYTES ||
	    (stated != LENGTH_MASK && stated != length))
		return NULL;
	memcpy(index->name + kept, at, added + 1);
	index->name_length = length;
	index->kept_length = kept;
	return at + added + 1;
}

static bool read_entry(struct index *index)
{
	size_t available;
	const uint8_t *start = peek(index, MAX_ENTRY_BYTES, &available);
	size_t flags_at = STATUS_BYTES + index->hash_bytes;

	if (available < flags_at + 4)
		return false;

	uint32_t flags = number_at(start + flags_at) >> 16;
	const uint8_t *name = start + flags_at + (flags & HAS_MORE_FLAGS ? 4 : 2);
	const uint8_t *after = read_name(index, name, start + available, flags & LENGTH_MASK);

	if (!after)
		return false;

	struct git_index_entry entry = {
		.path = index->name,
		.may_be_submodule = index->in_shared ||
				    (number_at(start + MODE_AT) & S_IFMT) == SUBMODULE_MODE,
		.mode = number_at(start + MODE_AT),
		.flags = number_at(start + flags_at) &
			 (flags & HAS_MORE_FLAGS ? 0xf000ffff : 0xf0000000),
		.size = number_at(start + SIZE_AT),
		.mtime_seconds = number_at(start + MTIME_AT),
	};
	size_t length = (size_t)(after - start);

	memcpy(entry.hash, start + STATUS_BYTES, index->hash_bytes);
	/* One without a name replaces an entry of the shared index. */
	if (index->name_length)
		index->visit(&entry, index->context);
	skip(index, index->version == 4 ? length : (length + 7) & ~(size_t)7);
	return index->offset <= index->size;
}

static void name_shared(struct index *index, const uint8_t *hash)
{
	for (size_t i = 0; i < index->hash_bytes; i++)
		text_format(index->shared_name + 2 * i, 3, "%02x", hash[i]);
	if (text_made_of(index->shared_name, "0"))
		index->shared_name[0] = '\0';
}

/*
 * EOIE ends the file, and says where the extensions start. Git's threads go by that, and by the
 * offsets in IEOT, so with false ones it would find entries where we find none. 0 without one.
 */
static off_t stated_end(const struct index *index)
{
	uint8_t tail[12];
	off_t at = index->size - (off_t)(sizeof(tail) + index->hash_bytes);

	if (at < HEADER_BYTES ||
	    must_know((int)pread(index->fd, tail, sizeof(tail), index->base + at)) !=
		    sizeof(tail) ||
	    memcmp(tail, "EOIE", 4) != 0)
		return 0;
	return number_at(tail + 8);
}

/* Where the blocks that IEOT lists start, as the entries are read. */
struct blocks {
	off_t next_at, end; /* in the file: the pairs of an offset and a count that are left */
	uint32_t left;	    /* entries in this block */
};

static bool read_extensions(struct index *index, struct blocks *blocks)
{
	for (size_t count = 0; index->size - index->offset >= 8; count++) {
		size_t available;
		const uint8_t *at = peek(index, 8 + index->hash_bytes, &available);

		if (available < 8 || count == MAX_EXTENSIONS)
			return false;

		size_t length = number_at(at + 4);

		if (memcmp(at, "link", 4) == 0) {
			if (length < index->hash_bytes || available < 8 + index->hash_bytes)
				return false;
			name_shared(index, at + 8);
		} else if (memcmp(at, "IEOT", 4) == 0 && !blocks->end) {
			*blocks = (struct blocks){ index->offset + 12,
						   index->offset + 8 + (off_t)length, 0 };
		} else if ((*at < 'A' || *at > 'Z') && memcmp(at, "sdir", 4) != 0) {
			return false; /* one that a reader may not pass over */
		}
		skip(index, 8 + length);
	}
	return true;
}

static void rewind_to(struct index *index, off_t offset)
{
	index->offset = offset;
	index->start = index->end = index->name_length = 0;
}

/* Each block must start where the last one ended, and (in version 4) keep none of its name. */
static bool enter_block(struct index *index, struct blocks *blocks)
{
	uint8_t pair[8];

	if (blocks->end - blocks->next_at < 8 ||
	    must_know((int)pread(index->fd, pair, 8, index->base + blocks->next_at)) != 8)
		return false;
	blocks->next_at += 8;
	blocks->left = number_at(pair + 4);
	return blocks->left && number_at(pair) == index->offset;
}

static bool read_entries(struct index *index, uint32_t count, struct blocks *blocks)
{
	for (; count; count--) {
		bool starts_block = blocks && !blocks->left;

		if ((starts_block && !enter_block(index, blocks)) || !read_entry(index) ||
		    (starts_block && index->kept_length))
			return false;
		if (blocks)
			blocks->left--;
	}
	return !blocks || (!blocks->left && blocks->end - blocks->next_at < 8);
}

static bool read_part(struct index *index, int fd, off_t size)
{
	struct blocks blocks = { 0 };
	size_t available;

	index->fd = fd;
	index->size = size - (off_t)index->hash_bytes;
	rewind_to(index, 0);

	const uint8_t *header = peek(index, HEADER_BYTES, &available);

	if (available < HEADER_BYTES || memcmp(header, "DIRC", 4) != 0)
		return false;
	index->version = number_at(header + 4);

	uint32_t count = number_at(header + 8);
	off_t extensions_at = stated_end(index);

	if (index->version < 2 || index->version > 4)
		return false;
	if (extensions_at) {
		rewind_to(index, extensions_at);
		if (!read_extensions(index, &blocks))
			return false;
	}
	rewind_to(index, HEADER_BYTES);
	if (!read_entries(index, count, blocks.end ? &blocks : NULL))
		return false;
	return extensions_at ? extensions_at == index->offset : read_extensions(index, &blocks);
}

static bool read_file(struct index *index, int fd)
{
	struct stat status;

	return must_know(fstat(fd, &status)) == 0 && read_part(index, fd, status.st_size);
}

/* NULL if no hash is that long. */
static struct index *index_new(struct arena *arena, size_t hash_bytes, git_index_visitor *visit,
			       void *context)
{
	struct index *index = arena_alloc(arena, sizeof(*index));

	index->hash_bytes = hash_bytes;
	index->visit = visit;
	index->context = context;
	return hash_bytes <= GIT_MAX_HASH_BYTES ? index : NULL;
}

int git_index_read_part(int fd, off_t start, off_t size, size_t hash_bytes,
			git_index_visitor *visit, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct index *index = index_new(&arena, hash_bytes, visit, context);

	if (!index)
		return -1;
	index->base = start;
	return read_part(index, fd, size) && !index->shared_name[0] ? 0 : -1;
}

int git_index_read(const char *git_dir, size_t hash_bytes, git_index_visitor *visit, void *context)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = arena_printf(&arena, "%s/index", git_dir);
	AUTO_CLOSE int fd = must_know(io_open_regular(AT_FDCWD, path));

	if (fd < 0)
		return errno == ENOENT ? 0 : -1;

	struct index *index = index_new(&arena, hash_bytes, visit, context);

	if (!index || !read_file(index, fd))
		return -1;
	if (!index->shared_name[0])
		return 0;
	path = arena_printf(&arena, "%s/sharedindex.%s", git_dir, index->shared_name);

	AUTO_CLOSE int shared_fd = must_know(io_open_regular(AT_FDCWD, path));

	index->in_shared = true;
	return shared_fd >= 0 && read_file(index, shared_fd) ? 0 : -1;
}
