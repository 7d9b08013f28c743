/*
 * Checks a request of an inspected connection against its host's terms. Runs in the gateway, on
 * what the box sent. The method and path are judged in policy/request.c; this file refuses what
 * could make a server read them otherwise, such as a header that overrides the method. The body of
 * a GraphQL request, and the commands of a push, are held back until they have been judged too.
 */
#include "base/pattern.h"
#include "base/text.h"
#include "net/http/session.h"

#define METHOD_HEADERS "x-http-method-override x-http-method x-method-override"
#define ROUTING_HEADERS                                                                    \
	"x-original-url x-original-uri x-rewrite-url x-forwarded-host x-forwarded-prefix " \
	"x-forwarded-uri x-original-method x-forwarded-method"

const char *check_header_text(struct exchange *exchange, const char *name)
{
	const char *value = head_get(&exchange->arena, &exchange->request, name);

	return value ? value : "";
}

bool check_has_type(struct exchange *exchange, const char *type)
{
	struct strings parts = text_split(&exchange->arena,
					  check_header_text(exchange, "content-type"), "; ");

	return parts.count && strcasecmp(parts.items[0], type) == 0 &&
	       (parts.count == 1 ||
		(parts.count == 2 && strcasecmp(parts.items[1], "charset=utf-8") == 0));
}

static bool is_gzip(struct exchange *exchange)
{
	return text_in_words(check_header_text(exchange, "content-encoding"), "gzip x-gzip");
}

/* Returns why the body could not be judged as the server will read it, or NULL. */
static const char *body_fault(struct exchange *exchange)
{
	bool is_encoded = *check_header_text(exchange, "content-encoding") != '\0';
	enum request_kind kind = exchange->verdict.kind;

	/* A server that expects no body would read one as the next request. */
	if (text_in_words(exchange->request.words[0], "GET HEAD"))
		return exchange->request_body.state == BODY_ENDED ? NULL : "it has a body";
	if (is_encoded &&
	    (kind == REQUEST_GRAPHQL || kind == REQUEST_JSON || exchange->form.as_parts ||
	     (kind == REQUEST_GIT_PUSH && !is_gzip(exchange))))
		return "its body is encoded in a way that cannot be read";
	if ((kind == REQUEST_GIT_PUSH &&
	     !check_has_type(exchange, "application/x-git-receive-pack-request")) ||
	    (kind == REQUEST_GIT_FETCH &&
	     !check_has_type(exchange, "application/x-git-upload-pack-request")))
		return "its Content-Type is not git's";
	if (kind == REQUEST_GRAPHQL && *exchange->verdict.query)
		return "it has GraphQL in a body, and a query string too";
	if (kind == REQUEST_GRAPHQL && !check_has_type(exchange, "application/json") &&
	    !check_has_type(exchange, "application/graphql"))
		return "its Content-Type is not application/json";
	return NULL;
}

static const char *head_fault(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	struct arena *arena = &exchange->arena;
	struct strings overrides = url_query_values(arena, exchange->verdict.query, "_method");

	/* Some servers would take "post" for POST, which the checks below do not. */
	if (strpbrk(exchange->request.words[0], "abcdefghijklmnopqrstuvwxyz"))
		return "its method is not in capitals";
	ARRAY_EACH(header, &exchange->request.headers) {
		if (header_is(header, ROUTING_HEADERS) ||
		    (strchr(header->name, '_') &&
		     header_is(header, "content-type content-encoding")))
			return arena_printf(arena, "its %s header could make it another request",
					    header->name);
		if (header_is(header, METHOD_HEADERS))
			strings_add(arena, &overrides, header->value);
	}
	if (overrides.count > 4)
		return "it asks to be taken for many other methods";
	ARRAY_EACH(method, &overrides)
		request_judge_override(arena, &session->terms, *method, &exchange->verdict);
	if (!exchange->verdict.ruling.allowed)
		return exchange->verdict.reason;
	if (exchange->wants_upgrade && exchange->verdict.kind != REQUEST_PLAIN)
		return "a WebSocket there could not be judged";
	if (text_equal(exchange->request.words[0], "POST"))
		exchange->form = form_scan_start(check_header_text(exchange, "content-type"));
	exchange->creates = text_equal(exchange->request.words[0], "POST") &&
			    exchange->verdict.kind != REQUEST_GRAPHQL && !overrides.count &&
			    (pattern_match("**/repos/*/*/pulls", exchange->verdict.target + 1) ||
			     pattern_match("**/repos/*/*/issues", exchange->verdict.target + 1)) &&
			    !strpbrk(exchange->verdict.target, "?%;\\");
	if (is_gzip(exchange))
		exchange->push.inflater = &session->gateway->inflater;
	return body_fault(exchange);
}

bool check_request_head(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	struct request_verdict *verdict = &exchange->verdict;
	const char *method = exchange->request.words[0];
	const char *fault = NULL;

	*verdict = request_judge(&exchange->arena, &session->terms, method,
				 exchange->request.words[1]);
	if (strcasecmp(method, "CONNECT") == 0 || strcasecmp(method, "TRACE") == 0 ||
	    strcasecmp(method, "TRACK") == 0)
		fault = "that method could lead elsewhere, or echo a secret";
	else if (!verdict->ruling.allowed)
		fault = verdict->reason;
	else if (session->terms.restriction)
		fault = head_fault(session);
	if (fault) {
		answer_refusal(session, 403, CAUSE_RULED,
			       verdict->ruling.allowed ? session->terms.restriction :
							 verdict->ruling.rule,
			       fault);
		return false;
	}
	/* A WebSocket's messages cannot be counted. On a 426, clients use plain requests. */
	if (exchange->wants_upgrade && session->terms.budget) {
		struct decision decision = answer_decision(session, CAUSE_RULED,
							   session->terms.budget,
							   "max_requests cannot count a WebSocket");

		answer_with(session, 426, &decision);
		return false;
	}
	return true;
}

enum parse_result check_refuse_body(struct session *session, int status, const char *fault)
{
	answer_refusal(session, status, CAUSE_RULED, session->terms.restriction,
		       arena_printf(&session->exchange.arena, "it has %s", fault));
	return PARSE_BAD;
}

enum parse_result check_request_held(struct session *session, bool is_whole)
{
	struct exchange *exchange = &session->exchange;
	const struct bytes body = buffer_bytes(&exchange->held);
	bool is_push = exchange->verdict.kind == REQUEST_GIT_PUSH;
	struct push *push = &exchange->commands;
	enum parse_result result = is_push ? push_parse(&exchange->arena, &exchange->push, body,
							push) :
					     PARSE_INCOMPLETE;

	if (result != PARSE_INCOMPLETE)
		return result == PARSE_DONE ? check_push(session) :
					      check_refuse_body(session, 403, push->fault);
	if (body.length > SESSION_MAX_HELD_BYTES)
		return check_refuse_body(session, 413,
					 "more than the 1 MiB of a body that can be judged");
	if (!is_whole)
		return PARSE_INCOMPLETE;
	if (exchange->verdict.kind == REQUEST_PLAIN)
		return PARSE_DONE;
	if (is_push)
		return check_refuse_body(session, 403, "commands that are cut short");
	return (exchange->verdict.kind == REQUEST_JSON ? check_json_fields : check_graphql)(session,
											    body);
}
