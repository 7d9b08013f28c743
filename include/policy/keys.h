/* The one table of keys. Parsing, validation, `check` and the JSON Schema all read it. */
#pragma once

#include "policy/policy.h"

enum key_shape {
	KEY_SECTION, /* an object of further keys */
	KEY_NOTE,    /* a string for people or editors */
	KEY_VERSION,
	KEY_EXTENDS,
	KEY_LIST,  /* struct rules, from strings or from objects with `fields` */
	KEY_MAP,   /* struct rules, from an object of strings */
	KEY_TEXT,  /* struct setting */
	KEY_FLAG,  /* struct setting, from true or false */
	KEY_LIMIT, /* struct setting, from a string or a number; the managed one is a ceiling */
	KEY_WORDS, /* struct setting, from a command and its arguments */
	KEY_NAMED, /* an object of named objects */
};

struct value_context {
	struct arena *arena;
	const struct policy_context *policy;
	struct error *err;
};

/* A member of a list's entry in its object form. The first is what the string form gives. */
struct field {
	const char *name;
	enum { FIELD_TEXT, FIELD_FLAG, FIELD_COUNT, FIELD_LIST } shape;
	uint16_t offset; /* in struct rule */
	const char *help;
	int (*parse_rule)(const struct value_context *context, struct rule *rule); /* for a list */
};

/* The objects of a KEY_NAMED key, such as the devices or the secrets. */
struct named_objects {
	const struct key *keys;
	size_t offset; /* of their array in struct policy */
	size_t size;   /* of each, which starts as struct named does */
	bool (*is_name)(const char *name);
	const char *bad_name; /* follows the name in the error */
};

struct named {
	const char *name;
	struct origin origin;
};

#define NAMED_OBJECTS(member) \
	offsetof(struct policy, member), sizeof(*((struct policy *)0)->member.items)

/* Finds or adds an object. NULL, with the error, if the name is not valid. */
void *named_add(const struct value_context *context, const struct named_objects *objects,
		struct policy *policy, const char *name, const struct origin *origin);
void named_remove(const struct named_objects *objects, struct policy *policy, const char *name);

/* NULL past the last. */
struct named *named_at(const struct named_objects *objects, const struct policy *policy,
		       size_t index);

struct key {
	const char *name; /* with its section: "filesystem.read" */
	enum key_shape shape : 8;
	bool only_adds; /* no "!" */
	bool takes_numbers;
	bool takes_null;    /* which is read as "none" */
	bool takes_objects; /* a map whose values may be JSON objects, which are kept as text */
	bool is_one_choice; /* a section whose settings replace all earlier ones */
	uint16_t offset;    /* in the owner: struct policy, or a named object */
	const char *help;
	union { /* by shape */
		int (*parse_rule)(const struct value_context *context, struct rule *rule);
		int (*parse_setting)(const struct value_context *context, struct setting *setting);
		const struct named_objects *objects;
	};
	const struct field *fields; /* ends with a NULL name */
};

/* Each ends with a NULL name. A section comes before its keys. */
extern const struct key policy_keys[];
extern const struct key device_keys[];
extern const struct named_objects device_objects;

const struct key *key_find(const char *name);

/* A line for each list and number in a host's or a sensitive path's entry: "push: a, b". */
struct strings key_describe_fields(struct arena *arena, const struct rule *rule);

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

static inline int64_t *field_count(const struct field *field, const struct rule *rule)
{
	return (void *)((const char *)rule + field->offset);
}

static inline struct rules **field_list(const struct field *field, const struct rule *rule)
{
	return (void *)((const char *)rule + field->offset);
}

static inline const char **field_text(const struct field *field, const struct rule *rule)
{
	return (void *)((const char *)rule + field->offset);
}
