/* A run's events, in words. */
#include "store/describe.h"

#include <inttypes.h>

#include "base/text.h"
#include "policy/host.h"

const char *describe_command(struct arena *arena, const struct json_object *start)
{
	struct json_object *command = json_get(start, "command");
	struct strings words = { 0 };

	if (!json_object_is_type(command, json_type_array))
		return "";
	for (size_t i = 0; i < json_object_array_length(command); i++) {
		const char *word = json_object_get_string(json_object_array_get_idx(command, i));

		strings_add(arena, &words, word ? word : "");
	}
	return text_shell_words(arena, words.items, words.count);
}

const char *describe_ending(struct arena *arena, const struct json_object *exit)
{
	const char *reason = json_get_text(exit, "reason");
	int64_t denied = json_object_get_int64(json_get(exit, "denied"));

	int64_t changed = json_object_get_int64(json_get(exit, "changed"));
	int64_t held = json_object_get_int64(json_get(exit, "held"));

	if (!reason)
		return "";
	return arena_printf(arena, "%s %d after %.1fs%s%s%s", reason,
			    json_object_get_int(json_get(exit, "exit_code")),
			    json_object_get_double(json_get(exit, "wall_seconds")),
			    denied ? arena_printf(arena, ", %" PRId64 " refused", denied) : "",
			    changed ? arena_printf(arena, ", %" PRId64 " changed", changed) : "",
			    held ? arena_printf(arena, ", %" PRId64 " held", held) : "");
}

const char *text_or(const struct json_object *line, const char *key, const char *fallback)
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
	const char *method = json_get_text(line, "method");
	const char *ref = json_get_text(line, "ref");
	const char *what = method ? arena_printf(arena, "%s %s%s", ref ? ref : method, endpoint,
						 text_or(line, "path", "")) :
				    endpoint;

	return arena_printf(arena, "%-5s %s%s%s",
			    text_or(line, "verdict", text_or(line, "action", "")), what,
			    detail ? arena_printf(arena, " (%s)", detail) : "",
			    rule ? arena_printf(arena, ", rule \"%s\" at %s", rule,
						text_or(line, "rule_from", "?")) :
				   "");
}

const char *describe_event(struct arena *arena, const struct json_object *line, const char *event)
{
	const char *action = text_or(line, "action", "");
	const char *path = text_or(line, "path", "");
	const char *rule = text_or(line, "rule", "");
	const char *reason = text_or(line, "reason", "");
	const char *colon = json_get(line, "reason") ? ": " : "";

	if (text_equal(event, "start"))
		return describe_command(arena, line);
	if (text_equal(event, "device"))
		return arena_printf(arena, "%s %s of \"%s\"%s%s", action, path, rule, colon,
				    reason);
	if (text_equal(event, "protect"))
		return arena_printf(arena, "%s %s, by %s%s%s", action, path, rule,
				    json_get(line, "kept_at") ? "; kept at " : "",
				    text_or(line, "kept_at", ""));
	if (text_equal(event, "sensitive"))
		return arena_printf(arena, "%s: %s", path, reason);
	if (text_equal(event, "login"))
		return arena_printf(arena, "%s %s: %s", action, rule, reason);
	if (text_equal(event, "exec"))
		return text_or(line, "command", "");
	if (text_equal(event, "grant"))
		return arena_printf(arena, "%s --%s %s%s%s", action, rule,
				    text_or(line, "path", text_or(line, "host", "")), colon,
				    reason);
	if (text_equal(event, "sign"))
		return arena_printf(arena, "%-5s %s", text_or(line, "verdict", ""),
				    text_or(line, "reason", text_or(line, "digest", "")));
	if (text_equal(event, "exit"))
		return describe_ending(arena, line);
	return json_get(line, "verdict") || text_equal(event, "ask") ?
		       describe_decision(arena, line) :
		       text_or(line, "limit", "");
}
