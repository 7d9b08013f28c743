/* The answers that the gateway gives itself, in place of a server's. */
#include "base/json.h"
#include "base/text.h"
#include "net/http/session.h"

static const char *status_words(int status)
{
	switch (status) {
	case 200:
		return "OK";
	case 400:
		return "Bad Request";
	case 403:
		return "Forbidden";
	case 413:
		return "Content Too Large";
	case 426:
		return "Upgrade Required";
	case 431:
		return "Request Header Fields Too Large";
	case 502:
		return "Bad Gateway";
	default:
		return "Error";
	}
}

static void write_head(struct buffer *out, int status, const char *type, size_t length)
{
	buffer_printf(out,
		      "HTTP/1.1 %d %s\r\nServer: agentbox\r\nContent-Type: %s\r\n"
		      "Content-Length: %zu\r\nConnection: close\r\n\r\n",
		      status, status_words(status), type, length);
}

/* The query is left out of the decision, since it may hold a secret. */
struct decision answer_decision(const struct session *session, enum cause cause,
				const struct rule *rule, const char *detail)
{
	const struct exchange *exchange = &session->exchange;
	const char *target = exchange->verdict.target ? exchange->verdict.target :
							exchange->request.words[1];
	struct decision decision = decision_make(cause, rule, session->host,
						 session->connection.port, detail);

	if (!target)
		return decision;
	decision.subject = SUBJECT_REQUEST;
	text_copy(decision.method, sizeof(decision.method), exchange->request.words[0]);
	text_format(decision.path, sizeof(decision.path), "%.*s", (int)strcspn(target, "?#"),
		    target);
	return decision;
}

void answer_report(const struct session *session, enum cause cause, const struct rule *rule,
		   const char *detail)
{
	gateway_report(session->gateway, answer_decision(session, cause, rule, detail));
}

/* Clients of JSON APIs show a "message", and drop any other body. */
static bool wants_json(struct exchange *exchange)
{
	ARRAY_EACH(header, &exchange->request.headers)
		if (header_is(header, "accept content-type") && strstr(header->value, "json"))
			return true;
	return false;
}

void answer_with(struct session *session, int status, const struct decision *decision)
{
	struct exchange *exchange = &session->exchange;
	struct arena *arena = &exchange->arena;
	const char *method = exchange->request.words[0];
	const char *text = arena_printf(arena, "agentbox %s %s: %s",
					status == 502 ? "got no answer to" : "refused",
					text_shown(arena, decision_subject(arena, decision)),
					decision_explain(arena, session->terms.policy, decision));
	AUTO_JSON struct json_object *object = json_new_object();
	bool is_json = wants_json(exchange);

	if (exchange->receiving == RECEIVE_BODY) {
		session->state = SESSION_BROKEN;
		return;
	}
	json_set_text(object, "message", text);
	text = is_json ? json_render(arena, object, JSON_ONE_LINE) :
			 arena_printf(arena, "%s\n", text);
	write_head(&session->client.out, status,
		   is_json ? "application/json" : "text/plain; charset=utf-8", strlen(text));
	if (!method || !text_equal(method, "HEAD"))
		buffer_add_text(&session->client.out, text);
	session->state = SESSION_CLOSING;
}

void answer_json(struct session *session, int status, const char *text)
{
	write_head(&session->client.out, status, "application/json", strlen(text));
	buffer_add_text(&session->client.out, text);
	session->state = SESSION_CLOSING;
}

void answer_refusal(struct session *session, int status, enum cause cause, const struct rule *rule,
		    const char *detail)
{
	struct decision decision = answer_decision(session, cause, rule, detail);

	gateway_report(session->gateway, decision);
	answer_with(session, status, &decision);
}

/* Git reads an answer only once it has sent its pack, so the refusal waits for the body's end. */
void answer_push(struct session *session, const struct push *push)
{
	struct exchange *exchange = &session->exchange;
	AUTO_BUFFER struct buffer report = { 0 };

	push_write_report(push, &report);
	write_head(&exchange->answer, push->wants_report ? 200 : 403,
		   "application/x-git-receive-pack-result", buffer_length(&report));
	buffer_append(&exchange->answer, &report);
	exchange->sending = SEND_NOWHERE;
}

/* A client that has kept its password back sends the push again with it. */
void answer_push_with_challenge(struct session *session)
{
	buffer_add_text(&session->exchange.answer,
			"HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"\r\n"
			"Content-Length: 0\r\nConnection: close\r\n\r\n");
	session->exchange.sending = SEND_NOWHERE;
}
