/* The one table of options. Parsing and --help both read it. */
#pragma once

#include "policy/load.h"

/* Which commands take an option. */
enum option_group {
	FOR_POLICY = 1 << 0,
	FOR_RUN = 1 << 1,
	FOR_JSON = 1 << 2,
	FOR_CHECK = 1 << 3,
	FOR_LOG = 1 << 4,
	FOR_HOMES = 1 << 5,
	FOR_LOGINS = 1 << 21,
	FOR_ALL = 1 << 6,
	FOR_DIFF = 1 << 7,
	FOR_FORCE = 1 << 8,
	FOR_GC = 1 << 9,
	FOR_EXEC = 1 << 10,
	FOR_GRANT = 1 << 11,
	FOR_REVOKE = 1 << 12,
	FOR_DOCTOR = 1 << 13,
	FOR_QUEUE = 1 << 14,
	FOR_TRUST = 1 << 24,
	FOR_HELD = 1 << 15,
	FOR_UNDO = 1 << 16,
};

struct arguments {
	bool detach, output, once;
	bool save, distrust;
	bool stat, force, all, protected, ignored, dry_run;
	bool fail_on_denied, quiet, verbose, json, schema, denied, serial, follow, help;
	struct strings operands; /* with a NULL after the last */
	size_t operands_before_separator;
	const char *status_file, *learn_file;
	const char *home_to_remove, *host_file;
	const char *login_to_remove, *login_to_share, *login_to_keep;
	const char *resume, *older_than, *name, *user, *duration;
	const char *jobs, *from, *to;
	struct policy_request policy;
};

/*
 * The operand of number `command_at`, from 0, starts a command and ends the options. On failure,
 * `out` still has all that could be understood, so that --status works even then.
 */
int options_parse(struct arena *arena, char **words, unsigned int groups, size_t command_at,
		  struct arguments *out, struct error *err);

struct option_row {
	const char *name;
	const char *value; /* its name in the help; NULL if it takes none */
	const char *help;
	unsigned int groups;
	uint8_t effect;
	char letter[3];
	union {
		const char *key; /* of a policy */
		size_t offset;	 /* in `struct arguments` */
	};
};

/* The next option of those groups, or NULL. The first comes after NULL. */
const struct option_row *options_next(unsigned int groups, const struct option_row *after);

#define OPTIONS_EACH(option, groups) \
	for (const struct option_row *option = NULL; (option = options_next(groups, option));)

void options_print_help(unsigned int groups);
