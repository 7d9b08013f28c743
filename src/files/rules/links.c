/* Carries rules across symlinks. A box may have made a link, so none ever loosens a rule. */
#include "files/rules/links.h"

#include <sys/stat.h>

void links_hold(struct guard *guard, const struct symlinks *links)
{
	AUTO_ARENA struct arena arena = { 0 };

	ARRAY_EACH(link, links)
		if (spot_at(&arena, guard, link->location).area == AREA_WRITE)
			guard_cover(guard, link->location, RULE_LINK);
}

void links_cover(struct guard *guard, const char *path, int32_t rule)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct resolution *found = resolve_path(&arena, path);

	links_hold(guard, &found->links);
	if (spot_at(&arena, guard, found->real).area == AREA_WRITE)
		guard_cover(guard, found->real, rule);
}

static bool leads_to_folder(const struct walk_entry *link)
{
	struct stat status;

	return die_on_resource_error(fstatat(link->dir_fd, link->name, &status, 0)) == 0 &&
	       S_ISDIR(status.st_mode);
}

static bool is_followed(const struct guard *guard, uint32_t step, enum guard_list list)
{
	const struct guard_rule *rule = &guard->rules.items[guard->steps.items[step].rule];

	return rule->list == list &&
	       (!(rule->marks & MARK_NEGATED) || rule->marks & MARK_EVERYWHERE);
}

void links_follow(struct guard *guard, const struct walk_entry *link, enum guard_list list)
{
	const struct spot *spot = link->spot;
	bool is_covered = spot_rule(guard, spot, list) && spot->winners[list] != RULE_LINK;
	bool is_on_way = list == GUARD_PROTECT && spot_leads_to_protection(guard, spot);

	if (!is_covered && !is_on_way && !leads_to_folder(link))
		return;

	AUTO_ARENA struct arena arena = { 0 };
	struct resolution *found = resolve_path(&arena, link->path);
	struct spot target = spot_at(&arena, guard, found->real);
	if ((is_covered || is_on_way) && found->links.count)
		links_hold(guard,
			   &(struct symlinks){ found->links.items + 1, found->links.count - 1, 0 });
	if (target.area < AREA_READ)
		return;
	if (is_covered && !spot_rule(guard, &target, list))
		guard_cover(guard, found->real, spot->winners[list]);

	bool leads_into_skipped = spot_rule(guard, &target, GUARD_SKIP) &&
				  !spot_rule(guard, spot, GUARD_SKIP);

	STEPS_EACH(step, guard, spot->live)
		if (is_followed(guard, step, list) &&
		    (leads_into_skipped || !steps_have(target.live, step)))
			guard_start(guard, found->real, step);
}

static bool protects_in_one_place(const struct guard *guard, uint32_t step)
{
	const struct guard_rule *rule = &guard->rules.items[guard->steps.items[step].rule];

	return rule->list == GUARD_PROTECT && !(rule->marks & MARK_NEGATED) &&
	       !(rule->marks & MARK_EVERYWHERE && step <= rule->first_step + 1);
}

bool links_redirect_protection(const struct guard *guard, const struct walk_entry *link)
{
	AUTO_ARENA struct arena arena = { 0 };

	if (spot_leads_to_protection(guard, link->spot))
		return true;
	STEPS_EACH(step, guard, link->spot->live)
		if (protects_in_one_place(guard, step) &&
		    guard->steps.items[step].rule >= link->spot->winners[GUARD_PROTECT] &&
		    leads_to_folder(link) &&
		    !steps_have(spot_at(&arena, guard, resolve_path(&arena, link->path)->real).live,
				step))
			return true;
	return false;
}
