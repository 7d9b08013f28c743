/* A ./policy.json that the user has trusted stands in for a missing -p. */
#pragma once

#include "cli/commands.h"

#define TRUSTED_POLICY "policy.json"

/* Fills in call->policy. If a file is not as the record has it, shows the change and fails. */
int trust_load_policy(struct invocation *call, const struct policy_context *context,
		      struct policy_request request, const char *record_path);
