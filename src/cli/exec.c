/* `agentbox exec` */
#include "base/cleanup.h"
#include "base/pattern.h"
#include "base/text.h"
#include "cli/commands.h"
#include "monitor/control.h"
#include "monitor/run.h"
#include "plan/steps.h"
#include "policy/merge.h"

/* This command may be on another kind of terminal than the box's first. */
static const char *const terminal_variables[] = { "TERM", "COLORTERM" };

static void pass(struct arena *arena, struct strings *variables, const char *name,
		 const char *value)
{
	if (value)
		plan_put_among_variables(arena, variables, name, value);
}

/* The flags are checked as a policy's are. */
static int read_flags(struct invocation *call, struct strings *variables,
		      struct control_request *request)
{
	struct policy *policy = &call->policy;
	struct strings names = { 0 };

	ARRAY_EACH(flag, &call->arguments.policy.flags)
		if (merge_text(call->arena, policy, flag->key, flag->text,
			       &(struct origin){ .file = flag->option }, call->err) < 0)
			return -1;
	for (size_t i = 0; i < COUNT_OF(terminal_variables); i++)
		pass(call->arena, variables, terminal_variables[i], getenv(terminal_variables[i]));
	ARRAY_EACH(rule, &policy->pass) {
		/* The box has to be told each name, to refuse a secret's. */
		if (rule->negated || pattern_has_wildcards(rule->text))
			return fail(
				call->err,
				"--env: exec takes no pattern and no \"!\"; name each variable");
		pass(call->arena, variables, rule->text, getenv(rule->text));
		strings_add(call->arena, &names, rule->text);
	}
	ARRAY_EACH(rule, &policy->set) {
		pass(call->arena, variables, rule->text, rule->value);
		strings_add(call->arena, &names, rule->text);
	}
	if (!text_copy(request->variables, sizeof(request->variables),
		       strings_join(call->arena, &names, " ")))
		return fail(call->err, "too many --env options; set the variables in a script");
	return 0;
}

/* The box's policy holds for this terminal too. The start of its log has what that sets. */
static int read_terminal_terms(const struct invocation *call, const struct live_box *box,
			       struct terminal_terms *out)
{
	AUTO_JSON struct json_object *start = json_tokener_parse(box->start);
	const struct value_context context = { call->arena, &call->policy.context, call->err };
	struct policy set = { .terminal_key.text = json_get_text(start, "terminal_key"),
			      .clipboard.text = json_get_text(start, "clipboard") };

	if ((set.terminal_key.text && terminal_value_key(&context, &set.terminal_key) < 0) ||
	    (set.clipboard.text && terminal_value_clipboard(&context, &set.clipboard) < 0))
		return -1;
	*out = terminal_terms_of(&set);
	return 0;
}

int cli_exec(struct invocation *call, struct outcome *outcome)
{
	const struct strings *operands = &call->arguments.operands;
	AUTO_STORE struct store store = { .fd = -1 };
	AUTO_LINK struct control_link link = { -1, -1 };
	struct control_request request = { 0 };
	struct strings variables = { 0 };
	struct terminal_terms terms;
	struct live_box box;

	if (operands->count < 2)
		return fail(call->err,
			    "name a box and a command, like `agentbox exec BOX -- bash`");

	const struct strings command = { operands->items + 1, operands->count - 1, 0 };

	text_copy(request.text, sizeof(request.text),
		  text_shell_words(call->arena, command.items, command.count));
	if (read_flags(call, &variables, &request) < 0 || cli_find_box(call, &store, &box) < 0 ||
	    read_terminal_terms(call, &box, &terms) < 0 ||
	    control_ask(&store, box.id, CONTROL_EXEC, &request, &link, call->err) < 0)
		return -1;
	*outcome = exec_in_box(call->arena,
			       &(struct exec_request){ box.id, take_fd(&link.fd), &command,
						       &variables, call->policy.timeout, terms,
						       cli_panel_entry(call, box.id) });
	return 0;
}
