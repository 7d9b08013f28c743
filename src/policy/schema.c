/* Writes the table of keys as a JSON Schema. */
#include "policy/export.h"

#include "policy/keys.h"

static struct json_object *typed(const char *type)
{
	struct json_object *schema = json_new_object();

	json_set_text(schema, "type", type);
	return schema;
}

static struct json_object *either(struct json_object *first, struct json_object *second)
{
	struct json_object *schema = json_new_object();
	struct json_object *choices = json_set(schema, "anyOf", json_new_array());

	json_append(choices, first);
	json_append(choices, second);
	return schema;
}

static struct json_object *closed_object(void)
{
	struct json_object *schema = typed("object");

	json_set_bool(schema, "additionalProperties", false);
	return schema;
}

static void add_property(struct json_object *object, const char *name, const char *help,
			 struct json_object *schema)
{
	json_set_text(schema, "description", help);
	json_set(json_member_object(object, "properties"), name, schema);
}

static struct json_object *with(struct json_object *schema, const char *keyword,
				struct json_object *value)
{
	json_set(schema, keyword, value);
	return schema;
}

static struct json_object *plain_entry(bool takes_numbers)
{
	return takes_numbers ? either(typed("string"), typed("integer")) : typed("string");
}

static struct json_object *field_schema(const struct field *field)
{
	if (field->shape == FIELD_LIST)
		return either(typed("string"), with(typed("array"), "items", typed("string")));
	if (field->shape == FIELD_COUNT)
		return with(typed("integer"), "minimum", must_have(json_object_new_int(1)));
	return typed(field->shape == FIELD_FLAG ? "boolean" : "string");
}

static struct json_object *entry_schema(const struct key *key)
{
	if (!key->fields)
		return plain_entry(key->takes_numbers);

	struct json_object *object = closed_object();

	json_append(json_set(object, "required", json_new_array()),
		    json_new_text(key->fields[0].name));
	for (const struct field *field = key->fields; field->name; field++)
		add_property(object, field->name, field->help, field_schema(field));
	return either(typed("string"), object);
}

static struct json_object *section_schema(const struct key *keys, const struct key *section);

static struct json_object *key_schema(const struct key *keys, const struct key *key)
{
	switch (key->shape) {
	case KEY_SECTION:
		return section_schema(keys, key);
	case KEY_NAMED:
		return with(typed("object"), "additionalProperties",
			    either(section_schema(key->objects->keys, NULL), typed("null")));
	case KEY_VERSION:
		return with(json_new_object(), "const", must_have(json_object_new_int(1)));
	case KEY_EXTENDS:
	case KEY_WORDS:
	case KEY_LIST:
		return either(plain_entry(key->takes_numbers),
			      with(typed("array"), "items", entry_schema(key)));
	case KEY_MAP:
		return with(typed("object"), "additionalProperties",
			    either(key->takes_objects ? either(typed("object"), typed("string")) :
							typed("string"),
				   typed("null")));
	case KEY_FLAG:
		return typed("boolean");
	case KEY_LIMIT:
		return either(typed("string"), typed("number"));
	default:
		return key->takes_null ? either(typed("string"), typed("null")) : typed("string");
	}
}

static struct json_object *section_schema(const struct key *keys, const struct key *section)
{
	struct json_object *schema = closed_object();

	if (keys == policy_keys && !section) {
		json_set_text(schema, "$schema", "http://json-schema.org/draft-07/schema#");
		json_set_text(schema, "title", "agentbox policy");
		/* Understood by editors that are based on VS Code. */
		json_set_bool(schema, "allowComments", true);
		json_set_bool(schema, "allowTrailingCommas", true);
	}
	for (const struct key *key = keys; key->name; key++)
		if (key_is_in(key, section))
			add_property(schema, key_short_name(key), key->help, key_schema(keys, key));
	return schema;
}

struct json_object *policy_schema(void)
{
	return section_schema(policy_keys, NULL);
}
