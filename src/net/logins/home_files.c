/* Reads a login's values out of a JSON file that a box wrote, and puts them in. */
#include "net/logins/home_files.h"

#include "base/text.h"

struct json_object *home_file_parse(struct bytes text)
{
	enum { MAX_DEPTH = 128 };
	const char *past_mark = text_after(text.data, "\xef\xbb\xbf");
	const char *start = past_mark ? past_mark : text.data;

	if (!text.length)
		return json_new_object();

	struct json_tokener *tokener = must_have(json_tokener_new_ex(MAX_DEPTH));
	AUTO_JSON struct json_object *contents = json_tokener_parse_ex(tokener, start, -1);

	json_tokener_free(tokener);
	return json_object_is_type(contents, json_type_object) ? json_object_get(contents) : NULL;
}

void home_file_collect(struct json_object *pattern, const struct json_object *contents,
		       struct json_object *found)
{
	AUTO_ARENA struct arena arena = { 0 };

	json_object_object_foreach(pattern, key, wanted) {
		struct json_object *value = json_get(contents, key);
		const char *name = login_reference(&arena, wanted);

		if (json_object_is_type(wanted, json_type_object))
			home_file_collect(wanted, value, found);
		else if (name && value)
			json_set(found, name, json_object_get(value));
	}
}

static bool is_unset(const struct json_object *value)
{
	return !value ||
	       (json_object_is_type(value, json_type_boolean) && !json_object_get_boolean(value));
}

void home_file_fill(struct json_object *pattern, struct json_object *facts,
		    struct json_object *contents)
{
	AUTO_ARENA struct arena arena = { 0 };

	json_object_object_foreach(pattern, key, wanted) {
		struct json_object *old = json_get(contents, key);
		const char *name = login_reference(&arena, wanted);
		AUTO_JSON struct json_object *value = NULL;

		if (json_object_is_type(wanted, json_type_object)) {
			value = json_object_is_type(old, json_type_object) ? json_object_get(old) :
									     json_new_object();
			home_file_fill(wanted, facts, value);
			if (json_object_object_length(value) == 0)
				continue;
		} else if (name) {
			value = fields_find(facts, name);
		} else if (is_unset(old)) {
			value = json_object_get(wanted);
		}
		if (value)
			json_set(contents, key, json_object_get(value));
	}
}

void home_file_clear(struct json_object *pattern, struct json_object *contents)
{
	json_object_object_foreach(pattern, key, wanted) {
		(void)wanted;
		json_object_object_del(contents, key);
	}
}
