/*
 * `agentbox trust`, and the check that a trusted policy is still what the user saw. The record has
 * the whole text of each file, and is compared with the very bytes that the loader has parsed.
 */
#include "cli/trust.h"

#include <sys/param.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/document.h"
#include "store/saved.h"

/* Beyond this many pairs of lines, a change is shown as the old lines, and then the new. */
enum { MAX_COMPARED = 1 << 22 };

enum { RECORD_MAX_BYTES = 64 << 20 };

static struct strings lines_of(struct arena *arena, const char *text)
{
	struct strings lines = { 0 };

	for (char *rest = arena_text(arena, text ? text : ""); rest && *rest;) {
		const char *line = strsep(&rest, "\n");

		strings_add(arena, &lines,
			    arena_copy(arena, line, strlen(line) - text_ends_with(line, "\r")));
	}
	return lines;
}

/* For each pair of lines, how many the texts have in common from there on. NULL if too many. */
static uint16_t *count_common(struct arena *arena, const struct strings *old,
			      const struct strings *new)
{
	const size_t width = new->count + 1;

	if ((old->count + 1) * width > MAX_COMPARED)
		return NULL;

	uint16_t *common = arena_alloc(arena, (old->count + 1) * width * sizeof(*common));

	for (size_t i = old->count; i-- > 0;)
		for (size_t j = new->count; j-- > 0;) {
			uint16_t *cell = &common[i * width + j];

			*cell = (uint16_t)(text_equal(old->items[i], new->items[j]) ?
						   cell[width + 1] + 1 :
						   MAX(cell[width], cell[1]));
		}
	return common;
}

/* Either text may be NULL. Returns whether they differ, in more than how their lines end. */
static bool show_change(const char *path, const char *old_text, const char *new_text)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct strings old = lines_of(&arena, old_text);
	const struct strings new = lines_of(&arena, new_text);

	if (text_equal(strings_join(&arena, &old, "\n"), strings_join(&arena, &new, "\n")))
		return false;

	const uint16_t *common = count_common(&arena, &old, &new);
	const size_t width = new.count + 1;

	say("%s %s:", path,
	    !old_text ? "is new among the policy's files" :
	    !new_text ? "is gone from the policy's files" :
			"has changed since you trusted it");
	for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
		bool has_both = i < old.count && j < new.count;

		if (has_both && text_equal(old.items[i], new.items[j])) {
			i++;
			j++;
		} else if (has_both ? !common || common[(i + 1) * width + j] >=
							 common[i * width + j + 1] :
				      i < old.count) {
			say_whole(arena_printf(&arena, "%4zu - %s", i + 1, old.items[i]));
			i++;
		} else {
			say_whole(arena_printf(&arena, "%4zu + %s", j + 1, new.items[j]));
			j++;
		}
	}
	return true;
}

static struct json_object *read_record(const char *path)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct bytes text;

	return path && io_read_file(&arena, AT_FDCWD, path, RECORD_MAX_BYTES, &text) == 0 ?
		       json_tokener_parse(text.data) :
		       NULL;
}

/* A file's key in the record, which has only UTF-8. */
static const char *key_of(struct arena *arena, const struct policy_file *file)
{
	return text_shown(arena, file->path);
}

/* Unless `is_whole`, loading has failed, and so may have missed files. */
static bool show_changes(struct arena *arena, struct json_object *record,
			 const struct policy_files *files, bool is_whole)
{
	struct table seen = { 0 };
	bool has_changed = false;

	ARRAY_EACH(file, files) {
		has_changed |= show_change(file->path, json_get_text(record, key_of(arena, file)),
					   file->text);
		table_put(arena, &seen, key_of(arena, file), record);
	}
	json_object_object_foreach(record, path, text)
		if (is_whole && !table_get(&seen, path))
			has_changed |= show_change(path, json_object_get_string(text), NULL);
	return has_changed;
}

int trust_load_policy(struct invocation *call, const struct policy_context *context,
		      struct policy_request request, const char *record_path)
{
	AUTO_JSON struct json_object *record = read_record(record_path);
	struct policy_files files = { 0 };

	if (!json_object_is_type(record, json_type_object))
		return fail(call->err, "cannot read %s; run `agentbox trust` again", record_path);
	request.implied_file = TRUSTED_POLICY;
	request.files_read = &files;

	int result = policy_load(call->arena, context, &request, &call->policy, call->err);

	if (show_changes(call->arena, record, &files, result == 0))
		return fail(
			call->err,
			"the trusted policy has changed; if you want it so, run `agentbox trust` "
			"again, or else `agentbox trust --remove`");
	if (result < 0)
		error_append(call->err,
			     "; `agentbox trust --remove` stops using ./" TRUSTED_POLICY);
	return result;
}

static int remove_trust(struct invocation *call, const char *record_path)
{
	if (record_path && unlink(record_path) < 0)
		return fail_errno(call->err, "remove %s", record_path);
	say("./" TRUSTED_POLICY " is %s trusted; a run uses it only with -p " TRUSTED_POLICY,
	    record_path ? "no longer" : "not");
	return 0;
}

int command_trust(struct invocation *call)
{
	const struct policy_context context = cli_policy_context(&call->caller);
	const char *record_path = saved_find(call->arena, &context).trust;
	AUTO_JSON struct json_object *earlier = read_record(record_path);
	AUTO_JSON struct json_object *record = json_new_object();
	struct policy_files files = { 0 };
	const struct policy_request request = { .implied_file = TRUSTED_POLICY,
						.files_read = &files };
	struct strings names = { 0 };

	if (call->arguments.distrust)
		return remove_trust(call, record_path);
	if (access(TRUSTED_POLICY, F_OK) < 0)
		return fail(call->err,
			    "there is no ./" TRUSTED_POLICY "; `agentbox init` writes one");
	if (policy_load(call->arena, &context, &request, &call->policy, call->err) < 0)
		return -1;
	if (json_object_is_type(earlier, json_type_object))
		show_changes(call->arena, earlier, &files, true);
	ARRAY_EACH(file, &files) {
		json_set_text(record, key_of(call->arena, file), file->text);
		strings_add(call->arena, &names,
			    path_moved(call->arena, file->path, context.project, "/") +
				    path_within(file->path, context.project));
	}

	AUTO_CLOSE int fd = saved_lock(&context, call->err);

	if (fd < 0)
		return -1;
	if (io_replace_file(fd, SAVED_TRUST, json_render(call->arena, record, JSON_INDENTED),
			    0600) < 0)
		return fail_errno(call->err, "record the trust in %s", context.preset_dir);
	say("trusted %s; runs here use that without -p, until it changes",
	    strings_join(call->arena, &names, ", "));
	return 0;
}
