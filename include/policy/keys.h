/* The one table of keys. Parsing, validation, `check` and the JSON Schema all read it. */
#pragma once

#include "policy/policy.h"

enum key_shape {
	KEY_SECTION, /* an object of further keys */
	KEY_NOTE,    /* a string for people or editors */
	KEY_VERSION,
	KEY_EXTENDS,
	KEY_LIST,    /* struct rules, from strings or from objects with `fields` */
	KEY_MAP,     /* struct rules, from an object of strings */
	KEY_TEXT,    /* struct setting */
	KEY_FLAG,    /* struct setting, from true or false */
	KEY_LIMIT,   /* struct setting, from a string or a number; the managed one is a ceiling */
	KEY_DEVICES, /* an object of named objects, each with device_keys */
};

/* A member of a list's entry in its object form. The first is what the string form gives. */
struct field {
	const char *name;
	bool is_flag;
	size_t offset; /* in struct rule */
	const char *help;
};

struct value_context {
	struct arena *arena;
	const struct policy_context *policy;
	struct error *err;
};

struct key {
	const char *name; /* with its section: "filesystem.read" */
	enum key_shape shape;
	const char *help;
	size_t offset; /* in the owner: struct policy, or struct device */
	int (*parse_rule)(const struct value_context *context, struct rule *rule);
	int (*parse_setting)(const struct value_context *context, struct setting *setting);
	const struct field *fields; /* ends with a NULL name */
	bool only_adds;		    /* no "!" */
};

/* Each ends with a NULL name. A section comes before its keys. */
extern const struct key policy_keys[];
extern const struct key device_keys[];

const struct key *key_find(const char *name);

/* The name without its section. */
const char *key_short_name(const struct key *key);

/* Is `key` directly in `section`? NULL is the top level. */
bool key_is_in(const struct key *key, const struct key *section);

static inline struct rules *key_rules(const struct key *key, const void *owner)
{
	return (void *)((const char *)owner + key->offset);
}

static inline struct setting *key_setting(const struct key *key, const void *owner)
{
	return (void *)((const char *)owner + key->offset);
}

static inline bool *field_flag(const struct field *field, const struct rule *rule)
{
	return (void *)((const char *)rule + field->offset);
}

static inline const char **field_text(const struct field *field, const struct rule *rule)
{
	return (void *)((const char *)rule + field->offset);
}
