/* A run's first and last events, in words. */
#include "cli/describe.h"

#include <inttypes.h>

#include "base/text.h"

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
