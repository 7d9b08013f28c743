/* Merges a document by the table of keys. Lists and maps add up; the later setting wins. */
#include "policy/merge.h"

#include "base/text.h"
#include "policy/devices.h"

struct merger {
	struct policy *policy;
	struct value_context context;
	const struct key *keys; /* the table in use, and what its offsets are in */
	void *owner;
};

static int add_rule(const struct merger *merger, const struct key *key, struct rule *rule)
{
	struct error *err = merger->context.err;

	if (key->shape == KEY_LIST && rule->text[0] == '!') {
		if (key->only_adds)
			return fail_at(err, &rule->origin,
				       "nothing can be taken out of \"%s\"; remove \"%s\"",
				       key->name, rule->text);
		rule->negated = true;
		rule->text++;
	}
	rule->order = merger->policy->rule_count++;
	if (key->parse_rule(&merger->context, rule) < 0)
		return fail_located(err, &rule->origin);
	*ARRAY_ADD(merger->context.arena, key_rules(key, merger->owner)) = *rule;
	return 0;
}

static int put_setting(const struct merger *merger, const struct key *key, struct setting *setting)
{
	struct setting *current = key_setting(key, merger->owner);

	if (key->parse_setting && key->parse_setting(&merger->context, setting) < 0)
		return fail_located(merger->context.err, &setting->origin);
	if (key->shape == KEY_LIMIT && setting->origin.managed && current->text &&
	    current->number < setting->number)
		return 0;
	*current = *setting;
	return 0;
}

static int read_text(const struct merger *merger, const struct node *node, const char *what,
		     const char **out)
{
	const char *text = node_text(node);

	if (!text)
		return node_wrong_type(node, what, "a string", merger->context.err);
	*out = arena_text(merger->context.arena, text);
	return 0;
}

static int read_flag(const struct merger *merger, const struct node *node, const char *what,
		     bool *out)
{
	if (!json_object_is_type(node->value, json_type_boolean))
		return node_wrong_type(node, what, "true or false", merger->context.err);
	*out = json_object_get_boolean(node->value);
	return 0;
}

/* `names` are the keys that are valid where `member` stands. */
static int unknown_key(const struct merger *merger, const struct node *member,
		       const struct strings *names)
{
	struct nearest nearest = { .typed = member->key };
	struct error *err = merger->context.err;

	ARRAY_EACH(name, names)
		nearest_offer(&nearest, *name);
	if (nearest_is_close(&nearest))
		return fail_at(err, &member->key_origin, "unknown key \"%s\"; did you mean \"%s\"?",
			       member->key, nearest.best);
	for (const struct key *key = merger->keys; key->name; key++)
		if (strchr(key->name, '.') && (text_equal(member->key, key->name) ||
					       text_equal(member->key, key_short_name(key))))
			return fail_at(err, &member->key_origin,
				       "unknown key \"%s\"; did you mean \"%s\" inside \"%.*s\"?",
				       member->key, key_short_name(key),
				       (int)strcspn(key->name, "."), key->name);
	return fail_at(err, &member->key_origin,
		       "unknown key \"%s\"; the nearest is \"%s\", and the keys here are: %s",
		       member->key, nearest.best, strings_join(merger->context.arena, names, ", "));
}

static int merge_list(const struct merger *merger, const struct key *key, const struct node *node);

static int read_inner_list(const struct merger *merger, const struct field *field,
			   const struct node *node, struct rule *rule)
{
	const struct key key = { field->name, KEY_LIST, .parse_rule = field->parse_rule };
	struct merger inner = *merger;

	inner.owner = *field_list(field, rule) = arena_alloc(merger->context.arena,
							     sizeof(struct rules));
	return merge_list(&inner, &key, node);
}

static int read_count(const struct merger *merger, const struct node *node, const char *what,
		      int64_t *out)
{
	if (!json_object_is_type(node->value, json_type_int) ||
	    json_object_get_int64(node->value) < 1)
		return fail_at(merger->context.err, &node->origin,
			       "\"%s\" takes a whole number from 1", what);
	*out = json_object_get_int64(node->value);
	return 0;
}

static int read_field(const struct merger *merger, const struct key *key, const struct node *member,
		      struct rule *rule)
{
	struct strings names = { 0 };

	for (const struct field *field = key->fields; field->name; field++) {
		if (!text_equal(field->name, member->key))
			strings_add(merger->context.arena, &names, field->name);
		else if (field->shape == FIELD_FLAG)
			return read_flag(merger, member, field->name, field_flag(field, rule));
		else if (field->shape == FIELD_COUNT)
			return read_count(merger, member, field->name, field_count(field, rule));
		else if (field->shape == FIELD_LIST)
			return read_inner_list(merger, field, member, rule);
		else
			return read_text(merger, member, field->name, field_text(field, rule));
	}
	return unknown_key(merger, member, &names);
}

static bool is_plain_entry(const struct key *key, const struct node *node)
{
	return node_text(node) ||
	       (key->takes_numbers && json_object_is_type(node->value, json_type_int));
}

static int merge_entry(const struct merger *merger, const struct key *key, const struct node *node)
{
	struct rule rule = { .origin = node->origin };

	if (is_plain_entry(key, node)) {
		rule.text = arena_text(merger->context.arena, json_object_get_string(node->value));
		return add_rule(merger, key, &rule);
	}
	if (!key->fields || !json_object_is_type(node->value, json_type_object))
		return node_wrong_type(node, key->name,
				       key->fields	  ? "strings or objects" :
				       key->takes_numbers ? "whole numbers or strings" :
							    "strings",
				       merger->context.err);
	NODE_EACH(member, node)
		if (read_field(merger, key, member, &rule) < 0)
			return -1;
	if (!rule.text)
		return fail_at(merger->context.err, &node->origin, "this entry needs a \"%s\"",
			       key->fields[0].name);
	return add_rule(merger, key, &rule);
}

static int merge_list(const struct merger *merger, const struct key *key, const struct node *node)
{
	if (is_plain_entry(key, node))
		return merge_entry(merger, key, node);
	if (!json_object_is_type(node->value, json_type_array))
		return node_wrong_type(node, key->name, "a list", merger->context.err);
	NODE_EACH(entry, node)
		if (merge_entry(merger, key, entry) < 0)
			return -1;
	return 0;
}

static int merge_map(const struct merger *merger, const struct key *key, const struct node *node)
{
	if (!json_object_is_type(node->value, json_type_object))
		return node_wrong_type(node, key->name, "an object", merger->context.err);
	NODE_EACH(member, node) {
		struct rule rule = { .text = arena_text(merger->context.arena, member->key),
				     .origin = member->key_origin };

		if (key->takes_objects && json_object_is_type(member->value, json_type_object))
			rule.value = json_render(merger->context.arena, member->value,
						 JSON_ONE_LINE);
		else if (member->value && read_text(merger, member, member->key, &rule.value) < 0)
			return -1;
		if (add_rule(merger, key, &rule) < 0)
			return -1;
	}
	return 0;
}

static int merge_setting(const struct merger *merger, const struct key *key,
			 const struct node *node)
{
	struct setting setting = { .origin = node->origin };
	bool is_number = json_object_is_type(node->value, json_type_int) ||
			 json_object_is_type(node->value, json_type_double);
	bool flag = false;

	if (key->shape == KEY_FLAG) {
		if (read_flag(merger, node, key->name, &flag) < 0)
			return -1;
		setting.text = flag ? "true" : "false";
		setting.number = flag;
	} else if (key->takes_null && !node->value) {
		setting.text = "none";
	} else if (key->shape == KEY_LIMIT && is_number) {
		setting.text = arena_printf(merger->context.arena, "%.15g",
					    json_object_get_double(node->value));
	} else if (read_text(merger, node, key->name, &setting.text) < 0) {
		return -1;
	}
	return put_setting(merger, key, &setting);
}

static int merge_words(const struct merger *merger, const struct key *key, const struct node *node)
{
	struct arena *arena = merger->context.arena;
	struct setting setting = { .origin = node->origin };

	if (node_text(node))
		strings_add(arena, &setting.words, arena_text(arena, node_text(node)));
	else if (json_object_is_type(node->value, json_type_array))
		NODE_EACH(word, node)
			if (read_text(merger, word, key->name, ARRAY_ADD(arena, &setting.words)) <
			    0)
				return -1;
	if (!setting.words.count || !*setting.words.items[0])
		return fail_at(merger->context.err, &node->origin,
			       "\"%s\" takes a program and its arguments, like [\"pass\", \"gh\"]",
			       key_short_name(key));
	setting.text = setting.words.items[0];
	return put_setting(merger, key, &setting);
}

static int check_version(const struct merger *merger, const struct node *node)
{
	if (!json_object_is_type(node->value, json_type_int) &&
	    !json_object_is_type(node->value, json_type_double))
		return node_wrong_type(node, "version", "the number 1", merger->context.err);
	if (json_object_get_double(node->value) == 1)
		return 0;
	return fail_at(merger->context.err, &node->origin,
		       "this agentbox reads version 1 only; write 1, or upgrade agentbox");
}

static int merge_section(const struct merger *merger, const struct key *section,
			 const struct node *node);

static int merge_named(const struct merger *merger, const struct key *key, const struct node *node)
{
	const struct named_objects *objects = key->objects;

	if (!json_object_is_type(node->value, json_type_object))
		return node_wrong_type(node, key->name, "an object", merger->context.err);
	NODE_EACH(member, node) {
		struct merger inner = *merger;

		if (!member->value) {
			named_remove(objects, merger->policy, member->key);
			continue;
		}
		if (!json_object_is_type(member->value, json_type_object))
			return node_wrong_type(member, member->key, "an object",
					       merger->context.err);
		inner.keys = objects->keys;
		inner.owner = named_add(&merger->context, objects, merger->policy, member->key,
					&member->key_origin);
		if (!inner.owner || merge_section(&inner, NULL, member) < 0)
			return -1;
	}
	return 0;
}

static int merge_value(const struct merger *merger, const struct key *key, const struct node *node)
{
	const char *note;

	switch (key->shape) {
	case KEY_SECTION:
		return merge_section(merger, key, node);
	case KEY_NOTE:
		return read_text(merger, node, key->name, &note);
	case KEY_VERSION:
		return check_version(merger, node);
	case KEY_EXTENDS:
		return 0;
	case KEY_LIST:
		return merge_list(merger, key, node);
	case KEY_NAMED:
		return merge_named(merger, key, node);
	case KEY_WORDS:
		return merge_words(merger, key, node);
	case KEY_MAP:
		return merge_map(merger, key, node);
	default:
		return merge_setting(merger, key, node);
	}
}

static int merge_member(const struct merger *merger, const struct key *section,
			const struct node *member)
{
	struct strings names = { 0 };

	for (const struct key *key = merger->keys; key->name; key++) {
		if (!key_is_in(key, section))
			continue;
		if (text_equal(key_short_name(key), member->key))
			return merge_value(merger, key, member);
		strings_add(merger->context.arena, &names, key_short_name(key));
	}
	return unknown_key(merger, member, &names);
}

static int merge_section(const struct merger *merger, const struct key *section,
			 const struct node *node)
{
	if (section && !json_object_is_type(node->value, json_type_object))
		return node_wrong_type(node, section->name, "an object", merger->context.err);
	for (const struct key *key = merger->keys; section && section->is_one_choice && key->name;
	     key++)
		if (key_is_in(key, section))
			*key_setting(key, merger->owner) = (struct setting){ 0 };
	NODE_EACH(member, node)
		if (merge_member(merger, section, member) < 0)
			return -1;
	return 0;
}

int merge_document(struct arena *arena, struct policy *policy, const struct node *root,
		   struct error *err)
{
	const struct merger merger = {
		policy, { arena, &policy->context, err }, policy_keys, policy
	};

	return merge_section(&merger, NULL, root);
}

int merge_text(struct arena *arena, struct policy *policy, const struct key *key, const char *text,
	       const struct origin *origin, struct error *err)
{
	const struct merger merger = {
		policy, { arena, &policy->context, err }, policy_keys, policy
	};
	char *rest = arena_text(arena, text);
	struct rule rule = { .text = rest, .origin = *origin };

	if (key->shape == KEY_NAMED)
		return device_merge_flag(&merger.context, policy, rest, origin);
	if (key->shape == KEY_MAP) {
		strsep(&rest, "=");
		rule.value = rest;
	} else if (key->shape != KEY_LIST) {
		return put_setting(&merger, key,
				   &(struct setting){ .text = rest,
						      .origin = *origin,
						      .number = key->shape == KEY_FLAG &&
								text_equal(rest, "true") });
	}
	return add_rule(&merger, key, &rule);
}
