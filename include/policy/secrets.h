/* The `secrets` key: its values, and what a secret's settings come to. No real value is here. */
#pragma once

#include "policy/keys.h"

#define POLICY_MAX_SECRETS 64

int secret_value_variable(const struct value_context *context, struct setting *setting);
int secret_value_prefix(const struct value_context *context, struct setting *setting);
int secret_value_host(const struct value_context *context, struct rule *rule);

bool secret_is_name(const char *name);

/* Once all is merged: checks each secret, and hides the files that they come from. */
int secrets_settle(struct arena *arena, struct policy *policy, struct error *err);

/* The caller's variable that holds the secret; NULL if it comes from a file or a command. */
const char *secret_variable(const struct secret *secret);

/* What the box gets in place of the secret. It is the same on every run. */
const char *secret_placeholder(struct arena *arena, const struct secret *secret);

bool secret_goes_to(const struct secret *secret, const char *host, uint16_t port);

/* Is this entry of a secret's `hosts` for a host that the box cannot reach? */
bool secret_host_is_stranded(struct arena *arena, const struct policy *policy,
			     const struct rules *hosts, const struct rule *entry);

/* "the variable X", "the file Y" or "the command Z". */
const char *secret_describe_source(struct arena *arena, const struct secret *secret);
