/* The one table of options. Not getopt, which takes any prefix and so makes each one a promise. */
#include "cli/options.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/text.h"

enum option_effect { SETS_FLAG, SETS_TEXT, ADDS_POLICY, MERGES_KEY, MERGES_VARIABLE };

#define AT(member) .offset = offsetof(struct arguments, member)

static const struct option_row {
	const char *name;
	const char *letter;
	const char *value; /* its name in the help; NULL if it takes none */
	unsigned int groups;
	enum option_effect effect;
	const char *help;
	const char *key;
	const char *implied; /* the key's value, for an option that takes none */
	size_t offset;
} options[] = {
	{ "--policy", "-p", "X", FOR_POLICY, ADDS_POLICY,
	  .help = "a preset, a .json file or inline JSON; repeat it to merge" },
	{ "--read", NULL, "PATH", FOR_POLICY | FOR_GRANT, MERGES_KEY, "let the box read PATH",
	  .key = "filesystem.read" },
	{ "--write", NULL, "PATH", FOR_POLICY | FOR_GRANT, MERGES_KEY,
	  "let the box read and change PATH", .key = "filesystem.write" },
	{ "--hide", NULL, "PATTERN", FOR_POLICY, MERGES_KEY, "make what matches read as empty",
	  .key = "filesystem.hide" },
	{ "--protect", NULL, "PATTERN", FOR_POLICY, MERGES_KEY, "hold back changes to what matches",
	  .key = "filesystem.protect" },
	{ "--direct", NULL, "PATH", FOR_POLICY, MERGES_KEY,
	  "let the box change PATH at full speed, outside the view", .key = "filesystem.direct" },
	{ "--allow", NULL, "HOST", FOR_POLICY | FOR_GRANT, MERGES_KEY,
	  "let the box reach HOST, or HOST:PORT", .key = "network.allow" },
	{ "--ask", NULL, NULL, FOR_POLICY, MERGES_KEY, "ask you about a host that no rule decides",
	  .key = "network.ask", .implied = "true" },
	{ "--no-ask", NULL, NULL, FOR_POLICY, MERGES_KEY, "refuse such a host at once",
	  .key = "network.ask", .implied = "false" },
	{ "--read", NULL, "PATH", FOR_REVOKE, MERGES_KEY, "take back the grant to read PATH",
	  .key = "filesystem.read" },
	{ "--write", NULL, "PATH", FOR_REVOKE, MERGES_KEY, "take back the grant to change PATH",
	  .key = "filesystem.write" },
	{ "--allow", NULL, "HOST", FOR_REVOKE, MERGES_KEY,
	  "take HOST back, and cut its connections", .key = "network.allow" },
	{ "--publish", NULL, "PORT", FOR_REVOKE, MERGES_KEY, "stop serving PORT on your loopback",
	  .key = "network.publish" },
	{ "--localhost", NULL, "PORT", FOR_REVOKE, MERGES_KEY, "take your loopback's PORT back",
	  .key = "network.localhost" },
	{ "--publish", NULL, "PORT", FOR_POLICY | FOR_GRANT, MERGES_KEY,
	  "serve the box's PORT on your loopback; or HOST_PORT:BOX_PORT",
	  .key = "network.publish" },
	{ "--localhost", NULL, "PORT", FOR_POLICY | FOR_GRANT, MERGES_KEY,
	  "let the box reach PORT on your loopback", .key = "network.localhost" },
	{ "--device", NULL, "NAME=usb:PORT", FOR_POLICY, MERGES_KEY,
	  "give the box the serial ports and drives at a USB port", .key = "devices" },
	{ "--env", NULL, "NAME[=VALUE]", FOR_POLICY | FOR_EXEC, MERGES_VARIABLE,
	  .help = "pass a variable on, or set it" },
	{ "--home", NULL, "NAME", FOR_POLICY, MERGES_KEY,
	  "the box's home: temporary, project, or a name to share", .key = "filesystem.home" },
	{ "--timeout", NULL, "DURATION", FOR_POLICY | FOR_EXEC, MERGES_KEY,
	  "end it after 90s, 30m, 1h30m...", .key = "limits.timeout" },
	{ "--review", NULL, NULL, FOR_POLICY, SETS_FLAG,
	  "hold back all changes until `agentbox apply`", AT(policy.review) },
	{ "--name", NULL, "NAME", FOR_RUN, SETS_TEXT, "name the box, for exec, grant and stop",
	  AT(name) },
	{ "--detach", "-d", NULL, FOR_RUN, SETS_FLAG,
	  "print the run's id, and go on in the background", AT(detach) },
	{ "--for", NULL, "DURATION", FOR_GRANT, SETS_TEXT, "take it back after 90s, 10m...",
	  AT(duration) },
	{ "--save", NULL, NULL, FOR_GRANT, SETS_FLAG, "keep it for this project's later runs",
	  AT(save) },
	{ "--save", NULL, NULL, FOR_REVOKE, SETS_FLAG, "take it out of the saved grants too",
	  AT(save) },
	{ "--remove", NULL, NULL, FOR_TRUST, SETS_FLAG, "stop trusting it", AT(distrust) },
	{ "--resume", NULL, "RUN", FOR_RUN, SETS_TEXT, "go on from that run's held changes",
	  AT(resume) },
	{ "--status", NULL, "FILE", FOR_RUN | FOR_EXEC, SETS_TEXT,
	  "write how the run ended, as JSON", AT(status_file) },
	{ LEARN_OPTION, NULL, "FILE", FOR_RUN, SETS_TEXT,
	  "allow every public host, and write those used as a policy", AT(learn_file) },
	{ "--once", NULL, NULL, FOR_QUEUE, SETS_FLAG, "exit when no request is left", AT(once) },
	{ "--jobs", "-j", "N", FOR_QUEUE, SETS_TEXT, "run N requests at a time", AT(jobs) },
	{ "--fail-on-denied", NULL, NULL, FOR_RUN, SETS_FLAG,
	  "exit 123 if the command succeeded but something was refused", AT(fail_on_denied) },
	{ "--quiet", "-q", NULL, FOR_RUN, SETS_FLAG, "print errors only", AT(quiet) },
	{ "--verbose", "-v", NULL, FOR_RUN, SETS_FLAG, "print each step of set-up", AT(verbose) },
	{ "--json", NULL, NULL, FOR_JSON, SETS_FLAG, "print JSON", AT(json) },
	{ "--schema", NULL, NULL, FOR_CHECK, SETS_FLAG, "print the JSON Schema of policies",
	  AT(schema) },
	{ "--print", NULL, "PROFILE", FOR_DOCTOR, SETS_TEXT,
	  "print one for the host: apparmor, seccomp or devcontainer", AT(host_file) },
	{ "--denied", NULL, NULL, FOR_LOG, SETS_FLAG, "show only refusals", AT(denied) },
	{ "--serial", NULL, NULL, FOR_LOG, SETS_FLAG, "show the dialogue on its serial ports",
	  AT(serial) },
	{ "--output", NULL, NULL, FOR_LOG, SETS_FLAG, "show what a detached run printed",
	  AT(output) },
	{ "--follow", "-f", NULL, FOR_LOG, SETS_FLAG, "go on until the run ends", AT(follow) },
	{ "--remove", NULL, "NAME", FOR_HOMES, SETS_TEXT, "delete that home", AT(home_to_remove) },
	{ "--remove", NULL, "NAME", FOR_LOGINS, SETS_TEXT,
	  "forget the logins of that name, or that id", AT(login_to_remove) },
	{ "--share", NULL, "ID", FOR_LOGINS, SETS_TEXT, "use that login in every project",
	  AT(login_to_share) },
	{ "--keep", NULL, "ID", FOR_LOGINS, SETS_TEXT, "use that login only where it was made",
	  AT(login_to_keep) },
	{ "--stat", NULL, NULL, FOR_DIFF, SETS_FLAG, "print a line for each file", AT(stat) },
	{ "--from", NULL, "N", FOR_DIFF, SETS_TEXT, "from that checkpoint, and not the run's start",
	  AT(from) },
	{ "--to", NULL, "N", FOR_DIFF, SETS_TEXT, "up to that checkpoint", AT(to) },
	{ "--ignored", NULL, NULL, FOR_DIFF, SETS_FLAG, "also show what git ignores", AT(ignored) },
	{ "--to", NULL, "N", FOR_UNDO, SETS_TEXT, "go back only to that checkpoint", AT(to) },
	{ "--dry-run", NULL, NULL, FOR_UNDO, SETS_FLAG, "only say what it would do", AT(dry_run) },
	{ "--protected", NULL, NULL, FOR_HELD, SETS_FLAG,
	  "the held changes to protected files; without RUN, the project's", AT(protected) },
	{ "--force", NULL, NULL, FOR_FORCE, SETS_FLAG, "also replace what you have changed since",
	  AT(force) },
	{ "--older-than", NULL, "DURATION", FOR_GC, SETS_TEXT,
	  "free what is older than this, and not 7d", AT(older_than) },
	{ "--all", NULL, NULL, FOR_GC, SETS_FLAG, "free all that is not held, however new",
	  AT(all) },
	{ "--user", NULL, "NAME", FOR_ALL, SETS_TEXT, "for root: do it as that account", AT(user) },
	{ "--help", "-h", NULL, FOR_ALL, SETS_FLAG, "print this", AT(help) },
};

struct parser {
	struct arena *arena;
	char **words;
	unsigned int groups;
	struct arguments *out;
};

static void apply(struct parser *parser, const struct option_row *option, const char *value)
{
	struct policy_request *policy = &parser->out->policy;
	void *member = (char *)parser->out + option->offset;
	const char *key = option->key;

	if (option->effect == MERGES_VARIABLE)
		key = strchr(value, '=') ? "environment.set" : "environment.pass";
	if (key)
		*ARRAY_ADD(parser->arena, &policy->flags) =
			(struct policy_flag){ option->name, key_find(key), value };
	else if (option->effect == ADDS_POLICY)
		strings_add(parser->arena, &policy->policies, value);
	else if (option->effect == SETS_TEXT)
		*(const char **)member = value;
	else
		*(bool *)member = true;
}

static const struct option_row *find(const struct parser *parser, const char *name,
				     struct error *err)
{
	struct nearest nearest = { .typed = name };

	for (size_t i = 0; i < COUNT_OF(options); i++) {
		const struct option_row *option = &options[i];

		if (!(option->groups & (parser->groups | FOR_ALL)))
			continue;
		if (text_equal(name, option->name) ||
		    (option->letter && text_equal(name, option->letter)))
			return option;
		nearest_offer(&nearest, option->name);
	}
	if (nearest_is_close(&nearest))
		error_set(err, "unknown option %s; did you mean %s?", name, nearest.best);
	else
		error_set(err, "unknown option %s; --help lists them", name);
	return NULL;
}

/* Takes "--name VALUE", "--name=VALUE", "-n VALUE" and "-nVALUE". */
static int parse_option(struct parser *parser, const char *word, struct error *err)
{
	bool is_long = word[1] == '-';
	size_t length = is_long ? strcspn(word, "=") : 2;
	const char *name = arena_copy(parser->arena, word, length);
	const char *value = word[length] ? word + length + is_long : NULL;
	const struct option_row *option = find(parser, name, err);

	if (!option)
		return -1;
	if (!option->value && value)
		return fail(err, "%s takes no value, and each option stands by itself", name);
	if (option->value && !value) {
		if (!*parser->words || text_equal(*parser->words, "--"))
			return fail(err, "%s needs a value: %s %s", name, name, option->value);
		value = *parser->words++;
	}
	apply(parser, option, value ? arena_text(parser->arena, value) : option->implied);
	return 0;
}

static bool has_separator(char *const *words)
{
	while (*words && !text_equal(*words, "--"))
		words++;
	return *words != NULL;
}

int options_parse(struct arena *arena, char **words, unsigned int groups, size_t command_at,
		  struct arguments *out, struct error *err)
{
	struct parser parser = { arena, words, groups, out };
	struct error later;
	bool in_options = true;
	int result = 0;

	while (*parser.words) {
		const char *word = *parser.words++;

		if (in_options && text_equal(word, "--")) {
			in_options = false;
		} else if (in_options && word[0] == '-' && word[1]) {
			result |= parse_option(&parser, word, result ? &later : err);
		} else {
			/* It may be the value of an unknown option, if a "--" follows. */
			in_options &= out->operands.count < command_at ||
				      (result < 0 && has_separator(parser.words));
			strings_add(arena, &out->operands, word);
			out->operands_before_separator += in_options;
		}
	}
	strings_add(arena, &out->operands, NULL);
	out->operands.count--;
	return result;
}

bool options_next(unsigned int groups, size_t *index, struct option_view *out)
{
	while (*index < COUNT_OF(options)) {
		const struct option_row *option = &options[(*index)++];

		*out = (struct option_view){ option->name, option->letter, option->value,
					     option->help };
		if (option->groups & groups)
			return true;
	}
	return false;
}

void options_print_help(unsigned int groups)
{
	struct option_view option;
	char usage[64];

	for (size_t i = 0; options_next(groups, &i, &option);) {
		text_format(usage, sizeof(usage), "%s%s%s %s", option.letter ? option.letter : "  ",
			    option.letter ? ", " : "  ", option.name,
			    option.value ? option.value : "");
		printf("  %-24s %s\n", usage, option.help);
	}
}
