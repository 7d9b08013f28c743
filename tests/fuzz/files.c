/* Files that a box or an earlier run has left: git's config and index, journals and records. */
#include "fuzz.h"

#include <limits.h>

#include "changes/list.h"
#include "git/config.h"
#include "git/index.h"
#include "guard/journal.h"

#define GIT_DIR "/nonexistent/.git"

static int file_fd;

STAND_IN(io_open_regular);
STAND_IN(io_open_exact);

static int open_anew(void)
{
	return lseek(file_fd, 0, SEEK_SET) < 0 ? -1 : dup(file_fd);
}

/* The input serves as the index, and as the shared one that it may name. */
int __wrap_io_open_regular(int dir_fd, const char *path)
{
	(void)dir_fd;
	REQUIRE(text_after(path, GIT_DIR "/") && !strchr(path + strlen(GIT_DIR "/"), '/'));
	return open_anew();
}

int __wrap_io_open_exact(int dir_fd, const char *path, int flags)
{
	(void)dir_fd;
	(void)path;
	(void)flags;
	return open_anew();
}

static const char *quoted(struct arena *arena, const char *text)
{
	char *start = arena_alloc(arena, 2 * strlen(text) + 1);

	for (char *out = start; *text; text++) {
		if (strchr("\"\\\n", *text))
			*out++ = '\\';
		*out++ = (char)(*text == '\n' ? 'n' : *text);
	}
	return start;
}

static void read_config(struct arena *arena, struct bytes input)
{
	struct git_config config = { 0 };
	bool is_understood = git_config_parse(arena, (char *)fuzz_exact(arena, input), input.length,
					      "input", &config);

	REQUIRE(is_understood == !config.fault);
	ARRAY_EACH(setting, &config.settings) {
		struct git_config again = { 0 };

		(void)git_setting_names_command(setting);
		REQUIRE(text_made_of(setting->name, "abcdefghijklmnopqrstuvwxyz-" TEXT_DIGITS));
		if (!setting->value)
			continue;

		const char *line = arena_printf(arena, "a=\"%s\"", quoted(arena, setting->value));

		REQUIRE(git_config_parse(arena, line, strlen(line), "again", &again));
		REQUIRE(again.settings.count == 1 &&
			text_equal(again.settings.items[0].value, setting->value));
	}
}

static void sum_entry(const struct git_index_entry *entry, void *context)
{
	uint64_t *sum = context;

	REQUIRE(entry->path[0]);
	*sum = *sum * 31 + text_hash(entry->path) + entry->mode + entry->flags;
}

/* Within a pack, an index must read the same, whatever lies around it. */
static void read_index(struct arena *arena, struct bytes input, size_t hash_bytes)
{
	uint64_t alone = 0;
	uint64_t packed = 0;
	int result = git_index_read(GIT_DIR, hash_bytes, sum_entry, &alone);
	struct bytes pack = { arena_alloc(arena, 3 * input.length), 3 * input.length };

	for (size_t i = 0; i < 3; i++)
		memcpy(pack.data + i * input.length, input.data, input.length);

	AUTO_CLOSE int pack_fd = fuzz_memory_file(pack);

	if (git_index_read_part(pack_fd, (off_t)input.length, (off_t)input.length, hash_bytes,
				sum_entry, &packed) == 0)
		REQUIRE(result == 0 && alone == packed);
}

static void read_records(struct arena *arena)
{
	struct changes changes;
	struct error err;

	if (changes_load(arena, -1, "input", &changes, &err) < 0)
		return;
	changes_sort(&changes);
	REQUIRE(changes_count(&changes) <= changes.count);
	ARRAY_EACH(change, &changes)
		REQUIRE(change->path[0] == '/' && strlen(change->path) < PATH_MAX &&
			changes_find(&changes, change->path) == change);
}

void fuzz(struct arena *arena, struct bytes input)
{
	struct error err;

	file_fd = fuzz_memory_file(input);
	if (text_after(input.data, "DIRC")) {
		read_index(arena, input, 20);
		read_index(arena, input, 32);
	} else {
		read_config(arena, input);
		read_records(arena);
		REQUIRE(journal_load(arena, file_fd, &err));
	}
	close_fd(&file_fd);
}
