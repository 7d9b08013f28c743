/* `agentbox log` */
#include <poll.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/describe.h"
#include "store/runs.h"

enum { FOLLOW_INTERVAL_MS = 100 };

static const char *text_or(const struct json_object *line, const char *key, const char *fallback)
{
	const char *text = json_get_text(line, key);

	return text ? text : fallback;
}

static const char *describe_decision(struct arena *arena, const struct json_object *line)
{
	const char *rule = json_get_text(line, "rule");
	const char *detail = text_or(line, "reason", text_or(line, "address", NULL));
	char endpoint[ENDPOINT_SIZE];

	host_endpoint(text_or(line, "host", ""),
		      (uint16_t)json_object_get_int(json_get(line, "port")), endpoint);
	return arena_printf(arena, "%-5s %s%s%s", text_or(line, "verdict", ""), endpoint,
			    detail ? arena_printf(arena, " (%s)", detail) : "",
			    rule ? arena_printf(arena, ", rule \"%s\" at %s", rule,
						text_or(line, "rule_from", "?")) :
				   "");
}

static const char *describe(struct arena *arena, const struct json_object *line, const char *event)
{
	if (text_equal(event, "start"))
		return describe_command(arena, line);
	if (text_equal(event, "exit"))
		return describe_ending(arena, line);
	return json_get(line, "verdict") ? describe_decision(arena, line) :
					   text_or(line, "limit", "");
}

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
			  describe(&arena, line, event));
}

/* Leaves a line that is still being written for the next call. */
static int print_new_lines(const struct arguments *arguments, FILE *log)
{
	AUTO_FREE char *text = NULL;
	size_t capacity = 0;

	clearerr(log);
	for (ssize_t length; (length = getline(&text, &capacity, log)) > 0;) {
		if (text[length - 1] != '\n')
			return fseeko(log, -length, SEEK_CUR);
		print_line(arguments, text);
	}
	return ferror(log) ? -1 : 0;
}

static int print_log(const struct arguments *arguments, FILE *log)
{
	for (;;) {
		bool more_may_come = arguments->follow && run_is_live(fileno(log));

		if (print_new_lines(arguments, log) < 0)
			return -1;
		if (!more_may_come || fflush(stdout) != 0)
			return 0;
		(void)poll(NULL, 0, FOLLOW_INTERVAL_MS);
	}
}

int command_log(struct invocation *call)
{
	const char *id = call->arguments.operands.items[0];
	AUTO_STORE struct store store = { .fd = -1 };
	AUTO_CLOSE int log_fd = -1;

	if (store_open(call->arena, call->caller.state_dir, STORE_READ, &store, call->err) < 0)
		return -1;

	int found = run_open_log(call->arena, &store, call->caller.project, id, &log_fd, call->err);

	if (found > 0 && id)
		return fail(call->err,
			    "there is no run \"%s\"; `agentbox runs` lists this project's", id);
	if (found > 0)
		return fail(call->err,
			    "this project has no runs yet; start one with `agentbox run`");
	if (found < 0)
		return -1;

	FILE *log = must_have(fdopen(take_fd(&log_fd), "r"));
	int result = print_log(&call->arguments, log) < 0 ? fail_errno(call->err, "read the log") :
							    0;

	(void)fclose(log);
	return result;
}
