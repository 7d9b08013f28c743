/* From a path as a policy writes it to an absolute one. */
#pragma once

#include "policy/keys.h"

/* A pattern that matches only this text. */
const char *expand_quote_wildcards(struct arena *arena, const char *text);

/* Expands `~` and `${NAME}`. A relative path starts at `from`. */
int expand_path(const struct value_context *context, const char *text, const char *from,
		const char **out);

/*
 * Fills in the rule's path, base and pattern. Only the wildcards written in `text` count: those
 * in the project's path, the home's or a variable's value are ordinary characters.
 */
int expand_pattern(const struct value_context *context, const char *text, struct rule *rule);
