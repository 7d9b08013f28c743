/*
 * TOML, read into json-c's values and written from them. Numbers and dates are json-c doubles that
 * keep their text, so they are written back as they were read.
 */
#pragma once

#include "base/json.h"

#define TOML_MAX_DEPTH 32

/* `text` is UTF-8. Returns the top table; or NULL, with `fault` pointing into the text. */
struct json_object *toml_parse(struct arena *arena, const char *text, const char **fault);

const char *toml_render(struct arena *arena, struct json_object *table);
