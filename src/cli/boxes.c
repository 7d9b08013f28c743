/* `agentbox ps` and `agentbox stop` */
#include "base/io.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "monitor/control.h"
#include "store/describe.h"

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

	if (cli_open_store(call, &store) < 0 ||
	    boxes_list(call->arena, &store, &boxes, call->err) < 0)
		return -1;
	ARRAY_EACH(box, &boxes)
		add_box(call, box, list);
	if (call->arguments.json)
		cli_print_json(list);
	else if (boxes.count == 0)
		say("no box is running");
	return 0;
}

static int find_only_box(struct invocation *call, const struct store *store, struct live_box *out)
{
	struct strings names = { 0 };
	struct live_boxes boxes;

	if (boxes_list(call->arena, store, &boxes, call->err) < 0)
		return -1;
	out->id = NULL;
	ARRAY_EACH(box, &boxes) {
		AUTO_CLOSE int run_fd = io_open_exact(
			store->fd,
			arena_printf(call->arena, "runs/%s/%s",
				     store_project_key(call->arena, call->caller.project), box->id),
			O_PATH);

		if (die_on_resource_error(run_fd) < 0)
			continue;
		*out = *box;
		strings_add(call->arena, &names, box->name ? box->name : box->id);
	}
	if (!names.count)
		return fail(
			call->err,
			"this project has no running box; name a box, as `agentbox ps` lists them");
	return names.count == 1 ?
		       0 :
		       fail(call->err, "this project has %zu running boxes; name one: %s",
			    names.count, strings_join(call->arena, &names, ", "));
}

int cli_find_box(struct invocation *call, struct store *store, struct live_box *box)
{
	if (cli_open_store(call, store) < 0)
		return -1;
	if (call->arguments.operands.count == 0)
		return find_only_box(call, store, box);
	return boxes_find(call->arena, store, call->arguments.operands.items[0], box, call->err);
}

/* Returns once the run's record is complete. */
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
		(void)TEMP_FAILURE_RETRY(io_poll(link.peer_fd, POLLIN, -1));
	return 0;
}
