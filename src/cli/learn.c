/* `--learn FILE`: turns the hosts that a run has used into a policy file. */
#include "cli/learn.h"

#include <fcntl.h>

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/document.h"

#define DESCRIPTION "The hosts that one run used, written by --learn. Read it before you use it."

int learn_begin(struct invocation *call, struct learning *learning)
{
	const char *path = call->arguments.learn_file;
	struct report_file file = { .option = LEARN_OPTION, .path = path };
	struct bytes text;

	if (report_file_open(call->arena, call->caller.project, &file, call->err) < 0)
		return -1;
	learning->file = file;
	if (file.name && faccessat(file.fd, file.name, F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (io_read_file(call->arena, file.fd, file.name, POLICY_MAX_BYTES, &text) < 0 ||
	     (text.length && !strstr(text.data, DESCRIPTION))))
		return fail(call->err,
			    LEARN_OPTION ": %s exists, and would be lost; name a new file", path);
	cli_add_flag(call, LEARN_OPTION, "network.allow", "*");
	return 0;
}

/* The run's own policies, which the file extends so that it can stand in for them. */
static struct json_object *extended(const struct invocation *call)
{
	const struct policy *policy = &call->policy;
	const char *implied = policy->implied_preset;
	const struct strings *named = implied && text_ends_with(implied, ".json") ?
					      &(struct strings){ &implied, 1, 1 } :
					      &call->arguments.policy.policies;
	const char *own = path_join(call->arena, call->caller.project, call->arguments.learn_file);
	struct json_object *list = json_new_array();

	ARRAY_EACH(name, named) {
		bool is_file = strchr(*name, '/') || text_ends_with(*name, ".json");
		const char *path = path_join(call->arena, call->caller.project, *name);

		if (!strchr(*name, '{') && !text_equal(path, own))
			json_append(list, json_new_text(is_file && **name != '~' ? path : *name));
	}
	ARRAY_EACH(preset, &policy->presets)
		if (!json_object_array_length(list) && !text_equal(*preset, "base"))
			json_append(list, json_new_text(*preset));
	return list;
}

int learn_finish(struct invocation *call, struct learning *learning)
{
	AUTO_JSON struct json_object *policy = json_new_object();
	struct strings hosts = { 0 };

	json_set_text(policy, "description", DESCRIPTION);
	json_set(policy, "extends", extended(call));

	struct json_object *allow = json_set(json_member_object(policy, "network"), "allow",
					     json_new_array());

	TABLE_EACH(slot, &learning->used_hosts)
		strings_add(call->arena, &hosts, slot->name);
	strings_sort(&hosts);
	ARRAY_EACH(host, &hosts) {
		const struct rule *rule = table_get(&learning->used_hosts, *host);
		struct json_object *entry = json_append(
			allow, rule->private ? json_new_object() : json_new_text(*host));

		if (rule->private) {
			json_set_text(entry, "host", *host);
			json_set_bool(entry, "private", true);
		}
	}
	if (report_file_write(&learning->file, json_render(call->arena, policy, JSON_INDENTED),
			      call->err) < 0)
		return -1;
	if (!call->arguments.quiet)
		say("wrote the %zu host%s that the run used to %s", hosts.count,
		    text_plural(hosts.count), learning->file.path);
	return 0;
}
