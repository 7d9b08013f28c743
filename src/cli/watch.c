/* `agentbox watch`, and the same panel over a running program. */
#include <stdio.h>
#include <termios.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/commands.h"
#include "files/git/starter.h"
#include "panel/panel.h"

/* To the alternate screen; and back, with the modes that a shell expects. */
#define ENTER_SCREEN "\033[?1049h"
#define LEAVE_SCREEN "\033[?2004l\033[?7h\033[?25h\033[?1049l"

static int run_command(void *context, const char *project, char **words)
{
	const struct invocation *outer = context;
	struct invocation call = { .arena = outer->arena,
				   .caller = outer->caller,
				   .is_for_eyes = true,
				   .err = outer->err };
	const struct command *command = outer->commands;
	int status = -1;

	call.caller.project = call.caller.project_spelling = project;
	while (!text_equal(command->name, *words))
		command++;
	if (options_parse(call.arena, words + 1, command->groups, SIZE_MAX, &call.arguments,
			  call.err) == 0)
		status = command->run(&call);
	(void)fflush(stdout);
	if (status < 0)
		say("%s", call.err->text);
	git_starter_end();
	return status < 0 ? EXIT_AGENTBOX : status;
}

static struct panel_request request_for(struct invocation *call, const struct store *store,
					const char *run_id)
{
	return (struct panel_request){ .caller = &call->caller,
				       .store = store,
				       .run_id = run_id,
				       .terminal = { .fd = STDOUT_FILENO, .keys_fd = STDIN_FILENO },
				       .run_command = run_command,
				       .context = call };
}

static int cover_program(const struct panel_entry *entry, const struct panel_terminal *terminal,
			 struct error *err)
{
	struct invocation *call = entry->context;
	AUTO_STORE struct store store = { .fd = -1 };
	struct panel_request request = request_for(call, &store, entry->run_id);

	request.terminal = *terminal;
	request.covers_program = true;
	if (store_open(call->arena, call->caller.state_dir, STORE_READ, &store, err) < 0)
		return -1;
	return panel_run(&request, err) < 0 ? -1 : 0;
}

struct panel_entry cli_panel_entry(struct invocation *call, const char *run_id)
{
	return (struct panel_entry){ cover_program, call, run_id };
}

static void switch_screen(const char *sequence)
{
	/* If the terminal has gone, the panel finds that out by itself. */
	if (!panel_is_plain())
		(void)io_write_all(STDOUT_FILENO, sequence, strlen(sequence));
}

int command_watch(struct invocation *call)
{
	AUTO_STORE struct store store = { .fd = -1 };
	struct termios saved;
	struct live_box box;

	if (cli_find_box(call, &store, &box) < 0)
		return -1;

	const struct panel_request request = request_for(call, &store, box.id);

	if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &saved) < 0)
		return panel_print(&request, call->err);

	struct termios raw = saved;

	cfmakeraw(&raw);
	raw.c_cflag = saved.c_cflag;
	if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &raw) < 0)
		return fail_errno(call->err, "set the terminal's modes");
	switch_screen(ENTER_SCREEN);

	int result = panel_run(&request, call->err);

	switch_screen(LEAVE_SCREEN);
	/* Keys that were meant for the panel must not reach the shell. */
	(void)tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
	if (result > 0)
		say("the box has ended");
	return result < 0 ? -1 : 0;
}
