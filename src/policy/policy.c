/* Questions about rules that every key shares. */
#include "policy/policy.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"

bool rule_in_force(const struct rules *rules, const struct rule *rule)
{
	for (const struct rule *later = rule + 1; later < rules->items + rules->count; later++)
		if (rule->path ? text_equal(later->path, rule->path) :
				 text_equal(later->text, rule->text))
			return false;
	return !rule->negated;
}

bool rule_is_taken_out(const struct rules *rules, const struct rule *grant)
{
	for (const struct rule *later = grant + 1; later < rules->items + rules->count; later++)
		if (later->negated && path_within(grant->path, later->path))
			return true;
	return false;
}

const char *rule_as_written(struct arena *arena, const struct rule *rule)
{
	return rule->negated ? arena_printf(arena, "!%s", rule->text) : rule->text;
}

const char *rules_describe(struct arena *arena, const struct rules *rules)
{
	struct strings texts = { 0 };

	ARRAY_EACH(rule, rules)
		strings_add(arena, &texts, rule_as_written(arena, rule));
	return texts.count ? strings_join(arena, &texts, ", ") : "none";
}

const char *policy_options_adding(struct arena *arena, const struct policy *policy,
				  const char *json)
{
	if (policy->implied_preset)
		return arena_printf(arena, "-p %s -p '%s'", policy->implied_preset, json);
	return arena_printf(arena, "-p '%s'", json);
}

static const struct rule *find_order(const struct rules *const *lists, size_t count, size_t order)
{
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; lists[i] && j < lists[i]->count; j++) {
			const struct rule *rule = &lists[i]->items[j];
			const struct rules *inner[] = { rule->requests, rule->mutations,
							rule->push };
			const struct rule *found =
				rule->order == order ? rule :
						       find_order(inner, COUNT_OF(inner), order);

			if (found)
				return found;
		}
	}
	return NULL;
}

const struct rule *policy_network_rule(const struct policy *policy, size_t order)
{
	const struct rules *lists[] = { &policy->allow,	      &policy->deny,
					&policy->never_reach, &policy->publish,
					&policy->localhost,   &policy->sensitive,
					&policy->late_hosts,  &policy->quiet };

	return find_order(lists, COUNT_OF(lists), order);
}

const char *rule_describe(struct arena *arena, const struct rule *rule)
{
	return arena_printf(arena, "\"%s%s\" (%s)", rule->negated ? "!" : "", rule->text,
			    origin_text(arena, &rule->origin));
}
