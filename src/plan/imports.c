/* Matches paths against `filesystem.import`, and against the rules that stand in its way. */
#include "plan/imports.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"

static bool covers_below(const char *pattern, const char *rest)
{
	return rest && (!pattern || pattern_covers(pattern, rest));
}

bool import_rule_covers(const struct rule *rule, const char *path)
{
	return covers_below(rule->pattern, path_below(path, rule->base));
}

const struct rule *import_rule_for(const struct policy *policy, const char *path)
{
	const struct rule *found = NULL;
	const struct rule *exception = NULL;

	ARRAY_EACH(rule, &policy->import) {
		if (!import_rule_covers(rule, path))
			continue;
		if (rule->negated) {
			found = NULL;
			exception = rule;
		} else if (!exception || import_rule_covers(exception, rule->path)) {
			found = rule;
		}
	}
	return found;
}

const char *import_source_of(struct arena *arena, const struct policy *policy, const char *path)
{
	const struct rule *nearest = NULL;

	ARRAY_EACH(move, &policy->import_from)
		if (move->target && path_within(path, move->path) &&
		    rule_in_force(&policy->import_from, move) &&
		    (!nearest || path_within(move->path, nearest->path)))
			nearest = move;
	return nearest ? path_moved(arena, path, nearest->path, nearest->target) : path;
}

bool import_has_room(struct arena *arena, const struct plan *plan, const char *path)
{
	const char *target = plan_real_target(arena, plan, path);

	ARRAY_EACH(mount, &plan->mounts)
		if (path_within(mount->target, plan->home) &&
		    (text_equal(mount->target, plan->home) ?
			     mount->kind != MOUNT_HOME && mount->kind != MOUNT_SCRATCH :
			     path_within(target, mount->target) ||
				     path_within(mount->target, target)))
			return false;
	ARRAY_EACH(link, &plan->links)
		if (path_within(target, link->location))
			return false;
	return true;
}

/* `base` becomes the real folder, and `target` keeps the folder as it was spelled. */
static void add_bans(struct arena *arena, struct import_bans *bans, const struct rules *rules)
{
	ARRAY_EACH(rule, rules) {
		struct rule *ban = ARRAY_ADD(arena, bans);

		*ban = *rule;
		ban->target = rule->base ? rule->base : rule->path;
		if (text_after(rule->text, "**/") || text_after(rule->text, "./**/"))
			ban->base = ban->target = NULL;
		else
			ban->base = rule->negated ? ban->target :
						    resolve_path(arena, ban->target)->real;
	}
}

struct import_bans import_bans(struct arena *arena, const struct plan *plan)
{
	const struct policy *policy = plan->policy;
	struct import_bans bans = { .plan = plan };

	add_bans(arena, &bans, &policy->hide);
	add_bans(arena, &bans, &policy->never_read);
	ARRAY_EACH(rule, &policy->sensitive)
		if (rule_in_force(&policy->sensitive, rule))
			add_bans(arena, &bans, &(struct rules){ (struct rule *)rule, 1, 1 });
	return bans;
}

static const char *below_home(const struct plan *plan, const char *path)
{
	const char *rest = path_below(path, plan->home);

	rest = rest ? rest : path_below(path, plan->caller->home);
	return rest ? rest : path + 1;
}

/* As in a grant, a pattern that starts with `**` holds everywhere. */
static bool is_matched(const struct import_bans *bans, const struct rule *ban, const char *path)
{
	if (!ban->base)
		return covers_below(ban->pattern, below_home(bans->plan, path));
	return covers_below(ban->pattern, path_below(path, ban->base)) ||
	       covers_below(ban->pattern, path_below(path, ban->target));
}

const struct rule *import_ban_on(const struct import_bans *bans, const char *path, const char *real)
{
	const char *const spellings[] = { path, real };

	for (size_t i = 0; i < (text_equal(path, real) ? 1 : COUNT_OF(spellings)); i++) {
		for (size_t left = bans->count; left > 0; left--) {
			const struct rule *ban = &bans->items[left - 1];

			if (!is_matched(bans, ban, spellings[i]))
				continue;
			if (!ban->negated)
				return ban;
			break;
		}
	}
	return NULL;
}
