/*
 * How git's files lead to one another. The first part is every pointer file. The second is the
 * config, and those after it are the files whose names end in 1, 2 and 3.
 */
#include "fuzz.h"

#include <pwd.h>

#include "base/path.h"
#include "files/git/config.h"
#include "files/git/layout.h"

#define HOME "/nonexistent/u"
#define TOP HOME "/project"
#define GIT_DIR TOP "/.git"

static struct {
	struct arena *arena;
	struct bytes pointer, configs[4];
	struct strings opened;
} disk;

STAND_IN(io_follow_to_regular);
STAND_IN(resolve_path);
STAND_IN(getpwnam);

int __wrap_io_follow_to_regular(int dir_fd, const char *path)
{
	REQUIRE(dir_fd == AT_FDCWD && path[0] == '/');

	char last = path[strlen(path) - 1];

	strings_add(disk.arena, &disk.opened, arena_text(disk.arena, path));
	if (text_in_words(path_name(path), ".git gitdir") && disk.pointer.length)
		return fuzz_memory_file(disk.pointer);
	if (text_equal(path_name(path), "config"))
		return fuzz_memory_file(disk.configs[0]);
	if (last >= '1' && last <= '3')
		return fuzz_memory_file(disk.configs[last - '0']);
	errno = last == '/' ? EINVAL : ENOENT;
	return -1;
}

struct resolution *__wrap_resolve_path(struct arena *arena, const char *path)
{
	REQUIRE(path[0] == '/');

	struct resolution *found = arena_alloc(arena, sizeof(*found));

	*found = (struct resolution){ .real = path_join(arena, "/", path) };
	return found;
}

struct passwd *__wrap_getpwnam(const char *name)
{
	static char home[] = HOME;
	static struct passwd account = { .pw_dir = home };

	return text_equal(name, "u") ? &account : NULL;
}

/* Nothing may be dropped from it but its prefix and the line ends that follow. */
static void read_pointer(struct arena *arena)
{
	const char *text = git_read_pointer(arena, AT_FDCWD, GIT_DIR);
	const char *rest = text_after(disk.pointer.data, "gitdir: ");

	if (!text || !*text)
		return;
	REQUIRE(strlen(disk.pointer.data) == disk.pointer.length);
	REQUIRE(rest && text_after(rest, text) && !strchr("\r\n", text[strlen(text) - 1]));
	rest += strlen(text);
	REQUIRE(!rest[strspn(rest, "\r\n")]);
}

static void require_listed(const struct strings *paths, const struct git_config *config)
{
	ARRAY_EACH(path, paths) {
		bool is_listed = false;

		ARRAY_EACH(file, &config->files)
			is_listed = is_listed || text_equal(*file, *path);
		REQUIRE(is_listed);
	}
}

static struct git_config read_config(struct arena *arena, enum git_includes includes)
{
	struct git_config config = { 0 };

	disk.opened = (struct strings){ 0 };
	git_config_read(
		arena,
		&(struct git_reader){ .home = HOME, .git_dir = GIT_DIR, .includes = includes },
		GIT_DIR "/config", &config);
	require_listed(&disk.opened, &config);
	return config;
}

void fuzz(struct arena *arena, struct bytes input)
{
	disk.arena = arena;
	disk.opened = (struct strings){ 0 };
	disk.pointer = fuzz_part(arena, &input);
	for (size_t i = 0; i < COUNT_OF(disk.configs); i++)
		disk.configs[i] = fuzz_part(arena, &input);
	read_pointer(arena);
	(void)git_claims_work_tree(arena, &(struct git_layout){ .top = TOP, .git_dir = GIT_DIR });

	struct git_config all = read_config(arena, GIT_INCLUDES_ALL);
	struct git_config applying = read_config(arena, GIT_INCLUDES_THAT_APPLY);

	if (all.fault)
		return;
	REQUIRE(!applying.fault);
	require_listed(&applying.files, &all);
}
