/* Checks one value of a key, and fills in what it means. The caller adds the origin to errors. */
#pragma once

#include "policy/keys.h"

#define CPUS_UNIT 1000		     /* `cpus` is kept in thousandths */
#define POLICY_MAX_LOOPBACK_PORTS 64 /* for each of `publish` and `localhost` */
#define POLICY_MAX_SENSITIVE 16

/* `pattern` may be NULL. */
int value_check_pattern(const struct value_context *context, const struct rule *rule,
			const char *pattern);

int value_grant(const struct value_context *context, struct rule *rule);
int value_path_pattern(const struct value_context *context, struct rule *rule);
int value_home_file(const struct value_context *context, struct rule *rule);
int value_allowed_host(const struct value_context *context, struct rule *rule);
int value_refused_host(const struct value_context *context, struct rule *rule);
int value_variable_pattern(const struct value_context *context, struct rule *rule);
int value_variable(const struct value_context *context, struct rule *rule);
int value_syscall(const struct value_context *context, struct rule *rule);
int value_program(const struct value_context *context, struct rule *rule);

int value_path(const struct value_context *context, struct setting *setting);
int value_home(const struct value_context *context, struct setting *setting);
int value_workdir(const struct value_context *context, struct setting *setting);
int value_identity(const struct value_context *context, struct setting *setting);
int value_key_file(const struct value_context *context, struct setting *setting);
int value_duration(const struct value_context *context, struct setting *setting);
int value_size(const struct value_context *context, struct setting *setting);
int value_cpus(const struct value_context *context, struct setting *setting);
int value_tokens(const struct value_context *context, struct setting *setting);
int value_processes(const struct value_context *context, struct setting *setting);

/* For homes and presets: safe as one component of a path. */
bool value_is_plain_name(const char *name);

/*
 * import_values.c. A key in `keep` may end in one of these, or in "=> SWITCH", which becomes its
 * `value`. Its `pattern` is the rest.
 */
#define IMPORT_WHOLE ":whole"	/* its strings are not screened for credentials */
#define IMPORT_SWITCH ":switch" /* only true, false and numbers are kept */
int value_import(const struct value_context *context, struct rule *rule);
int value_import_source(const struct value_context *context, struct rule *rule);
int value_import_from(const struct value_context *context, struct rule *rule);
int value_kept_key(const struct value_context *context, struct rule *rule);

/* network_values.c: the keys for requests, ports and `sensitive`. */
int value_request(const struct value_context *context, struct rule *rule);
int value_mutation(const struct value_context *context, struct rule *rule);
int value_ref(const struct value_context *context, struct rule *rule);
int value_repo(const struct value_context *context, struct rule *rule);
int value_published_port(const struct value_context *context, struct rule *rule);
int value_localhost_port(const struct value_context *context, struct rule *rule);
int value_sensitive(const struct value_context *context, struct rule *rule);

/* "main" is "refs/heads/main". */
const char *ref_in_full(struct arena *arena, const char *ref);

/* Once all is merged: do `publish` and `localhost` fit each other, and `never`? */
int loopback_ports_check(struct arena *arena, const struct policy *policy, struct error *err);
