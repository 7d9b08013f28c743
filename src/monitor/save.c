/* Words a grant as a policy would, for `--save`. A box may have chosen a path's name. */
#include "monitor/save.h"

#include "base/pattern.h"
#include "base/text.h"
#include "plan/access.h"
#include "policy/expand.h"

const char *const grant_kind_names[] = { "read", "write", "allow", "publish", "localhost" };

static void add(struct arena *arena, struct saved_entries *entries, const char *section,
		const char *list, struct list_entry entry)
{
	entry.key = key_find(arena_printf(arena, "%s.%s", section, list));
	*ARRAY_ADD(arena, entries) = entry;
}

/* Of two grants the narrower wins, so a needless one could take access away from later runs. */
static int check_needed(struct arena *arena, const struct plan *plan, const char *real,
			enum access access, struct error *err)
{
	const struct access_at *seen = plan_access(arena, plan, real);

	if (seen->access < access ||
	    (seen->access == access && text_equal(seen->mount->source, real)))
		return 0;
	return fail(err, "there is nothing to save, since %s gives %s",
		    plan_mount_cause(arena, seen->mount), real);
}

int save_entries(struct arena *arena, const struct plan *plan,
		 const struct control_request *request, bool gives, unsigned int lifted,
		 struct saved_entries *out, struct error *err)
{
	const char *list = grant_kind_names[request->kind];

	if (request->kind > GRANT_WRITE) {
		add(arena, out, "network", list, (struct list_entry){ .text = request->text });
		return 0;
	}

	const struct resolution *found = resolve_path(arena, request->text);
	bool is_planted = plan && plan_planted_link(plan, &found->links);
	const char *real = is_planted ? request->text : found->real;
	bool has_wildcards = pattern_has_wildcards(real);
	const struct list_entry grant = { .text = real, .is_optional = true };
	const struct list_entry exception = {
		.text = arena_printf(arena, "!%s",
				     has_wildcards ? expand_quote_wildcards(arena, real) : real)
	};

	if (is_planted && gives)
		return fail(err, GRANT_PLANTED, request->text, found->real);
	if (gives && !lifted &&
	    check_needed(arena, plan, real,
			 request->kind == GRANT_WRITE ? ACCESS_WRITE : ACCESS_READ, err) < 0)
		return -1;
	if (strstr(real, "${") || (has_wildcards && gives && !lifted))
		return fail(err, "a policy would take a part of %s for a variable or a wildcard",
			    real);
	if (!gives || !lifted)
		add(arena, out, "filesystem", list, grant);
	/* As in a running box, to revoke reading is to revoke writing too. */
	if (!gives && request->kind == GRANT_READ)
		add(arena, out, "filesystem", "write", grant);
	if (!gives || lifted & 1U << GUARD_HIDE)
		add(arena, out, "filesystem", "hide", exception);
	if (!gives || lifted & 1U << GUARD_PROTECT)
		add(arena, out, "filesystem", "protect", exception);
	return 0;
}
