/*
 * Judges the mutations of a GraphQL request and their arguments, and the fields of a JSON body.
 * Runs in the gateway, on what the box sent. It also records the ids of the pull requests and
 * issues that a box opens, which are what a rule's "=own" stands for.
 */
#include "base/text.h"
#include "net/http/graphql.h"
#include "net/http/ledger.h"
#include "net/http/session.h"
#include "net/ownership.h"
#include "policy/document.h"

#define CREATING_MUTATIONS "createPullRequest createIssue addProjectV2ItemById"
#define CREATED_IDS ".pullRequest.id .issue.id .item.id"

static void record_id(struct session *session, const char *id)
{
	AUTO_ARENA struct arena arena = { 0 };

	ledger_add(session->gateway, LEDGER_LASTING,
		   arena_printf(&arena, OWNED_ID, session->host, id));
}

static void find_graphql_id(void *session, const char *path, const char *value)
{
	const char *key = text_after(path, ".data.");

	if (key && value && text_in_words(strchrnul(key, '.'), CREATED_IDS))
		record_id(session, value);
}

static void find_rest_id(void *session, const char *path, const char *value)
{
	if (value && text_equal(path, ".node_id"))
		record_id(session, value);
}

void check_fields_note_answer(struct session *session, int status)
{
	const struct exchange *exchange = &session->exchange;

	if (exchange->creates && status == (exchange->verdict.kind == REQUEST_GRAPHQL ? 200 : 201))
		respond_scan_answer(session, exchange->verdict.kind == REQUEST_GRAPHQL ?
						     find_graphql_id :
						     find_rest_id);
}

/* Returns why the arguments do not fit one rule's list of fields, or NULL. */
static const char *misfit(struct session *session, struct arena *arena, const char *fields,
			  const struct graphql_arguments *arguments)
{
	bool has_own = false;
	char own[128];

	ARRAY_EACH(argument, arguments) {
		if (text_made_of(argument->name, TEXT_LETTERS TEXT_DIGITS "_-") &&
		    text_in_words(argument->name, fields))
			continue;
		if (!text_format(own, sizeof(own), "%s=own", argument->name) ||
		    !text_in_words(own, fields))
			return arena_printf(arena, "with the field %.64s", argument->name);
		if (!argument->value ||
		    !ledger_has(session->gateway, LEDGER_LASTING,
				arena_printf(arena, OWNED_ID, session->host, argument->value)))
			return "on what no box has opened";
		has_own = true;
	}
	return has_own || !strchr(fields, '=') ? NULL : "without the id of what a box has opened";
}

/* Returns the last entry's misfit, unless the arguments fit one of the entries. */
static const char *misfit_of_all(struct session *session, struct arena *arena,
				 const struct rules *entries,
				 const struct graphql_arguments *arguments)
{
	const char *fault = NULL;

	ARRAY_EACH(entry, entries)
		if (!(fault = misfit(session, arena, entry->fields, arguments)))
			break;
	return fault;
}

static const char *find_mutations(struct arena *arena, struct exchange *exchange, struct bytes body,
				  struct graphql_request *request)
{
	struct strings documents = url_query_values(arena, exchange->verdict.query, "query");
	const char *fault = NULL;

	if (memchr(body.data, 0, body.length))
		return "a zero byte in its body";
	if (body.length && check_has_type(exchange, "application/json"))
		return graphql_read_json(arena, body, request);
	if (body.length)
		strings_add(arena, &documents, arena_copy(arena, body.data, body.length));
	ARRAY_EACH(document, &documents)
		fault = fault ? fault : graphql_read_document(arena, *document, NULL, request);
	return fault;
}

static bool refuses_mutation(struct session *session, const struct graphql_call *call)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct ruling ruling = terms_mutation(&session->terms, call->name);
	struct rules entries = terms_fields(&arena, &session->terms, NULL,
					    url_read_name(&arena, call->name));
	const char *fault = ruling.allowed ?
				    misfit_of_all(session, &arena, &entries, &call->arguments) :
				    "";

	session->exchange.verdict.ruling = ruling;
	if (fault)
		answer_refusal(session, 403, CAUSE_RULED, ruling.rule,
			       arena_printf(&arena, "no rule allows the mutation %s%s%s",
					    call->name, *fault ? " " : "", fault));
	return fault != NULL;
}

enum parse_result check_graphql(struct session *session, struct bytes body)
{
	struct exchange *exchange = &session->exchange;
	/* Parsed, a body is many times its size, and an exchange may last. */
	AUTO_ARENA struct arena scratch = { 0 };
	struct graphql_request request = { 0 };
	const char *fault = find_mutations(&scratch, exchange, body, &request);

	if (fault)
		return check_refuse_body(session, 403, fault);
	/* An alias, or another operation, could put any id where the new one is looked for. */
	exchange->creates = request.definition_count == 1 && request.mutations.count;
	ARRAY_EACH(call, &request.mutations) {
		if (refuses_mutation(session, call))
			return PARSE_BAD;
		exchange->creates &= call->selects_plainly &&
				     text_in_words(call->name, CREATING_MUTATIONS);
	}
	return PARSE_DONE;
}

enum parse_result check_json_fields(struct session *session, struct bytes body)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct exchange *exchange = &session->exchange;
	struct graphql_arguments fields = { 0 };
	struct node root;
	struct error err;

	/* Many clients send JSON as a form. Without these two marks, a form has no further field.
	 */
	if (!check_has_type(exchange, "application/json") &&
	    (memchr(body.data, '&', body.length) || memchr(body.data, ';', body.length)))
		return check_refuse_body(session, 403,
					 "a Content-Type other than application/json");
	if (memchr(body.data, 0, body.length) ||
	    document_parse_strictly(&arena, body.length ? body : (struct bytes){ (char *)"{}", 2 },
				    &root, &err) < 0)
		return check_refuse_body(session, 403, "JSON that is malformed, or repeats a key");

	AUTO_JSON struct json_object *values = root.value;

	if (!json_object_is_type(values, json_type_object))
		return check_refuse_body(session, 403, "JSON that is not an object");
	NODE_EACH(member, &root)
		*ARRAY_ADD(&arena, &fields) = (struct graphql_argument){ member->key,
									 node_text(member) };

	const char *fault = misfit_of_all(session, &arena, &exchange->verdict.field_rules, &fields);

	if (fault)
		answer_refusal(session, 403, CAUSE_RULED, exchange->verdict.ruling.rule,
			       arena_printf(&arena, "no rule allows it %s", fault));
	return fault ? PARSE_BAD : PARSE_DONE;
}
