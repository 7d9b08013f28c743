/* The values of `filesystem.import` and `filesystem.import_from`. */
#include "base/path.h"
#include "base/pattern.h"
#include "base/text.h"
#include "policy/expand.h"
#include "policy/values.h"

static int check_in_home(const struct value_context *context, const struct rule *rule,
			 bool may_be_home)
{
	const char *rest = path_below(rule->base, context->policy->home);

	if (rest && (*rest || may_be_home) && strchr("~/$", rule->text[0]))
		return 0;
	return fail(context->err, "\"%s\" is not in the home; write it like \"~/.config/tool\"",
		    rule->text);
}

int value_import(const struct value_context *context, struct rule *rule)
{
	if (value_path_pattern(context, rule) < 0)
		return -1;
	if ((rule->negated && rule->keep) || ((rule->negated || rule->pattern) && rule->first_of))
		return fail(context->err, "\"%s\" is not one file to import; remove \"%s\"",
			    rule_as_written(context->arena, rule),
			    rule->first_of ? "first_of" : "keep");
	return check_in_home(context, rule, rule->negated || rule->pattern);
}

int value_import_source(const struct value_context *context, struct rule *rule)
{
	if (expand_path(context, rule->text, context->policy->project, &rule->path) < 0)
		return -1;
	rule->base = rule->path;
	return check_in_home(context, rule, false);
}

/* A variable that is not set, or that holds a relative path, moves nothing. */
int value_import_from(const struct value_context *context, struct rule *rule)
{
	static const char no_folder[] = "/dev/null";

	if (value_import_source(context, rule) < 0)
		return -1;
	if (!rule->value)
		return 0;
	if (!*rule->value || !strchr("~/$", rule->value[0]))
		return fail(context->err,
			    "\"%s\" is not a full path; write it like \"${TOOL_HOME}\"",
			    rule->value);
	if (expand_path(context, rule->value, no_folder, &rule->target) < 0)
		return rule->value[0] == '$' ? 0 : -1;
	if (path_within(rule->target, "/dev"))
		rule->target = NULL;
	return 0;
}

int value_kept_key(const struct value_context *context, struct rule *rule)
{
	const char *colon = strrchr(rule->text, ':');
	const char *arrow = strstr(rule->text, "=>");
	const bool has_mode = colon && text_in_words(colon, IMPORT_WHOLE " " IMPORT_SWITCH);

	rule->pattern = has_mode ? arena_copy(context->arena, rule->text,
					      (size_t)(colon - rule->text)) :
				   rule->text;
	if (arrow) {
		rule->pattern = text_trimmed(context->arena, rule->text,
					     (size_t)(arrow - rule->text), " ");
		rule->value = arrow + 2 + strspn(arrow + 2, " ");
	}
	if (!rule->pattern[strspn(rule->pattern, ".")])
		return fail(context->err,
			    "\"%s\" names no key; write it like \"permissions.allow\"", rule->text);
	return value_check_pattern(context, rule, rule->pattern);
}
