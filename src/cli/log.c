/* `agentbox log` */
#include <poll.h>
#include <stdio.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/commands.h"
#include "store/describe.h"
#include "store/runs.h"

enum { FOLLOW_INTERVAL_MS = 100 };

static void print_line(const struct arguments *arguments, const char *text)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_JSON struct json_object *line = json_tokener_parse(text);
	const char *event = json_get_text(line, "event");

	if (!event)
		say("passing over a damaged line of the log");
	else if (arguments->denied && !text_equal(text_or(line, "verdict", ""), "deny"))
		return;
	else if (arguments->json)
		printf("%s", json_render(&arena, line, JSON_ONE_LINE));
	else
		cli_print("%s %-7s %s", text_or(line, "time", "?"), event,
			  describe_event(&arena, line, event));
}

/* Leaves a line that is still being written for the next call. */
static int print_new_lines(const struct arguments *arguments, FILE *log, bool more_may_come)
{
	AUTO_FREE char *text = NULL;
	size_t capacity = 0;

	clearerr(log);
	for (ssize_t length; (length = getline(&text, &capacity, log)) > 0;) {
		bool is_whole = text[length - 1] == '\n';

		if (!is_whole && (more_may_come || !arguments->output))
			return fseeko(log, -length, SEEK_CUR);
		if (arguments->output && !isatty(STDOUT_FILENO))
			fwrite(text, 1, (size_t)length, stdout);
		else if (arguments->serial || arguments->output)
			cli_print("%.*s", (int)length - is_whole, text);
		else
			print_line(arguments, text);
	}
	return ferror(log) ? -1 : 0;
}

static int print_log(const struct arguments *arguments, FILE *log, int audit_fd)
{
	for (;;) {
		bool more_may_come = arguments->follow && run_is_live(audit_fd);

		if (print_new_lines(arguments, log, more_may_come) < 0)
			return -1;
		if (!more_may_come || fflush(stdout) != 0)
			return 0;
		(void)poll(NULL, 0, FOLLOW_INTERVAL_MS);
	}
}

static int show_run(const struct arguments *arguments, int run_fd, struct error *err)
{
	AUTO_CLOSE int audit_fd = io_open_exact(run_fd, RUN_AUDIT_LOG, O_RDONLY);
	const char *other = arguments->serial ? RUN_SERIAL_LOG : RUN_OUTPUT;
	int fd = io_open_exact(
		run_fd, arguments->serial || arguments->output ? other : RUN_AUDIT_LOG, O_RDONLY);

	if (fd < 0 && errno == ENOENT && arguments->output)
		return fail(err, "only the output of a run with --detach is kept");

	if (fd < 0 && errno == ENOENT && arguments->serial)
		return fail(err, "that run had no serial port; `agentbox runs` lists the others");
	if (fd < 0)
		return fail_errno(err, "open the log");

	FILE *log = must_have(fdopen(fd, "r"));
	int result = print_log(arguments, log, audit_fd) < 0 ? fail_errno(err, "read the log") : 0;

	(void)fclose(log);
	return result;
}

int command_log(struct invocation *call)
{
	const char *id = call->arguments.operands.items[0];
	AUTO_STORE struct store store = { .fd = -1 };
	AUTO_CLOSE int run_fd = -1;
	struct live_box box;

	if (call->arguments.serial && call->arguments.output)
		return fail(call->err, "--serial and --output are two logs; ask for one at a time");
	if ((call->arguments.serial || call->arguments.output) &&
	    (call->arguments.json || call->arguments.denied))
		return fail(call->err, "%s prints text; leave out --json and --denied",
			    call->arguments.serial ? "--serial" : "--output");
	if (cli_open_store(call, &store) < 0)
		return -1;

	if (id)
		id = boxes_find(call->arena, &store, id, &box, call->err) == 0 ?
			     box.id :
			     cli_run_named(call, &store, id);

	int found = run_open(call->arena, &store, call->caller.project, id, &run_fd, call->err);

	if (found > 0 && id)
		return fail(call->err,
			    "there is no run \"%s\"; `agentbox runs` lists this project's", id);
	if (found > 0)
		return fail(call->err,
			    "this project has no runs yet; start one with `agentbox run`");
	return found < 0 ? -1 : show_run(&call->arguments, run_fd, call->err);
}
