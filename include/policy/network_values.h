/* Checks the values of the keys for requests, ports and `sensitive`. */
#pragma once

#include "policy/keys.h"

#define POLICY_MAX_LOOPBACK_PORTS 64 /* for each of `publish` and `localhost` */
#define POLICY_MAX_SENSITIVE 16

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
