/*
 * The ledger lies beside a lasting home, out of the box's reach. It is a row of strings, each ended
 * by a zero byte: the stamp of the bans, and then the six fields of each record.
 */
#include <inttypes.h>
#include <stdio.h>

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

int ledger_save(int dir_fd, const struct ledger *ledger)
{
	static const char draft[] = LEDGER_FILE ".new";
	AUTO_CLOSE int fd = openat(dir_fd, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(take_fd(&fd), "w");

	if (!file)
		return -1;

	bool has_failed = fprintf(file, "%" PRIx64 "%c", ledger->bans_stamp, 0) < 0;

	TABLE_EACH(slot, &ledger->records) {
		const struct record *record = slot->value;

		has_failed |= fprintf(file, "%s%c%s%c%" PRIx64 "%c%" PRIx64 "%c%s%c%s%c",
				      record->path, 0, record->source, 0, record->stamp, 0,
				      record->copy_stamp, 0, record->settings, 0, record->lines,
				      0) < 0;
	}
	if (fclose(file) != 0 || has_failed)
		return -1;
	return renameat(dir_fd, draft, dir_fd, LEDGER_FILE);
}
