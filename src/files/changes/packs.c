/* Writes and shares packs. */
#include "files/changes/packs.h"

#include <sys/mman.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/copy.h"
#include "base/text.h"
#include "files/git/ask.h"

enum {
	BLOCK_BYTES = 4096,
	SHARED_BYTES = 16 << 10, /* from here on, a file starts on a block, for reflinks */
	BUFFER_BYTES = 256 << 10,
	PACK_BYTES = 64 << 20,
	MANY_PACKS = 64,
};

struct pack {
	uint64_t id, size, used;
	char name[PACK_NAME_SIZE];
	bool is_being_synced;
};

static struct pack *remember(struct packs *packs, uint64_t id)
{
	struct pack *pack = arena_alloc(&packs->arena, sizeof(*pack));

	pack->id = id;
	contents_pack_name(id, pack->name);
	table_put(&packs->arena, &packs->known, pack->name, pack);
	return pack;
}

static struct pack *name_new(struct packs *packs)
{
	uint64_t id;

	return getrandom(&id, sizeof(id), GRND_INSECURE) < 0 ? NULL : remember(packs, id);
}

static int create(const struct packs *packs, const struct pack *pack)
{
	return pack ? openat(packs->fd, pack->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) :
		      -1;
}

static int add_large(struct packs *packs, const struct contents *contents, bool can_link,
		     struct item *item)
{
	struct pack *pack = name_new(packs);

	if (!pack)
		return -1;
	pack->used = pack->size = item->size;
	item->pack = pack->id;
	if (can_link && item->mode & S_IRUSR &&
	    linkat(AT_FDCWD, FD_PATH(contents->fd), packs->fd, pack->name, AT_SYMLINK_FOLLOW) == 0)
		return 0;

	AUTO_CLOSE int fd = create(packs, pack);

	if (fd >= 0 && copy_contents(contents->fd, 0, fd, 0, contents->size) == 0)
		return 0;

	/* Half a copy would keep the disk full. */
	return io_abandon(packs->fd, pack->name);
}

int packs_flush(struct packs *packs)
{
	size_t size = packs->buffered;

	if (!packs->filling || size == 0)
		return 0;
	packs->buffered = 0;
	if (lseek(packs->filling_fd, (off_t)(packs->filling->size - size), SEEK_SET) < 0)
		return -1;
	return io_write_all(packs->filling_fd, packs->buffer, size);
}

static int make_room(struct packs *packs, size_t size)
{
	bool is_full = !packs->filling || packs->filling->size >= PACK_BYTES;

	if ((is_full || size >= SHARED_BYTES || packs->buffered + size > BUFFER_BYTES) &&
	    packs_flush(packs) < 0)
		return -1;
	if (!packs->buffer)
		packs->buffer = must_have(malloc(BUFFER_BYTES));
	if (!is_full)
		return 0;
	close_fd(&packs->filling_fd);
	packs->filling = name_new(packs);
	if ((packs->filling_fd = create(packs, packs->filling)) < 0)
		packs->filling = NULL;
	return packs->filling ? 0 : -1;
}

int packs_add(struct packs *packs, const struct contents *contents, bool can_link,
	      struct item *item)
{
	size_t size = item->size = (uint64_t)contents->size;

	item->flags &= ~(uint32_t)ITEM_UNREAD;
	item->pack = item->offset = 0;
	if (size == 0 || size >= PACK_LARGE_BYTES)
		return size ? add_large(packs, contents, can_link, item) : 0;
	if (make_room(packs, size) < 0)
		return -1;

	struct pack *pack = packs->filling;

	item->pack = pack->id;
	item->offset = size < SHARED_BYTES ?
			       pack->size :
			       (pack->size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
	if ((size < SHARED_BYTES ?
		     contents_read(contents, 0, packs->buffer + packs->buffered, size) :
		     copy_contents(contents->fd, 0, packs->filling_fd, (off_t)item->offset,
				   contents->size)) < 0)
		return -1;
	packs->buffered += size < SHARED_BYTES ? size : 0;
	pack->size = item->offset + size;
	pack->used += size;
	return 0;
}

int packs_add_bytes(struct packs *packs, struct bytes bytes, struct item *item)
{
	AUTO_CONTENTS(contents);

	contents.fd = git_memory_file(bytes.data, bytes.length);
	contents.size = (off_t)bytes.length;
	if (contents.fd < 0)
		return -1;
	return packs_add(packs, &contents, false, item);
}

static struct pack *take_up(struct packs *packs, int from_fd, uint64_t id)
{
	char name[PACK_NAME_SIZE];
	struct stat status;

	contents_pack_name(id, name);

	struct pack *pack = table_get(&packs->known, name);

	if (pack)
		return pack;
	pack = remember(packs, id);
	if ((linkat(from_fd, name, packs->fd, name, 0) == 0 || errno == EEXIST) &&
	    io_status(packs->fd, name, &status) == 0)
		pack->size = (uint64_t)status.st_size;
	return pack;
}

/* After a power cut, a pack may be shorter than what was written. */
bool packs_adopt(struct packs *packs, int from_fd, const struct item *item)
{
	if (item->flags & ITEM_UNREAD || !item->size)
		return !item->size;
	if (!packs->last_used || packs->last_used->id != item->pack)
		packs->last_used = take_up(packs, from_fd, item->pack);
	packs->last_used->used += item->size;
	return item->offset + item->size <= packs->last_used->size;
}

void packs_drop_wasteful(struct packs *packs)
{
	size_t small_count = 0;

	TABLE_EACH(slot, &packs->known)
		small_count += ((struct pack *)slot->value)->size < PACK_LARGE_BYTES;
	TABLE_EACH(slot, &packs->known) {
		const struct pack *pack = slot->value;

		if (pack->size < PACK_LARGE_BYTES ? small_count > MANY_PACKS :
						    pack->used < pack->size / 4)
			(void)unlinkat(packs->fd, pack->name, 0);
	}
}

void packs_start_sync(struct packs *packs)
{
	TABLE_EACH(slot, &packs->known) {
		struct pack *pack = slot->value;

		if (pack->is_being_synced)
			continue;

		AUTO_CLOSE int fd = io_open_exact(packs->fd, pack->name, O_RDONLY);

		(void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
		pack->is_being_synced = pack != packs->filling;
	}
}

int packs_sync(struct packs *packs)
{
	TABLE_EACH(slot, &packs->known) {
		AUTO_CLOSE int fd = io_open_exact(packs->fd, slot->name, O_RDONLY);

		if (fd < 0 ? errno != ENOENT : fdatasync(fd) < 0)
			return -1;
	}
	return 0;
}

void packs_remove(struct packs *packs)
{
	TABLE_EACH(slot, &packs->known)
		(void)unlinkat(packs->fd, slot->name, 0);
}

void packs_close(struct packs *packs)
{
	close_fd(&packs->filling_fd);
	free(packs->buffer);
	arena_free(&packs->arena);
}
