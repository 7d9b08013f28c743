/*
 * A token endpoint's answer, then after a "====" a box's request, and a file in its home. What a
 * box is given must hold no token.
 */
#include "fuzz.h"

#include "net/logins/home_files.h"

#define POLICY                                                                                   \
	"{\"network\": {\"allow\": [\"a.test\"]}, \"logins\": {\"a\": {\"hosts\": [\"a.test\"]," \
	" \"endpoint\": \"https://a.test/token\", \"fields\": [\"account\"],"                    \
	" \"tokens\": {\"access_token\": \"\", \"refresh_token\": \"r-\", \"id_token\": \"\"},"  \
	" \"files\": {\"~/a\": {\"oauth\": {\"access\": \"${access_token}\", \"seen\": true},"   \
	" \"refresh\": \"${refresh_token}\", \"who\": \"${id_token.a.b}\"}}}}}"
#define TOKEN "REAL-SECRET"

static void try_request(struct arena *arena, struct bytes body, bool is_form)
{
	AUTO_JSON struct json_object *fields = fields_parse(arena, body, is_form);
	const char *sent = fields ? fields_render(arena, fields, is_form) : "";
	AUTO_JSON struct json_object *again =
		fields_parse(arena, (struct bytes){ (char *)sent, strlen(sent) }, is_form);
	const char *type = json_get_text(fields, "grant_type");

	/* The server must read the grant that was judged. */
	if (type && again && text_made_of(type, TEXT_LETTERS "_"))
		REQUIRE(text_equal(type, json_get_text(again, "grant_type")));
}

static void try_file(const struct login *login, struct json_object *facts, struct bytes text)
{
	AUTO_JSON struct json_object *pattern = json_tokener_parse(login->files.items->value);
	AUTO_JSON struct json_object *contents = home_file_parse(text);
	AUTO_JSON struct json_object *found = json_new_object();

	if (!contents)
		return;
	home_file_fill(pattern, facts, contents);
	home_file_collect(pattern, contents, found);
	REQUIRE(!json_get(facts, "access_token") ||
		strstr(json_get_text(found, "access_token"), LOGIN_MARK));
	home_file_clear(pattern, contents);
	REQUIRE(!json_get(contents, "oauth"));
}

void fuzz(struct arena *arena, struct bytes input)
{
	static const struct inflater zlib = { .inflateInit2_ = inflateInit2_,
					      .inflate = inflate,
					      .inflateEnd = inflateEnd };
	const struct login *login = fuzz_fixed_policy(POLICY)->logins.items;
	AUTO_JSON struct json_object *record = json_tokener_parse(
		"{\"tokens\": {\"refresh_token\": \"" TOKEN "\"}, \"facts\": {}}");
	struct endpoint_answer answer = { 0 };

	if (endpoint_answer_parse(&zlib, fuzz_part(arena, &input), true, &answer) == PARSE_DONE &&
	    answer.fields)
		(void)record_absorb(login, record, answer.fields);
	json_object_put(answer.fields);
	(void)record_is_fresh(record);
	REQUIRE(!strstr(record_answer(arena, login, record), TOKEN));

	struct bytes request = fuzz_part(arena, &input);

	try_request(arena, request, false);
	try_request(arena, request, true);
	(void)login_route(arena, login, "a.test", 443, arena_printf(arena, "/%s", request.data));
	try_file(login, json_get(record, "facts"), fuzz_part(arena, &input));
}
