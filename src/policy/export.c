/* Writes a merged policy as a policy. */
#include "policy/export.h"

#include "base/text.h"
#include "policy/keys.h"

static struct json_object *entry_to_json(struct arena *arena, const struct key *key,
					 const struct rule *rule)
{
	const char *text = arena_printf(arena, "%s%s", rule->negated ? "!" : "", rule->text);

	if (!key->fields)
		return json_new_text(text);

	AUTO_JSON struct json_object *entry = json_new_object();

	json_set_text(entry, key->fields[0].name, text);
	for (const struct field *field = key->fields + 1; field->name; field++) {
		if (field->is_flag && *field_flag(field, rule))
			json_set_bool(entry, field->name, true);
		if (!field->is_flag && *field_text(field, rule))
			json_set_text(entry, field->name, *field_text(field, rule));
	}
	return json_object_object_length(entry) == 1 ? json_new_text(text) : json_object_get(entry);
}

/*
 * JSON keeps no order between two keys. `read` is written after `write`, and `set` after
 * `pass`; an entry of the second that a later one of the first replaced must be left out.
 */
static bool lost_to_other_key(const struct policy *policy, const struct rules *rules,
			      const struct rule *rule)
{
	if (rules == &policy->read && !rule->negated) {
		const struct rule *winner = NULL;

		ARRAY_EACH(later, &policy->write)
			if (later->order > rule->order && text_equal(later->path, rule->path) &&
			    text_equal(later->target ? later->target : "",
				       rule->target ? rule->target : ""))
				winner = later;
		return winner && !winner->negated;
	}
	if (rules == &policy->set)
		ARRAY_EACH(later, &policy->pass)
			if (later->order > rule->order && text_equal(later->text, rule->text) &&
			    rule_in_force(&policy->pass, later) && getenv(rule->text))
				return true;
	return false;
}

/* Of equal entries the last is kept, which changes nothing that the list covers. */
static struct json_object *list_to_json(const struct policy *policy, const struct key *key,
					const struct rules *rules)
{
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_JSON struct json_object *by_text = json_new_object();
	struct json_object *list = json_new_array();

	ARRAY_EACH(rule, rules) {
		if (lost_to_other_key(policy, rules, rule))
			continue;

		struct json_object *entry = entry_to_json(&arena, key, rule);
		const char *text = json_render(&arena, entry, JSON_ONE_LINE);

		json_object_object_del(by_text, text);
		json_set(by_text, text, entry);
	}
	json_object_object_foreach(by_text, text, entry) {
		(void)text;
		json_append(list, json_object_get(entry));
	}
	return list;
}

static struct json_object *map_to_json(const struct policy *policy, const struct rules *rules)
{
	struct json_object *map = json_new_object();

	ARRAY_EACH(rule, rules) {
		json_object_object_del(map, rule->text);
		if (!lost_to_other_key(policy, rules, rule))
			json_set_text(map, rule->text, rule->value);
	}
	return map;
}

static struct json_object *keys_to_json(const struct policy *policy, const struct key *keys,
					const void *owner);

static struct json_object *devices_to_json(const struct policy *policy)
{
	struct json_object *devices = json_new_object();

	ARRAY_EACH(device, &policy->devices)
		json_set(devices, device->name, keys_to_json(policy, device_keys, device));
	return devices;
}

/* NULL if the policy says nothing under this key. */
static struct json_object *value_to_json(const struct policy *policy, const struct key *key,
					 const void *owner)
{
	const struct rules *rules = key_rules(key, owner);
	const struct setting *setting = key_setting(key, owner);

	switch (key->shape) {
	case KEY_VERSION:
		return must_have(json_object_new_int(1));
	case KEY_LIST:
		return rules->count ? list_to_json(policy, key, rules) : NULL;
	case KEY_MAP:
		return rules->count ? map_to_json(policy, rules) : NULL;
	case KEY_DEVICES:
		return policy->devices.count ? devices_to_json(policy) : NULL;
	case KEY_TEXT:
	case KEY_LIMIT:
		return json_new_text(setting->text);
	case KEY_FLAG:
		return setting->text ? must_have(json_object_new_boolean(setting->number != 0)) :
				       NULL;
	default:
		return NULL;
	}
}

static struct json_object *keys_to_json(const struct policy *policy, const struct key *keys,
					const void *owner)
{
	struct json_object *root = json_new_object();
	const char *section = "";

	for (const struct key *key = keys; key->name; key++) {
		struct json_object *value = value_to_json(policy, key, owner);

		if (key->shape == KEY_SECTION)
			section = key->name;
		if (value)
			json_set(key_is_in(key, NULL) ? root : json_member_object(root, section),
				 key_short_name(key), value);
	}
	return root;
}

struct json_object *policy_to_json(const struct policy *policy)
{
	return keys_to_json(policy, policy_keys, policy);
}
