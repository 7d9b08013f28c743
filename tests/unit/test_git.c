/* git's config, with git itself as the judge of what it holds. */
#include "git_shell.h"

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
	const struct git_reader reader = { .home = folder,
					   .git_dir = path_join(&arena, folder, "work/.git"),
					   .includes = includes };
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

static void expect_named(const char *key, const char *value, const char *expected)
{
	struct strings parts = text_split(&arena, key, ".");
	const struct git_setting setting = { .section = parts.items[0],
					     .name = parts.items[1],
					     .value = value };
	struct strings paths = git_config_named_paths(&arena, &setting,
						      path_join(&arena, folder, "home"), folder);

	ARRAY_EACH(path, &paths)
		*path = path_below(path_join(&arena, "/", *path), folder);
	if (!text_equal(strings_join(&arena, &paths, " "), expected))
		fail_msg("%s = %s names: %s\n", key, value, strings_join(&arena, &paths, " "));
}

TEST(every_script_of_a_command_is_named)
{
	static const char *const cases[][2] = {
		{ "!sh -e tools/check.sh README.md src", "tools/check.sh" },
		{ "!bash -eu -o pipefail later", "later" },
		{ "!tools/later --all", "tools/later" },
		{ "!A=b env -i timeout 5s nice tools/later", "tools/later" },
		{ "!python3.11 -B -W ignore later.py src/main.c", "later.py" },
		{ "!python3 -m tools.x", "tools/x.py tools/x/__main__.py" },
		{ "!node -r ./a.js --import=./b.js c.js d.js", "a.js b.js c.js" },
		{ "!sh -ec 'make; sh \"my tools/a\"' name", "my tools/a" },
		{ "!f() { . tools/lib; git log | awk -f a.awk README.md; }; f", "tools/lib a.awk" },
		{ "!\"$(git rev-parse --show-toplevel)/tools/later\" $@", "tools/later" },
		{ "!$HOME/bin/a && ~/bin/b >src/out 2>&1", "home/bin/a home/bin/b" },
		{ "!cd tools && ./later", "tools/later" },
		{ "!sh <tools/check.sh", "tools/check.sh" },
		{ "!uv run later.py", "later.py" },
		{ "!wrapper --quiet tools/run later.sh README.md", "tools/run later.sh" },
		{ "!wrapper -u me sh later", "later" },
		{ "rebase -x 'sh later' main", "later" },
		{ "bisect run ./later", "later" },
	};

	shell("mkdir tools src 'a b'; touch README.md src/main.c tools/check.sh 'a b/gpg';"
	      "install /dev/null tools/run");
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		expect_named("alias.a", cases[i][0], cases[i][1]);
	expect_named("core.hookspath", "tools", "tools");
	expect_named("core.fsmonitor", "sh -e later", "later");
	expect_named("core.sshcommand", "ssh -i key -F tools/ssh", "tools/ssh");
	expect_named("gpg.program", "a b/gpg", "a b/gpg");
}

TEST(what_a_command_takes_as_data_is_not_named)
{
	static const char *const aliases[] = {
		"!git add . src src/main.c README.md tools/check.sh",
		"log --oneline -- src/main.c origin/main",
		"!grep -r x src . | less",
		"!npm run build && cargo test src",
		"!vim README.md src/main.c",
		"!python3 -c 'print(1)' README.md",
		"!sed -i s/a/b/ README.md",
		"!git clean -x src/ build/",
		"!node . src",
		"!xdg-open https://example.com/a.js",
	};

	shell("mkdir tools src; touch README.md src/main.c tools/check.sh");
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		expect_named("alias.a", aliases[i], "");
	expect_named("user.name", "sh tools/check.sh", "");
	expect_named("core.pager", "sh tools/check.sh", "tools/check.sh");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(any_text_is_read_as_git_reads_it),
		IN_FOLDER(a_fault_has_its_line),
		IN_FOLDER(includes_are_followed_in_place_and_by_their_conditions),
		IN_FOLDER(what_would_block_or_never_end_is_a_fault),
		IN_FOLDER(what_ordinary_work_writes_is_harmless),
		IN_FOLDER(settings_that_run_something_are_known),
		IN_FOLDER(every_script_of_a_command_is_named),
		IN_FOLDER(what_a_command_takes_as_data_is_not_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
