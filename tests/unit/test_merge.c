/* Reading and merging policies. */
#include "unit.h"

#include "policy/document.h"
#include "policy/export.h"

static const char *exported(struct arena *arena, struct strings texts)
{
	struct policy policy;

	assert_int_equal(load_policies(arena, texts, &policy), 0);

	AUTO_JSON struct json_object *json = policy_to_json(&policy);

	return json_render(arena, json, JSON_ONE_LINE);
}

static const char *random_list(struct arena *arena, uint64_t *seed, const char *const values[4])
{
	struct strings entries = { 0 };

	for (size_t count = roll(seed, 4); count > 0; count--)
		strings_add(arena, &entries,
			    arena_printf(arena, "\"%s%s\"", roll(seed, 4) ? "" : "!",
					 values[roll(seed, 4)]));
	return strings_join(arena, &entries, ",");
}

static const char *random_policy(struct arena *arena, uint64_t *seed)
{
	static const char *const paths[] = { "a", "a/b", "~/c", "/opt" };
	static const char *const hosts[] = { "a.t", "*.t", "b.t:22", "*" };
	static const char *const names[] = { "A", "B*", "TERM", "C" };
	static const char *const extras[] = { "\"nesting\": true", "\"nesting\": false",
					      "\"limits\": {\"timeout\": 5}",
					      "\"limits\": {\"timeout\": \"1h\"}",
					      "\"version\": 1" };
	const char *read = random_list(arena, seed, paths);
	const char *write = random_list(arena, seed, paths);
	const char *allow = random_list(arena, seed, hosts);
	const char *pass = random_list(arena, seed, names);
	size_t variable = roll(seed, 9);

	return arena_printf(arena,
			    "{\"filesystem\": {\"read\": [%s], \"write\": [%s]}, \"network\": "
			    "{\"allow\": [%s]}, "
			    "\"environment\": {\"pass\": [%s], \"set\": {\"V%zu\": \"%zu\"}}, %s}",
			    read, write, allow, pass, variable % 3, variable, PICK(seed, extras));
}

static struct strings random_policies(struct arena *arena, uint64_t *seed)
{
	struct strings texts = { 0 };

	for (size_t count = 2 + roll(seed, 3); count > 0; count--)
		strings_add(arena, &texts, random_policy(arena, seed));
	return texts;
}

TEST(a_merged_policy_merges_to_itself)
{
	uint64_t seed = 4;

	for (int round = 0; round < 1000; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		const char *merged = exported(&arena, random_policies(&arena, &seed));

		assert_string_equal(exported(&arena, (struct strings){ &merged, 1, 1 }), merged);
	}
}

TEST(the_later_setting_wins_and_lists_keep_their_order)
{
	uint64_t seed = 5;

	for (int round = 0; round < 1000; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct strings texts = random_policies(&arena, &seed);
		struct policy all;
		struct policy one;
		const char *timeout = "";
		size_t next = 0;

		assert_int_equal(load_policies(&arena, texts, &all), 0);
		ARRAY_EACH(text, &texts) {
			assert_int_equal(load_policy(&arena, *text, &one), 0);
			timeout = one.timeout.text ? one.timeout.text : timeout;
			ARRAY_EACH(rule, &one.write) {
				assert_string_equal(all.write.items[next].path, rule->path);
				assert_int_equal(all.write.items[next++].negated, rule->negated);
			}
		}
		assert_int_equal(all.write.count, next);
		assert_string_equal(all.timeout.text ? all.timeout.text : "", timeout);
	}
}

TEST(only_the_policys_own_wildcards_count)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct policy policy;

	assert_int_equal(
		load_policy(&arena, "{\"never\": {\"read\": [\"x\", \"./k/*.pem\", \"*/${PWD}\"]}}",
			    &policy),
		0);
	assert_null(policy.never_read.items[0].pattern);
	assert_string_equal(policy.never_read.items[1].base, "/home/u/a[b]/k");
	assert_string_equal(policy.never_read.items[1].pattern, "*.pem");
	assert_string_equal(policy.never_read.items[2].pattern, "*/home/u/a\\[b]");
}

/* The scan and json-c must agree on every text that the scan lets through. */
TEST(damaged_text_parses_or_fails_with_a_position)
{
	static const char sample[] =
		"{\"a\": [1, -2.5e3, true, null, {\"b\": \"\\u00e9\\n\"},], /* c */\n"
		"\"d\": {}, // e\n\"f\": \"\xc3\xa9\"}";
	static const char damage[] = "{}[]\",:/*\\ \n0-.eaub\xc3";
	uint64_t seed = 6;
	int parsed = 0;

	for (int round = 0; round < 50000; round++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct bytes text = { arena_text(&arena, sample), strlen(sample) };
		struct node root;
		struct error err;

		for (size_t count = 1 + roll(&seed, 3); count > 0; count--) {
			size_t at = 4 + roll(&seed, text.length - 4);

			text.data[at] = PICK(&seed, damage);
		}
		if (document_parse(&arena, text, &(struct origin){ .file = "f" }, &root, &err) ==
		    0) {
			json_object_put(root.value);
			parsed++;
		} else if (!text_after(err.text, "f:") || !strchr(TEXT_DIGITS, err.text[2])) {
			fail_msg("%s for %s", err.text, text.data);
		}
	}
	assert_in_range(parsed, 500, 49500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_merged_policy_merges_to_itself),
		cmocka_unit_test(the_later_setting_wins_and_lists_keep_their_order),
		cmocka_unit_test(only_the_policys_own_wildcards_count),
		cmocka_unit_test(damaged_text_parses_or_fails_with_a_position),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
