/* From the table of keys to JSON: a merged policy, and the schema of all policies. */
#pragma once

#include "base/json.h"
#include "policy/policy.h"

/* A policy that means the same as this one, without entries that later ones repeat. */
struct json_object *policy_to_json(const struct policy *policy);

struct json_object *policy_schema(void);
