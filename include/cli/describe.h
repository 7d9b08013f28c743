/* A run's first and last events, in words. The events may be NULL or damaged. */
#pragma once

#include "base/json.h"

const char *describe_command(struct arena *arena, const struct json_object *start);
const char *describe_ending(struct arena *arena, const struct json_object *exit);
