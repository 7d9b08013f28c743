/* `agentbox ps`, `stop`, `grant` and `revoke`: the commands for a running box that end at once. */
#include <stdio.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "policy/expand.h"
#include "store/describe.h"
#include "supervisor/control.h"

static void add_box(struct invocation *call, const struct live_box *box, struct json_object *list)
{
	AUTO_JSON struct json_object *start = json_tokener_parse(box->start);
	struct json_object *entry = json_append(list, json_new_object());
	const char *project = json_get_text(start, "project");

	json_set_text(entry, "run", box->id);
	json_set_text(entry, "name", box->name);
	json_set_text(entry, "started", json_get_text(start, "time"));
	json_set_text(entry, "project", project);
	json_set(entry, "pid", json_object_get(json_get(start, "pid")));
	json_set(entry, "command", json_object_get(json_get(start, "command")));
	if (!call->arguments.json)
		cli_print("%s  %-16s %s  %s", box->id, box->name ? box->name : "-",
			  project ? project : "", describe_command(call->arena, start));
}

int command_ps(struct invocation *call)
{
	AUTO_STORE struct store store = { .fd = -1 };
	AUTO_JSON struct json_object *list = json_new_array();
	struct live_boxes boxes;

	if (store_open(call->arena, call->caller.state_dir, STORE_READ, &store, call->err) < 0 ||
	    boxes_list(call->arena, &store, &boxes, call->err) < 0)
		return -1;
	ARRAY_EACH(box, &boxes)
		add_box(call, box, list);
	if (call->arguments.json)
		printf("%s", json_render(call->arena, list, JSON_INDENTED));
	else if (boxes.count == 0)
		say("no box is running");
	return 0;
}

int cli_find_box(struct invocation *call, struct store *store, struct live_box *box)
{
	if (call->arguments.operands.count == 0)
		return fail(call->err, "name a box; `agentbox ps` lists them");
	if (store_open(call->arena, call->caller.state_dir, STORE_READ, store, call->err) < 0)
		return -1;
	return boxes_find(call->arena, store, call->arguments.operands.items[0], box, call->err);
}

/* It returns once the run's record is complete. */
int command_stop(struct invocation *call)
{
	AUTO_STORE struct store store = { .fd = -1 };
	AUTO_LINK struct control_link link = { -1, -1 };
	struct live_box box;

	if (cli_find_box(call, &store, &box) < 0)
		return -1;
	if (control_ask(&store, box.id, CONTROL_STOP, &(struct control_request){ 0 }, &link,
			call->err) < 0 &&
	    !text_equal(call->err->text, CONTROL_ENDING))
		return -1;
	if (link.peer_fd >= 0)
		(void)TEMP_FAILURE_RETRY(poll(&(struct pollfd){ link.peer_fd, POLLIN, 0 }, 1, -1));
	return 0;
}

static int fill_request(struct invocation *call, const struct policy_flag *flag,
			struct control_request *request)
{
	const struct policy_context context = cli_policy_context(&call->caller);
	const char *text = flag->text;

	request->kind = text_equal(flag->option, "--allow") ? GRANT_HOST :
			text_equal(flag->option, "--write") ? GRANT_WRITE :
							      GRANT_READ;
	if (request->kind != GRANT_HOST &&
	    expand_path(&(struct value_context){ call->arena, &context, call->err }, flag->text,
			context.project, &text) < 0)
		return -1;
	return text_copy(request->text, sizeof(request->text), text) ?
		       0 :
		       fail(call->err, "%s: \"%s\" is too long", flag->option, text);
}

static int change_box(struct invocation *call, enum control_verb verb)
{
	const struct arguments *arguments = &call->arguments;
	AUTO_STORE struct store store = { .fd = -1 };
	struct control_request request = { 0 };
	struct live_box box;

	if (arguments->policy.flags.count == 0)
		return fail(call->err, "say what, with --read PATH, --write PATH or --allow HOST");
	if (arguments->duration && !clock_parse_duration(arguments->duration, &request.duration_ms))
		return fail(call->err, "--for: \"%s\" is not a duration, like 90s, 10m or 1h30m",
			    arguments->duration);
	if (cli_find_box(call, &store, &box) < 0)
		return -1;
	ARRAY_EACH(flag, &arguments->policy.flags) {
		AUTO_LINK struct control_link link = { -1, -1 };

		if (fill_request(call, flag, &request) < 0 ||
		    control_ask(&store, box.id, verb, &request, &link, call->err) < 0)
			return -1;
		if (call->err->text[0])
			say("%s", call->err->text);
	}
	return 0;
}

int command_grant(struct invocation *call)
{
	return change_box(call, CONTROL_GRANT);
}

int command_revoke(struct invocation *call)
{
	return change_box(call, CONTROL_REVOKE);
}
