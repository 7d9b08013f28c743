/*
 * The ledger lies beside a lasting home, out of the box's reach. It is a row of strings, each ended
 * by a zero byte: the stamp of the bans, and then the six fields of each record.
 */
#include <inttypes.h>

#include "base/text.h"
#include "import/job.h"

enum { RECORD_FIELDS = 6, LEDGER_MAX_BYTES = 256 << 20 };

uint64_t stamp_with(uint64_t stamp, const char *text)
{
	return (stamp << 7 | stamp >> 57) * 0x9e3779b97f4a7c15U + text_hash(text);
}

/* Not the device, whose number can change at a reboot. */
uint64_t stamp_of_file(const struct stat *status)
{
	const uint64_t parts[] = { status->st_ino,
				   status->st_mode,
				   (uint64_t)status->st_size,
				   (uint64_t)status->st_mtim.tv_sec,
				   (uint64_t)status->st_mtim.tv_nsec,
				   (uint64_t)status->st_ctim.tv_sec,
				   (uint64_t)status->st_ctim.tv_nsec };
	uint64_t stamp = 0;

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		stamp = stamp_with(stamp ^ parts[i], "");
	return stamp | 1;
}

void ledger_load(struct arena *arena, int dir_fd, struct ledger *out)
{
	struct bytes saved;
	const char *fields[RECORD_FIELDS];
	size_t count = 0;

	if (dir_fd < 0 || io_read_file(arena, dir_fd, LEDGER_FILE, LEDGER_MAX_BYTES, &saved) < 0)
		return;
	out->bans_stamp = strtoull(saved.data, NULL, 16);
	for (size_t at = strlen(saved.data) + 1; at < saved.length;
	     at += strlen(saved.data + at) + 1) {
		fields[count++] = saved.data + at;
		if (count < RECORD_FIELDS)
			continue;
		count = 0;

		struct record *record = arena_alloc(arena, sizeof(*record));

		*record = (struct record){ fields[0],
					   fields[1],
					   strtoull(fields[2], NULL, 16),
					   strtoull(fields[3], NULL, 16),
					   fields[4],
					   fields[5] };
		table_put(arena, &out->records, record->path, record);
	}
}

int ledger_save(struct arena *arena, int dir_fd, const struct ledger *ledger)
{
	static const char draft[] = LEDGER_FILE ".new";
	struct strings fields = { 0 };
	size_t length = 0;

	strings_printf(arena, &fields, "%" PRIx64, ledger->bans_stamp);
	TABLE_EACH(slot, &ledger->records) {
		const struct record *record = slot->value;
		const char *const row[RECORD_FIELDS] = {
			record->path,
			record->source,
			arena_printf(arena, "%" PRIx64, record->stamp),
			arena_printf(arena, "%" PRIx64, record->copy_stamp),
			record->settings,
			record->lines,
		};

		for (size_t i = 0; i < RECORD_FIELDS; i++)
			strings_add(arena, &fields, row[i]);
	}
	ARRAY_EACH(field, &fields)
		length += strlen(*field) + 1;

	char *data = arena_alloc(arena, length + 1);
	char *end = data;
	AUTO_CLOSE int fd = openat(dir_fd, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	ARRAY_EACH(field, &fields)
		end = stpcpy(end, *field) + 1;
	if (fd < 0 || io_write_all(fd, data, length) < 0)
		return -1;
	return renameat(dir_fd, draft, dir_fd, LEDGER_FILE);
}
