/* The command's variables: those that the policy passes or sets, agentbox's own, and $BROWSER. */
#include <stdlib.h>
#include <unistd.h>

#include "base/pattern.h"
#include "base/text.h"
#include "plan/access.h"
#include "plan/steps.h"
#include "plan/tools.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static const struct rule *passing_rule(const struct policy *policy, const char *name)
{
	const struct rule *last = NULL;

	ARRAY_EACH(rule, &policy->pass)
		if (pattern_match(rule->text, name))
			last = rule;
	return last && !last->negated ? last : NULL;
}

/* `set` beats `pass`, unless a later entry passes this very name. */
static const struct rule *setting_rule(const struct policy *policy, const char *name)
{
	const struct rule *pass = passing_rule(policy, name);
	const struct rule *last = NULL;

	ARRAY_EACH(rule, &policy->set)
		if (text_equal(rule->text, name))
			last = rule;
	if (last && pass && pass->order > last->order && text_equal(pass->text, name) &&
	    getenv(name))
		return NULL;
	return last;
}

const char *plan_search_path(const struct plan *plan)
{
	const struct rule *set = setting_rule(plan->policy, "PATH");
	const struct rule *pass = passing_rule(plan->policy, "PATH");
	/* The caller's PATH does not fit an image, so a shipped preset passes none there. */
	const char *passed = pass && !(pass->origin.shipped && plan->policy->root.text) ?
				     getenv("PATH") :
				     NULL;
	const char *value = set ? set->value : passed;

	return value ? value : DEFAULT_PATH;
}

bool plan_policy_sets_variable(const struct plan *plan, const char *name)
{
	return setting_rule(plan->policy, name) != NULL;
}

bool plan_policy_names_variable(const struct plan *plan, const char *name)
{
	ARRAY_EACH(rule, &plan->policy->pass)
		if (!rule->origin.shipped && pattern_match(rule->text, name) &&
		    (rule->negated || getenv(name)))
			return true;
	return plan_policy_sets_variable(plan, name);
}

bool plan_policy_decides_variable(const struct plan *plan, const char *name)
{
	return setting_rule(plan->policy, name) ||
	       (passing_rule(plan->policy, name) && getenv(name));
}

void plan_put_among_variables(struct arena *arena, struct strings *variables, const char *name,
			      const char *value)
{
	const char *prefix = arena_printf(arena, "%s=", name);
	size_t kept = 0;

	ARRAY_EACH(variable, variables)
		if (!text_after(*variable, prefix))
			variables->items[kept++] = *variable;
	variables->count = kept;
	if (value)
		strings_printf(arena, variables, "%s%s", prefix, value);
}

void plan_put_variable(struct arena *arena, struct plan *plan, const char *name, const char *value)
{
	plan_put_among_variables(arena, &plan->environment, name, value);
}

/* A tool that is pointed at a missing folder fails, where its default would have worked. */
static bool names_unseen_path(struct arena *arena, const struct plan *plan, const char *value)
{
	return value[0] == '/' && !strchr(value, ':') &&
	       !plan_shows_in_place(plan, resolve_path(arena, value)->real);
}

static void add_passed(struct arena *arena, struct plan *plan)
{
	for (char **variable = environ; *variable; variable++) {
		const char *equals = strchr(*variable, '=');

		if (!equals)
			continue;

		const char *name = arena_copy(arena, *variable, (size_t)(equals - *variable));
		const struct rule *rule = passing_rule(plan->policy, name);

		if (rule && !(rule->origin.shipped && names_unseen_path(arena, plan, equals + 1)))
			plan_put_variable(arena, plan, name, equals + 1);
	}
}

void plan_add_environment(struct arena *arena, struct plan *plan, const char *run_id)
{
	const struct caller *caller = plan->caller;

	add_passed(arena, plan);
	for (size_t i = 0; plan->tools && i < plan->tools->variables.count; i++) {
		const char *variable = plan->tools->variables.items[i];
		size_t length = strcspn(variable, "=");

		plan_put_variable(arena, plan, arena_copy(arena, variable, length),
				  variable + length + 1);
	}
	plan_put_variable(arena, plan, "PATH", plan_search_path(plan));
	plan_put_variable(arena, plan, "HOME", caller->home);
	plan_put_variable(arena, plan, "USER", caller->user);
	plan_put_variable(arena, plan, "LOGNAME", caller->user);
	plan_put_variable(arena, plan, "PWD",
			  plan->policy->workdir.text ? plan->workdir : caller->project_spelling);
	ARRAY_EACH(rule, &plan->policy->set)
		if (setting_rule(plan->policy, rule->text) == rule)
			plan_put_variable(arena, plan, rule->text, rule->value);
	plan_put_variable(arena, plan, "AGENTBOX", run_id);
}

#define OPENER "xdg-open"

/* The script opens the FIFO for reading too, so that it does not block if the gateway has gone. */
static const char opener_text[] =
	"#!/bin/sh\n"
	"# Asks agentbox to show a URL to the user, and to open it if its host is allowed.\n"
	"printf '%s\\n' \"$1\" 1<> " BOX_NOTES_DIR "/" BOX_URLS_FIFO "\n";

/* Gives the box an xdg-open that hands URLs to agentbox, so that a login can reach the browser. */
void plan_add_browser(struct arena *arena, struct plan *plan)
{
	if (!plan->takes_callers)
		return;
	plan_add_note(arena, plan, OPENER, opener_text);
	if (!plan_policy_decides_variable(plan, "BROWSER"))
		plan_put_variable(arena, plan, "BROWSER", BOX_NOTES_DIR "/" OPENER);
	/* Last on PATH, since the system's own xdg-open obeys $BROWSER anyway. */
	plan_put_variable(arena, plan, "PATH",
			  arena_printf(arena, "%s:" BOX_NOTES_DIR, plan_search_path(plan)));
}
