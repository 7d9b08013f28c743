/* `agentbox completions`: a script for a shell, from the tables of commands and options. */
#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/commands.h"

/* Each prints words that are safe in a shell, one a line. */
#define LIST_PRESETS "agentbox presets 2>/dev/null | cut -d' ' -f1"
#define LIST_BOXES "agentbox ps 2>/dev/null | awk '{ print $2 == \"-\" ? $1 : $2 }'"
#define LIST_RUNS "agentbox runs 2>/dev/null | cut -d' ' -f1"

/* What a command's first operand is, by how its usage names it. */
static const struct operand {
	const char *in_usage;
	const char *lister;
} operands[] = {
	{ "BOX", LIST_BOXES },
	{ "[RUN]", LIST_RUNS },
	{ "PRESET", LIST_PRESETS },
	{ "[NAME]", LIST_PRESETS },
	{ "read PATH", "printf '%s\\n' read write reach request push" },
	{ "bash | zsh", "printf '%s\\n' bash zsh fish" },
};

static const char *lister_of(const struct command *command)
{
	for (size_t i = 0; i < COUNT_OF(operands); i++)
		if (strstr(command->usage, operands[i].in_usage))
			return operands[i].lister;
	return NULL;
}

static const char *quoted(struct arena *arena, const char *text)
{
	return text_shell_words(arena, &text, 1);
}

static const char *option_names(struct arena *arena, const struct command *command)
{
	struct strings names = { 0 };

	OPTIONS_EACH(option, command->groups | FOR_ALL)
		strings_add(arena, &names, option->name);
	return strings_join(arena, &names, " ");
}

static void print_bash(struct arena *arena, const struct command *commands, size_t count)
{
	puts("_agentbox() {\n\tlocal word=$2 options= words=\n\tcase ${COMP_WORDS[1]} in");
	for (const struct command *command = commands; command < commands + count; command++)
		printf("\t%s) options='%s' words=$(%s) ;;\n", command->name,
		       option_names(arena, command), lister_of(command) ? lister_of(command) : ":");
	printf("\tesac\n\t[[ $word != -* ]] || words=$options\n\tcase $3 in\n"
	       "\t-p | --policy) words=$(%s) ;;\n",
	       LIST_PRESETS);
	OPTIONS_EACH(option, ~0U)
		if (option->value)
			printf("\t%s) words= ;;\n", option->name);
	printf("\tesac\n\t((COMP_CWORD > 1)) || words='--help --version");
	for (size_t i = 0; i < count; i++)
		printf(" %s", commands[i].name);
	puts("'\n\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
	     "complete -o default -o bashdefault -F _agentbox agentbox");
}

static void print_zsh_command(struct arena *arena, const struct command *command)
{
	const char *lister = lister_of(command);

	printf("%s) _arguments -S", command->name);
	OPTIONS_EACH(option, command->groups | FOR_ALL) {
		bool is_policy = text_equal(option->name, "--policy");
		const char *rest = arena_printf(arena, "[%s]%s", option->help,
						is_policy     ? ":policy:_agentbox_policies" :
						option->value ? ":value:_files" :
								"");

		printf(" \\\n\t%s",
		       quoted(arena, arena_printf(arena, "*%s%s", option->name, rest)));
		if (*option->letter)
			printf(" %s",
			       quoted(arena, arena_printf(arena, "*%s%s", option->letter, rest)));
	}
	if (lister)
		printf(" \\\n\t%s",
		       quoted(arena, arena_printf(arena, "1: :{compadd -- $(%s)}", lister)));
	printf(" \\\n\t'%s' ;;\n",
	       strstr(command->usage, "COMMAND") ? "*:::command:_normal" : "*:file:_files");
}

static void print_zsh(struct arena *arena, const struct command *commands, size_t count)
{
	printf("#compdef agentbox\n_agentbox_policies() { compadd -- $(%s); _files -g '*.json' }\n"
	       "local -a names=(\n",
	       LIST_PRESETS);
	for (size_t i = 0; i < count; i++)
		printf("\t%s\n", quoted(arena, arena_printf(arena, "%s:%s", commands[i].name,
							    commands[i].help)));
	puts(")\nif ((CURRENT == 2)); then\n\t_describe command names\n\treturn\nfi\n"
	     "shift words\n((CURRENT--))\ncase $words[1] in");
	for (size_t i = 0; i < count; i++)
		print_zsh_command(arena, &commands[i]);
	puts("esac");
}

static void print_fish(struct arena *arena, const struct command *commands, size_t count)
{
	for (const struct command *command = commands; command < commands + count; command++) {
		const char *start = arena_printf(
			arena, "complete -c agentbox -n '__fish_seen_subcommand_from %s'",
			command->name);
		const char *lister = lister_of(command);

		printf("complete -c agentbox -n __fish_use_subcommand -f -a %s -d %s\n",
		       command->name, quoted(arena, command->help));
		if (lister)
			printf("%s -a %s\n", start,
			       quoted(arena, arena_printf(arena, "(%s)", lister)));
		OPTIONS_EACH(option, command->groups | FOR_ALL)
			printf("%s -l %s%s%s%s -d %s%s\n", start, option->name + strlen("--"),
			       *option->letter ? " -s " : "", option->letter + 1,
			       option->value ? " -r" : "", quoted(arena, option->help),
			       text_equal(option->name, "--policy") ? " -a \"(" LIST_PRESETS ")\"" :
								      "");
	}
}

int command_completions(struct invocation *call)
{
	static const struct {
		const char *name;
		void (*print)(struct arena *arena, const struct command *commands, size_t count);
	} shells[] = { { "bash", print_bash }, { "zsh", print_zsh }, { "fish", print_fish } };
	const char *wanted = call->arguments.operands.items[0];

	for (size_t i = 0; i < COUNT_OF(shells) && wanted; i++) {
		if (!text_equal(wanted, shells[i].name))
			continue;
		shells[i].print(call->arena, call->commands, call->command_count);
		return 0;
	}
	return fail(call->err, "name a shell: bash, zsh or fish");
}
