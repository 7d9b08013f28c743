/* Checks one value of a key, and fills in what it means. The caller adds the origin to errors. */
#pragma once

#include "policy/keys.h"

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

/* For homes and presets: safe as one component of a path. */
bool value_is_plain_name(const char *name);
