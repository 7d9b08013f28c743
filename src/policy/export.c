/* Writes a merged policy back as one JSON policy that means the same. */
#include "policy/export.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/keys.h"
#include "policy/secrets.h"

static struct json_object *inner_list_to_json(struct arena *arena, const struct rules *rules)
{
	struct json_object *list = json_new_array();

	ARRAY_EACH(rule, rules)
		json_append(list, json_new_text(rule_as_written(arena, rule)));
	return list;
}

static struct json_object *entry_to_json(struct arena *arena, const struct key *key,
					 const struct rule *rule)
{
	const char *text = rule_as_written(arena, rule);

	if (!key->fields)
		return json_new_text(text);

	AUTO_JSON struct json_object *entry = json_new_object();

	json_set_text(entry, key->fields[0].name, text);
	for (const struct field *field = key->fields + 1; field->name; field++) {
		if (field->shape == FIELD_COUNT && *field_count(field, rule))
			json_set_number(entry, field->name, *field_count(field, rule));
		if (field->shape == FIELD_LIST && *field_list(field, rule))
			json_set(entry, field->name,
				 inner_list_to_json(arena, *field_list(field, rule)));
		if (field->shape == FIELD_FLAG && *field_flag(field, rule))
			json_set_bool(entry, field->name, true);
		if (field->shape == FIELD_TEXT && *field_text(field, rule))
			json_set_text(entry, field->name, *field_text(field, rule));
	}
	return json_object_object_length(entry) == 1 ? json_new_text(text) : json_object_get(entry);
}

/* A later entry of `rules` that has taken the grant's place, or NULL. */
static const struct rule *successor(const struct rules *rules, const struct rule *grant)
{
	const char *place = grant->target ? grant->target : grant->path;

	ARRAY_EACH(later, rules)
		if (later->order > grant->order && !later->negated && !grant->negated &&
		    text_equal(later->target ? later->target : later->path, place) &&
		    (!later->optional || text_equal(later->path, grant->path)) &&
		    !rule_is_taken_out(rules, later))
			return later;
	return NULL;
}

/*
 * JSON keeps no order between two keys. Grants are written as `write`, `review`, `append`,
 * `direct`, `read`, and `set` after `pass`; an entry that a later one under an earlier key replaced
 * must be left out.
 */
static bool lost_to_other_key(const struct policy *policy, const struct rules *rules,
			      const struct rule *rule)
{
	const struct rules *grants[] = { &policy->write, &policy->review, &policy->append,
					 &policy->direct, &policy->read };

	for (size_t own = 0; own < COUNT_OF(grants); own++)
		for (size_t i = 0; rules == grants[own] && i < own; i++)
			if (successor(grants[i], rule))
				return true;
	if (rules == &policy->set)
		ARRAY_EACH(later, &policy->pass)
			if (later->order > rule->order && text_equal(later->text, rule->text) &&
			    rule_in_force(&policy->pass, later) && getenv(rule->text))
				return true;
	return false;
}

/* Of equal entries the last is kept, which changes nothing that the list covers. */
static void put_entry(struct json_object *by_text, const struct key *key, const struct rule *rule)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct json_object *entry = entry_to_json(&arena, key, rule);
	const char *text = json_render(&arena, entry, JSON_ONE_LINE);

	json_object_object_del(by_text, text);
	json_set(by_text, text, entry);
}

/* Where a "!" cuts a hole in the one grant that replaced a `read` grant, the `read` still holds. */
static void put_remains(struct json_object *by_text, const struct policy *policy,
			const struct key *key, const struct rule *rule)
{
	const struct rules *lists[] = { &policy->write, &policy->review, &policy->append,
					&policy->direct };
	const struct rules *list = NULL;
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		if (successor(lists[i], rule) && ++count)
			list = lists[i];
	if (count != 1 || rule->target)
		return;

	const struct rule *winner = successor(list, rule);

	ARRAY_EACH(hole, list)
		if (hole > winner && hole->negated && path_within(hole->path, rule->path))
			put_entry(by_text, key,
				  &(struct rule){ .text = hole->text, .optional = true });
}

static struct json_object *list_to_json(const struct policy *policy, const struct key *key,
					const struct rules *rules)
{
	AUTO_JSON struct json_object *by_text = json_new_object();
	AUTO_ARENA struct arena arena = { 0 };
	struct json_object *list = json_new_array();

	ARRAY_EACH(rule, rules) {
		if (!lost_to_other_key(policy, rules, rule))
			put_entry(by_text, key, rule);
		else if (rules == &policy->read)
			put_remains(by_text, policy, key, rule);
		/* Only a shipped preset may give a secret an unreachable host: take it out. */
		if (key->parse_rule == secret_value_host &&
		    secret_host_is_stranded(&arena, policy, rules, rule))
			put_entry(by_text, key,
				  &(struct rule){ .text = rule->text, .negated = true });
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

static struct json_object *named_to_json(const struct policy *policy,
					 const struct named_objects *objects)
{
	struct json_object *all = NULL;
	const struct named *object;

	for (size_t i = 0; (object = named_at(objects, policy, i)); i++) {
		all = all ? all : json_new_object();
		json_set(all, object->name, keys_to_json(policy, objects->keys, object));
	}
	return all;
}

static struct json_object *words_to_json(const struct strings *words)
{
	struct json_object *list = json_new_array();

	ARRAY_EACH(word, words)
		json_append(list, json_new_text(*word));
	return list;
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
	case KEY_NAMED:
		return named_to_json(policy, key->objects);
	case KEY_WORDS:
		return setting->text ? words_to_json(&setting->words) : NULL;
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
