/* git's config and index, with git itself as the judge of what they hold. */
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/process.h"
#include "base/tree.h"
#include "git/config.h"
#include "git/index.h"
#include "unit.h"

static struct arena arena;
static const char *folder;

static int enter_folder(__attribute__((unused)) void **state)
{
	folder = mkdtemp(arena_text(&arena, "/tmp/agentbox-test-XXXXXX"));
	return folder ? chdir(folder) : -1;
}

static int leave_folder(__attribute__((unused)) void **state)
{
	AUTO_CLOSE int parent_fd = open("..", O_RDONLY | O_CLOEXEC);
	int result = fchdir(parent_fd) < 0 ? -1 : tree_remove(parent_fd, path_name(folder));

	arena_free(&arena);
	return result;
}

/* Returns the script's output, or NULL if it failed. */
static char *try_shell(const char *script)
{
	char *words[] = { "sh", "-ec", arena_printf(&arena, "exec >out 2>err; %s", script), NULL };
	char *variables[] = { "PATH=/usr/bin:/bin",
			      "GIT_CONFIG_NOSYSTEM=1",
			      "EMAIL=a@example.com",
			      "GIT_AUTHOR_NAME=a",
			      "GIT_COMMITTER_NAME=a",
			      arena_printf(&arena, "HOME=%s", folder),
			      NULL };
	struct bytes out = { 0 };
	pid_t pid;

	assert_int_equal(posix_spawn(&pid, "/bin/sh", NULL, NULL, words, variables), 0);
	return process_wait(pid) == 0 && git_read_file(&arena, "out", &out) == 0 ? out.data : NULL;
}

static char *shell(const char *script)
{
	char *out = try_shell(script);

	if (!out)
		fail_msg("failed: %s\n", script);
	return must_have(out);
}

static void put(const char *path, const void *data, size_t length)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	assert_int_equal(io_write_all(fd, data, length), 0);
}

static void put_text(const char *path, const char *text)
{
	put(path, text, strlen(text));
}

/* As `git config --list` prints it. */
static char *listed(const struct git_config *config)
{
	struct strings lines = { 0 };

	ARRAY_EACH(it, &config->settings)
		strings_add(&arena, &lines,
			    arena_printf(&arena, "%s%s%s%s%s%s%s\n", it->section,
					 *it->section || it->subsection ? "." : "",
					 it->subsection ? it->subsection : "",
					 it->subsection ? "." : "", it->name, it->value ? "=" : "",
					 it->value ? it->value : ""));
	return strings_join(&arena, &lines, "");
}

/* Versions of git differ on these between words. */
static char *with_plain_spaces(char *text)
{
	for (char *at = text; (at = strpbrk(at, "\t\r"));)
		*at = ' ';
	return text;
}

static struct git_config read_config(const char *name, enum git_includes includes)
{
	const struct git_reader reader = { folder, path_join(&arena, folder, "work/.git"),
					   includes };
	struct git_config config = { 0 };

	git_config_read(&arena, &reader, path_join(&arena, folder, name), &config);
	return config;
}

TEST(any_text_is_read_as_git_reads_it)
{
	static const char *const starts[] = { "",	 "[s]\nk=", "[s]k = v", "\xef\xbb\xbf[s]",
					      "[s]\r\n", "\xef\xbb" };
	static const char *const pieces[] = {
		"\n",
		"\n",
		"\r\n",
		"\r",
		" ",
		" ",
		"\t",
		"\"",
		"\"q #\"",
		"\\\n",
		"\\\r\n",
		"\\n",
		"\\\\",
		"\\\"",
		"\\",
		"#",
		";",
		"=",
		"Key",
		"k-2",
		"\nName = x",
		"[A.b]",
		"[a \"B.\\c\"]",
		"[a.B \"\"]",
		"[",
		"]",
		".",
		"\v",
		"\xc3\xa9",
	};
	uint64_t seed = 1;

	for (int round = 0; round < 1500; round++) {
		const char *text = PICK(&seed, starts);
		struct git_config config = { 0 };

		for (size_t count = roll(&seed, 9); count > 0; count--)
			text = arena_printf(&arena, "%s%s", text, PICK(&seed, pieces));
		put_text("config", text);

		char *expected = try_shell("exec git config -f config --list");
		bool parsed = git_config_parse(&arena, text, strlen(text), "config", &config);

		if (parsed != (expected != NULL) || parsed == (config.fault != NULL) ||
		    (expected &&
		     !text_equal(with_plain_spaces(listed(&config)), with_plain_spaces(expected))))
			fail_msg("read differently: %s\n", text_shown(&arena, text));
	}
}

TEST(a_fault_has_its_line)
{
	static const char with_nul[] = "[a]\n\n[core \"\0\"]\n";
	struct git_config config = { 0 };

	put_text("config", "[a]\nb = 1\nc = \"open\nd = 2\n");
	assert_true(text_ends_with(read_config("config", GIT_INCLUDES_ALL).fault,
				   "/config:3: a malformed setting"));
	assert_false(git_config_parse(&arena, with_nul, sizeof(with_nul) - 1, "x", &config));
	assert_string_equal(config.fault, "x:3: a NUL byte");
}

TEST(includes_are_followed_in_place_and_by_their_conditions)
{
	static const char *const conditions[] = {
		"gitdir:~/work/", "gitdir:work/",   "gitdir:./work/.git",  "gitdir/i:WORK/",
		"gitdir:WORK/",	  "gitdir:~/work",  "gitdir:~/work/.git/", "gitdir:w*k/.git",
		"gitdir:/",	  "onbranch:other",
	};

	shell("git init -q work; mkdir sub");
	put_text("sub/one", "[a]b=one\n[include]path=two\npath=missing\n[a]b=after\n");
	put_text("sub/two", "[a]b=two\n");
	for (size_t i = 0; i < COUNT_OF(conditions); i++) {
		put_text("config", arena_printf(&arena, "[includeIf \"%s\"]path=~/sub/one\n[a]c",
						conditions[i]));

		struct git_config config = read_config("config", GIT_INCLUDES_THAT_APPLY);

		assert_null(config.fault);
		assert_string_equal(listed(&config),
				    shell("git -C work config -f ~/config --includes --list"));
		config = read_config("config", GIT_INCLUDES_ALL);
		assert_int_equal(config.files.count, 4);
		assert_string_equal(git_config_find(&config, "a", "b")->value, "after");
	}
}

TEST(what_would_block_or_never_end_is_a_fault)
{
	static const char *const targets[] = { "fifo", "/dev/zero", ".", "huge", "config", "loop" };

	shell("mkfifo fifo; truncate -s 1G huge; ln -s loop loop");
	assert_null(read_config("missing", GIT_INCLUDES_ALL).fault);
	for (size_t i = 0; i < COUNT_OF(targets); i++) {
		const char *line = arena_printf(&arena, "path=%s\n", targets[i]);

		put_text("config",
			 arena_printf(&arena, "[include]\n%s%s%s%s", line, line, line, line));
		assert_non_null(read_config("config", GIT_INCLUDES_ALL).fault);
	}
}

static void expect_commands(const char *text, bool expected)
{
	struct git_config config = { 0 };

	assert_true(git_config_parse(&arena, text, strlen(text), "text", &config));
	ARRAY_EACH(setting, &config.settings)
		if (git_setting_names_command(setting) != expected)
			fail_msg("misjudged: %s.%s = %s\n", setting->section, setting->name,
				 setting->value ? setting->value : "");
}

TEST(what_ordinary_work_writes_is_harmless)
{
	expect_commands(
		shell("git init -q a; git -C a commit -q --allow-empty -m a; git clone -q a b;"
		      "git clone -q --mirror a m; git init -q --shared --object-format=sha256 s;"
		      "cd b; git -c protocol.file.allow=always submodule -q add ../a hooks;"
		      "git worktree add -q ../c; git sparse-checkout set x; git config foo.bar x;"
		      "git config user.name '!a'; git remote add hook git@example.com:a/b;"
		      "cat ../[as]/.git/config ../m/config .git/config* .git/modules/*/config"),
		false);
	expect_commands(
		"[alias]co=checkout\nlg=log --oneline\n[pager]log=false\n[branch "
		"\"b\"]description=!\n"
		"[remote \"o\"]url=https://[::1]/a\n[url \"git@example.com:\"]insteadOf=x:\n"
		"[submodule "
		"\"s\"]update=rebase\n[protocol]allow=never\n[lfs]repositoryformatversion=0\n",
		false);
}

TEST(settings_that_run_something_are_known)
{
	expect_commands(
		"[core]fsmonitor=x\nhooksPath=x\nsshCommand=x\npager=x\ngitProxy=x\nnewInGit4=x\n"
		"[alias]a=!x\nb=-c core.pager=x log\nc=rebase -x y\nd=\"\\\"-c\\\" a\"\ne=diff "
		"--output f\n"
		"description=!x\n[filter "
		"\"f\"]clean=x\nprocess=x\n[diff]external=x\n[diff.d]textconv=x\n"
		"[merge \"m\"]driver=x\n[mergetool \"t\"]path=x\n[credential "
		"\"https://a\"]helper=x\n"
		"[pager]log=x\n[hook \"h\"]event=x\n[gpg \"ssh\"]program=x\n[pull]twohead=x\n"
		"[remote \"o\"]uploadpack=x\nvcs=x\nurl=ext::x\npushurl=odd://x\n[branch "
		"\"b\"]remote=ext::x\n"
		"[url \"ext::x\"]insteadOf=a\n[url \"ex\"]insteadOf=a\n[url \"ext:\"]insteadOf=a\n"
		"[protocol \"ext\"]allow=user\n[submodule \"s\"]update=!x\n[include]path=x\n"
		"[includeIf \"onbranch:a\"]path=x\n[sequence]editor=x\n[trailer \"t\"]cmd=x\n"
		"[lfs \"customtransfer.a\"]path=x\n[init]templateDir=x\n[interactive]diffFilter=x\n"
		"[sendemail]smtpServer=/x\n[unknown]preCommand=x\nother=!x\n[hooks]after=x\n",
		true);
}

static void collect(const struct git_index_entry *entry, void *context)
{
	strings_add(&arena, context,
		    arena_printf(&arena, "%d %02x %s\n", entry->may_be_submodule, entry->hash[19],
				 entry->path));
}

static void count_entry(const struct git_index_entry *entry, void *context)
{
	*(size_t *)context += *entry->path != '\0';
}

static void fill_repository(const char *format)
{
	shell(arena_printf(&arena,
			   "rm -rf .git; git init -q --object-format=%s; echo hello >a; touch -d "
			   "@1000000 a; git add a;"
			   "h=$(git hash-object a); { seq -f \"100644 $h\tdir/file-%%g\" 6000;"
			   "echo \"160000 $h\tsub\"; printf \"100644 $h\tlong/%%05000d\\n\" 1; } | "
			   "git update-index --index-info",
			   format));
}

static void expect_entries_of_git(size_t hash_bytes)
{
	struct strings seen = { 0 };

	assert_int_equal(git_index_read(".git", hash_bytes, collect, &seen), 0);
	assert_true(text_equal(strings_join(&arena, &seen, ""),
			       shell("git ls-files -s --sparse | awk '{ print ($1 == 160000), "
				     "substr($2, 39, 2), $4 }'")));
}

TEST(every_kind_of_index_is_read)
{
	static const char *const changes[] = {
		"git update-index --index-version 2",
		"touch new; git add -N new",
		"git -c index.threads=4 update-index --force-write-index",
		"git update-index --index-version 4",
		"git -c index.threads=4 update-index --force-write-index",
		"git rm -q --cached 'long/*'; git commit -qm a",
		"git sparse-checkout set --sparse-index x",
	};

	for (size_t hash_bytes = 20; hash_bytes <= 32; hash_bytes += 12) {
		fill_repository(hash_bytes == 20 ? "sha1" : "sha256");
		for (size_t i = 0; i < COUNT_OF(changes); i++) {
			shell(changes[i]);
			expect_entries_of_git(hash_bytes);
		}
	}
}

static void check_file_a(const struct git_index_entry *entry, void *context)
{
	if (text_equal(entry->path, "a"))
		*(bool *)context = entry->size == 6 && entry->mtime_seconds == 1000000 &&
				   entry->may_be_submodule;
}

TEST(any_entry_of_a_shared_index_may_be_a_submodule)
{
	size_t count = 0;
	bool found = false;

	fill_repository("sha1");
	shell("git update-index --split-index; touch new; git add new;"
	      "git update-index --cacheinfo 160000,$(git hash-object a),a");
	assert_int_equal(git_index_read(".git", 20, check_file_a, &found), 0);
	assert_true(found);
	assert_int_equal(git_index_read(".git", 20, count_entry, &count), 0);
	assert_int_equal(count, 6004);
	shell("rm .git/sharedindex.*");
	assert_int_equal(git_index_read(".git", 20, count_entry, &count), -1);
}

TEST(false_offsets_for_gits_threads_are_damage)
{
	struct bytes index = { 0 };
	size_t count = 0;

	shell("git init -q; touch a b c d; git -c index.threads=2 add a b c d");
	assert_int_equal(git_read_file(&arena, ".git/index", &index), 0);

	char *blocks = must_have(memmem(index.data, index.length, "IEOT", 4));
	char *end = must_have(memmem(index.data, index.length, "EOIE", 4));
	char *places[] = { blocks + 15, blocks + 19, blocks + 23, blocks + 27, end + 11 };

	assert_int_equal(git_index_read(".git", 20, count_entry, &count), 0);
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		++*places[i];
		put("index", index.data, index.length);
		assert_int_equal(git_index_read(".", 20, count_entry, &count), -1);
		--*places[i];
	}
}

TEST(a_damaged_index_is_survived)
{
	struct bytes index = { 0 };
	uint64_t seed = 1;
	size_t count = 0;

	assert_int_equal(git_index_read(".", 20, count_entry, &count), 0);
	shell("mkfifo index");
	assert_int_equal(git_index_read(".", 20, count_entry, &count), -1);
	shell("rm index; git init -q; touch a ab abc; git add a ab abc");
	for (int version = 2; version <= 4; version += 2) {
		shell(arena_printf(&arena,
				   "git -c index.threads=2 update-index --force-write-index "
				   "--index-version %d",
				   version));
		assert_int_equal(git_read_file(&arena, ".git/index", &index), 0);
		for (size_t length = 0; length < 200; length++) {
			put("index", index.data, length);
			assert_int_equal(git_index_read(".", 20, count_entry, &count), -1);
		}
		for (int round = 0; round < 2000; round++) {
			char *copy = arena_copy(&arena, index.data, index.length);

			for (size_t flips = 1 + roll(&seed, 4); flips > 0; flips--)
				copy[roll(&seed, index.length)] = (char)roll(&seed, 256);
			put("index", copy, index.length);
			(void)git_index_read(".", 20, count_entry, &count);
		}
	}
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(any_text_is_read_as_git_reads_it),
		IN_FOLDER(a_fault_has_its_line),
		IN_FOLDER(includes_are_followed_in_place_and_by_their_conditions),
		IN_FOLDER(what_would_block_or_never_end_is_a_fault),
		IN_FOLDER(what_ordinary_work_writes_is_harmless),
		IN_FOLDER(settings_that_run_something_are_known),
		IN_FOLDER(every_kind_of_index_is_read),
		IN_FOLDER(any_entry_of_a_shared_index_may_be_a_submodule),
		IN_FOLDER(false_offsets_for_gits_threads_are_damage),
		IN_FOLDER(a_damaged_index_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
