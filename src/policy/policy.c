/* Questions about rules that every key shares. */
#include "policy/policy.h"

#include "base/text.h"

bool rule_in_force(const struct rules *rules, const struct rule *rule)
{
	for (const struct rule *later = rule + 1; later < rules->items + rules->count; later++)
		if (rule->path ? text_equal(later->path, rule->path) :
				 text_equal(later->text, rule->text))
			return false;
	return !rule->negated;
}

const char *rule_describe(struct arena *arena, const struct rule *rule)
{
	return arena_printf(arena, "\"%s%s\" (%s)", rule->negated ? "!" : "", rule->text,
			    origin_text(arena, &rule->origin));
}
