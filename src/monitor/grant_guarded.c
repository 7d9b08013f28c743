/*
 * Grants a path that the box has, but that `hide` or `protect` keeps from it. The view gets what
 * amounts to a "!" entry, which like any other yields to the managed file and to the fixed guards.
 */
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "files/rules/class.h"
#include "monitor/grants.h"
#include "monitor/save.h"
#include "plan/access.h"

static struct path_class class_for_grant(struct arena *arena, const struct guard *guard,
					 const char *real)
{
	mode_t type = resolve_path(arena, real)->mode & S_IFMT;

	return class_at(guard, real, type ? type : S_IFREG, NULL);
}

unsigned int guard_lists_against(const struct guard *guard, const char *real, enum access access)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct path_class class = class_for_grant(&arena, guard, real);

	return (class.is_hidden ? 1U << GUARD_HIDE : 0) |
	       (class.is_protected && access == ACCESS_WRITE ? 1U << GUARD_PROTECT : 0);
}

/* The rules of the view through which the box has this access, or NULL if it is not by a view. */
static struct guard *guard_at(const struct grants *grants, const char *real, enum access access)
{
	const struct access_at *seen = plan_access(grants->arena, grants->plan, real);

	if (seen->access < access || !seen->mount->is_served || seen->mount->keeping)
		return NULL;
	for (size_t i = grants->views->count; i-- > 0;)
		if (plan_is_served(grants->arena, grants->views->all[i].plan, real))
			return grants->views->all[i].plan->survey.repos.guard;
	return NULL;
}

static unsigned int lifted_at(const struct grants *grants, const char *real)
{
	unsigned int lists = 0;

	ARRAY_EACH(lift, &grants->lifts)
		if (!lift->has_lapsed && text_equal(lift->real, real))
			lists |= lift->lists;
	return lists;
}

unsigned int lifts_needed(const struct grants *grants, enum access access, const char *real)
{
	const struct guard *guard = guard_at(grants, real, access);

	return guard ? guard_lists_against(guard, real, access) |
			       (lifted_at(grants, real) &
				(access == ACCESS_WRITE ? ~0U : 1U << GUARD_HIDE)) :
		       0;
}

void lifts_copy_to(const struct grants *grants, struct guard *guard)
{
	ARRAY_EACH(lift, &grants->lifts)
		guard_lift(guard, lift->real, lifted_at(grants, lift->real));
}

static int tell_views(struct grants *grants, const char *real, struct error *err)
{
	struct view_lift lift = { .lists = lifted_at(grants, real) };

	/* The box's README lists what is hidden. */
	ARRAY_EACH(finding, &grants->plan->survey.findings)
		if ((*finding)->list == GUARD_HIDE && text_equal((*finding)->path, real))
			(*finding)->covers = !(lift.lists & 1U << GUARD_HIDE);
	text_copy(lift.path, sizeof(lift.path), real);
	return views_lift(grants->views, &lift, err);
}

/* Tries the change on the monitor's own copy of the rules, and leaves that as it was. */
static int check_lift(struct grants *grants, enum access access, const char *real,
		      unsigned int lists, struct error *err)
{
	struct guard *guard = guard_at(grants, real, access);

	guard_lift(guard, real, lists | lifted_at(grants, real));

	bool is_kept = guard_lists_against(guard, real, access);
	const char *cause = class_for_grant(grants->arena, guard, real).cause;

	guard_lift(guard, real, lifted_at(grants, real));
	return is_kept ? fail(err, "%s cannot be granted, because of %s", real,
			      cause ? cause : "the guard on git's keys") :
			 0;
}

/* Drops the exit summary's advice, and says what the grant leaves as it is. */
static void settle_news(struct heard_news *news, const struct lift *lift, struct error *answer)
{
	struct strings *reads = &news->paths[NEWS_HIDDEN_READ];
	size_t kept = 0;

	ARRAY_EACH(path, reads)
		if (!(lift->lists & 1U << GUARD_HIDE) || !path_within(*path, lift->real))
			reads->items[kept++] = *path;
	reads->count = kept;
	ARRAY_EACH(path, &news->paths[NEWS_HELD])
		if (path_within(*path, lift->real))
			error_set(answer,
				  "a file that the box has changed already, such as %s, stays held "
				  "until `agentbox apply --protected` or `discard --protected`",
				  *path);
}

int lift_grant(struct grants *grants, enum access access, const char *path, struct error *answer)
{
	const struct resolution *found = resolve_path(grants->arena, path);
	const struct lift lift = { found->real, access, lifts_needed(grants, access, found->real),
				   false };

	if (plan_planted_link(grants->plan, &found->links))
		return fail(answer, GRANT_PLANTED, path, found->real);
	if (found->error && (found->error != ENOENT || access == ACCESS_READ))
		return fail(answer, "cannot grant %s: %s", path, strerror(found->error));
	if (strlen(found->real) >= sizeof((struct view_lift){ 0 }.path))
		return fail(answer, "that path is too long to be granted");
	if (grants->lifts.count == GRANTS_MAX_LIFTS)
		return fail(answer, "a box takes %d grants of hidden or protected paths",
			    GRANTS_MAX_LIFTS);
	if (check_lift(grants, access, found->real, lift.lists, answer) < 0)
		return -1;
	*ARRAY_ADD(grants->arena, &grants->lifts) = lift;
	settle_news(&grants->views->news, &lift, answer);
	return tell_views(grants, found->real, answer);
}

int lift_lapse(struct grants *grants, size_t index, struct error *err)
{
	grants->lifts.items[index].has_lapsed = true;
	return tell_views(grants, grants->lifts.items[index].real, err);
}

int lift_revoke(struct grants *grants, enum access access, const char *path, struct error *err)
{
	const char *real = resolve_path(grants->arena, path)->real;
	int found = 0;

	for (size_t i = 0; i < grants->lifts.count; i++) {
		const struct lift *lift = &grants->lifts.items[i];

		/* By the path as it was given too, since the box may have put a link there. */
		if (lift->has_lapsed || lift->access < access ||
		    !(text_equal(lift->real, real) || text_equal(lift->real, path)))
			continue;
		if (lift_lapse(grants, i, err) < 0)
			return -1;
		found = 1;
	}
	return found;
}
