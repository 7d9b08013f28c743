/*
 * Runs a program with the caller's rights. Nothing that a box could have written may steer it, so
 * it starts in "/", and its PATH leaves out the project and the writable grants.
 */
#include "supervisor/outside.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "plan/view.h"

static struct strings trusted_folders(struct arena *arena, const struct plan *plan)
{
	const char *search_path = getenv("PATH");
	struct strings all = text_split(arena, search_path ? search_path : "/usr/bin:/bin", ":");
	struct strings trusted = { 0 };

	ARRAY_EACH(folder, &all)
		if (**folder == '/' && !plan_box_could_choose(arena, plan, *folder))
			strings_add(arena, &trusted, *folder);
	return trusted;
}

static const char *find_program(struct arena *arena, const struct plan *plan,
				const struct strings *folders, const char *name)
{
	if (strchr(name, '/'))
		return path_join(arena, plan->caller->project, name);
	ARRAY_EACH(folder, folders) {
		const char *path = path_join(arena, *folder, name);

		if (S_ISREG(resolve_path(arena, path).mode) && access(path, X_OK) == 0)
			return path;
	}
	return "";
}

int outside_prepare(struct arena *arena, const struct plan *plan, const struct strings *words,
		    struct outside_command *out, struct error *err)
{
	struct strings folders = trusted_folders(arena, plan);
	struct outside_command command = { .search_path = strings_join(arena, &folders, ":") };

	ARRAY_EACH(written, words) {
		const char *word = text_after(*written, "~/") ?
					   path_join(arena, plan->caller->home, *written + 2) :
					   *written;

		if (written == words->items)
			word = find_program(arena, plan, &folders, word);
		if (*word == '/' && plan_box_could_choose(arena, plan, word))
			return fail(err,
				    "a box could have written %s, and it would be used with your "
				    "rights; move it out of the project and the writable grants",
				    word);
		strings_add(arena, &command.words, word);
	}
	strings_add(arena, &command.words, NULL);
	if (access(command.words.items[0], X_OK) < 0)
		command.words.items[0] = "";
	*out = command;
	return 0;
}

void outside_become(const struct outside_command *command, const int stdio_fds[3])
{
	int null_fd = open("/dev/null", O_RDWR);

	for (int fd = 0; fd < 3; fd++)
		if (dup2(stdio_fds[fd] < 0 ? null_fd : stdio_fds[fd], fd) < 0)
			_exit(EXIT_AGENTBOX);
	if (close_range(3, ~0U, 0) == 0 && chdir("/") == 0 && process_reset_signals() == 0 &&
	    setenv("PATH", *command->search_path ? command->search_path : "/usr/bin", 1) == 0 &&
	    setenv("PWD", "/", 1) == 0)
		execv(command->words.items[0], (char *const *)command->words.items);
	_exit(EXIT_AGENTBOX);
}
