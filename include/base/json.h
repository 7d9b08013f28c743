/* Writes and reads JSON through json-c. What is written is always valid UTF-8. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/cleanup.h"

ALWAYS_INLINE void json_release(struct json_object **value)
{
	json_object_put(*value);
}
#define AUTO_JSON __attribute__((cleanup(json_release)))

struct json_object *json_new_object(void);
struct json_object *json_new_array(void);

/* Bytes that are not UTF-8 become U+FFFD. NULL gives null. */
struct json_object *json_new_text(const char *text);

/* These take `value` over, and return it. */
struct json_object *json_set(struct json_object *object, const char *key,
			     struct json_object *value);
struct json_object *json_append(struct json_object *array, struct json_object *value);

void json_set_text(struct json_object *object, const char *key, const char *text);
void json_set_number(struct json_object *object, const char *key, int64_t number);
void json_set_bool(struct json_object *object, const char *key, bool flag);
void json_set_seconds(struct json_object *object, const char *key, int64_t milliseconds);

/* The object under `key`, which is added if it is not there. */
struct json_object *json_member_object(struct json_object *object, const char *key);

/* NULL if `object` is not an object or lacks the member; for text, also if it is no string. */
struct json_object *json_get(const struct json_object *object, const char *key);
const char *json_get_text(const struct json_object *object, const char *key);

/* A string in JSON's quotes, escaped as by json_render(). */
const char *json_quoted(struct arena *arena, const char *text);

enum json_layout { JSON_ONE_LINE, JSON_INDENTED };

/* The text ends with a newline, and every character that could act on a terminal is escaped. */
char *json_render(struct arena *arena, struct json_object *value, enum json_layout layout);
