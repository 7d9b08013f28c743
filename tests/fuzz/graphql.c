/* GraphQL, bare and in JSON. Nothing that is understood may hide a mutation that follows it. */
#include "fuzz.h"

#include "net/http/graphql.h"

/* Each mutation, with its arguments. */
static struct strings described(struct arena *arena, const struct graphql_request *request)
{
	struct strings calls = { 0 };

	ARRAY_EACH(call, &request->mutations) {
		const char *text = call->name;

		REQUIRE(text_made_of(text, TEXT_LETTERS TEXT_DIGITS "_"));
		ARRAY_EACH(argument, &call->arguments)
			text = arena_printf(arena, "%.999s %s", text, argument->name);
		strings_add(arena, &calls, text);
	}
	return calls;
}

static bool has(const struct strings *calls, const char *wanted)
{
	ARRAY_EACH(call, calls)
		if (text_equal(*call, wanted))
			return true;
	return false;
}

static void compare_in_json(struct arena *arena, const char *document, const struct strings *calls)
{
	AUTO_JSON struct json_object *object = json_new_object();
	struct graphql_request request = { 0 };

	json_set_text(object, "query", document);

	char *body = json_render(arena, object, JSON_ONE_LINE);

	REQUIRE(!graphql_read_json(arena, (struct bytes){ body, strlen(body) }, &request));

	struct strings again = described(arena, &request);

	REQUIRE(text_equal(strings_join(arena, calls, ","), strings_join(arena, &again, ",")));
}

void fuzz(struct arena *arena, struct bytes input)
{
	struct graphql_request request = { 0 };
	struct graphql_request longer = { 0 };

	(void)graphql_read_json(arena, input, &(struct graphql_request){ 0 });
	if (graphql_read_document(arena, input.data, NULL, &request))
		return;
	REQUIRE(!graphql_read_document(
		arena, arena_printf(arena, "%s\nmutation{last(input:{state:A})}", input.data), NULL,
		&longer));

	struct strings calls = described(arena, &request);
	struct strings more = described(arena, &longer);

	compare_in_json(arena, input.data, &calls);
	REQUIRE(more.count == calls.count + 1 && has(&more, "last state"));
	ARRAY_EACH(call, &calls)
		REQUIRE(has(&more, *call));
}
