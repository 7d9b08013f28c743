/* `agentbox logins` */
#include "store/logins.h"

#include <sys/file.h>

#include "base/text.h"
#include "cli/commands.h"

static int open_folder(struct invocation *call, const struct store *store, const char *name)
{
	int fd = io_open_exact(store->fd, arena_printf(call->arena, "logins/%s", name),
			       O_RDONLY | O_DIRECTORY);

	return fd < 0 ? fail_errno(call->err, "open %s/logins/%s", store->path, name) : fd;
}

/* Lists what may be shown, so that no token is. */
static struct json_object *summarise(const char *name, const struct json_object *record)
{
	struct json_object *summary = json_new_object();

	json_set_text(summary, "name", name);
	json_set_text(summary, "id", json_get_text(record, "id"));
	json_set_text(summary, "account", json_get_text(record, "label"));
	json_set_text(summary, "use", json_get_text(record, "use"));
	json_set_text(summary, "place", json_get_text(record, "place"));
	json_set_text(summary, "hosts", json_get_text(record, "hosts"));
	json_set_text(summary, "refreshed",
		      json_get_text(json_get(record, "facts"), "refreshed_at"));
	return summary;
}

static void print_record(struct arena *arena, const char *name, const struct json_object *record)
{
	const char *label = json_get_text(record, "label");
	const char *hosts = json_get_text(record, "hosts");
	const char *use = arena_printf(
		arena, "%s %s", kept_is(record, "use", KEPT_PROJECT) ? "only" : "not used; from",
		json_get_text(record, "place"));

	cli_print("%-10s %s  %-28s %s%s", name, json_get_text(record, "id"),
		  label ? label : "(account not known)",
		  kept_is(record, "use", KEPT_SHARED) ? "every project" : use,
		  hosts && !json_object_get_boolean(json_get(record, "shipped")) ?
			  arena_printf(arena, "; for %s", hosts) :
			  "");
}

static int list(struct invocation *call, const struct store *store, const struct strings *names)
{
	AUTO_JSON struct json_object *all = json_new_array();

	ARRAY_EACH(name, names) {
		AUTO_CLOSE int fd = open_folder(call, store, *name);
		AUTO_KEPT struct kept_logins kept = KEPT_NONE;

		if (fd < 0 || kept_open(fd, *name, false, &kept, call->err) < 0)
			return -1;
		for (size_t i = 0; kept_at(&kept, i); i++) {
			json_append(all, summarise(*name, kept_at(&kept, i)));
			if (!call->arguments.json)
				print_record(call->arena, *name, kept_at(&kept, i));
		}
	}
	if (call->arguments.json)
		cli_print_json(all);
	else if (json_object_array_length(all) == 0)
		say("no logins are kept yet; log in inside a box, as you would outside");
	return 0;
}

/* It does not read the file, which may be damaged. Returns 1 if there is none. */
static int remove_all(struct invocation *call, const struct store *store, const char *name)
{
	AUTO_CLOSE int fd = open_folder(call, store, name);

	if (fd < 0)
		return -1;
	if (flock(fd, LOCK_EX) == 0 && (unlinkat(fd, KEPT_DRAFT, 0) == 0 || errno == ENOENT) &&
	    unlinkat(fd, KEPT_FILE, 0) == 0)
		return 0;
	return errno == ENOENT ? 1 : fail_errno(call->err, "remove the login %s", name);
}

/* Gives a record this use; NULL removes it. Returns 1 if this name has no such record. */
static int change(struct invocation *call, const struct store *store, const char *name,
		  const char *id, const char *use)
{
	AUTO_CLOSE int fd = open_folder(call, store, name);
	AUTO_KEPT struct kept_logins kept = KEPT_NONE;
	struct json_object *record;

	if (fd < 0 || kept_open(fd, name, true, &kept, call->err) < 0)
		return -1;
	record = kept_with_id(&kept, id);
	if (!record)
		return 1;
	if (use)
		kept_put(&kept, record, use);
	else
		kept_drop(&kept, record);
	if (kept_save(fd, name, &kept, call->err) < 0)
		return -1;
	if (use)
		print_record(call->arena, name, record);
	return 0;
}

static int change_any(struct invocation *call, const struct store *store,
		      const struct strings *names, const char *wanted, const char *use)
{
	int result = 1;

	ARRAY_EACH(name, names)
		if (!use && text_equal(*name, wanted))
			result = remove_all(call, store, wanted);
	ARRAY_EACH(name, names)
		if (result > 0)
			result = change(call, store, *name, wanted, use);
	return result > 0 ? fail(call->err,
				 "no kept login has the %s \"%s\"; `agentbox logins` lists them",
				 use ? "id" : "name or id", wanted) :
			    result;
}

int command_logins(struct invocation *call)
{
	const struct arguments *given = &call->arguments;
	AUTO_STORE struct store store = { .fd = -1 };
	struct strings names = { 0 };

	if (!!given->login_to_remove + !!given->login_to_share + !!given->login_to_keep > 1)
		return fail(call->err, "give only one of --remove, --share and --keep");
	if (cli_open_store(call, &store) < 0 ||
	    store_list(call->arena, &store, "logins", &names, call->err) < 0)
		return -1;
	if (given->login_to_remove)
		return change_any(call, &store, &names, given->login_to_remove, NULL);
	if (given->login_to_share)
		return change_any(call, &store, &names, given->login_to_share, KEPT_SHARED);
	if (given->login_to_keep)
		return change_any(call, &store, &names, given->login_to_keep, KEPT_PROJECT);
	return list(call, &store, &names);
}
