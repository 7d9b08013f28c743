/*
 * A question of the gateway's own to the server, while the box's request waits to be judged. It
 * goes on the same connection and with the same credentials, and the box never sees the answer.
 */
#include "base/text.h"
#include "net/http/session.h"

static void ask(struct session *session)
{
	const struct inquiry *inquiry = &session->exchange.inquiry;
	struct buffer *out = &session->server.out;

	forward_write_own_head(session, inquiry->body ? "POST" : "GET", inquiry->target);
	if (inquiry->body)
		buffer_printf(out, "Content-Length: %zu\r\n", strlen(inquiry->body));
	buffer_printf(out, "%sAccept-Encoding: identity\r\n\r\n%s", inquiry->headers,
		      inquiry->body ? inquiry->body : "");
	session_dial(session);
}

void inquiry_start(struct session *session, struct inquiry inquiry)
{
	session->exchange.inquiry = inquiry;
	session->exchange.sending = SEND_PAUSED;
	ask(session);
}

static enum parse_result read_head(struct session *session, struct inquiry *inquiry)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct response response = { 0 };
	enum parse_result result = respond_parse_head(&arena, session, &response);

	if (result != PARSE_DONE)
		return session->server.has_ended ? PARSE_BAD : result;

	const char *connection = head_get(&arena, &response.head, "connection");

	buffer_drop(&session->server.in, response.head.length);
	inquiry->status = response.status;
	inquiry->answer = response.body;
	inquiry->ends_connection = (connection && strcasestr(connection, "close")) ||
				   !text_equal(response.head.words[0], "HTTP/1.1");
	return response.status == 200 ? PARSE_DONE : PARSE_BAD;
}

static enum parse_result read_answer(struct session *session, struct inquiry *inquiry)
{
	enum parse_result result = inquiry->status ? PARSE_DONE : read_head(session, inquiry);
	struct bytes piece;

	while (result == PARSE_DONE &&
	       (result = body_next(&inquiry->answer, &session->server.in, session->server.has_ended,
				   &piece)) == PARSE_DONE &&
	       piece.length)
		if (!inquiry->take(session, piece))
			return PARSE_BAD;
	return result;
}

bool inquiry_step(struct session *session)
{
	struct inquiry *inquiry = &session->exchange.inquiry;
	size_t waiting = buffer_length(&session->server.in);
	/* A server may close a kept connection just as a request goes out. */
	bool was_stale = session->has_response && !inquiry->status && !waiting;
	enum parse_result result = read_answer(session, inquiry);

	if (result == PARSE_INCOMPLETE)
		return waiting != buffer_length(&session->server.in);
	session->has_response = true;
	if (result == PARSE_BAD || inquiry->ends_connection || session->server.has_ended ||
	    buffer_length(&session->server.in))
		session_hang_up(session);
	if (was_stale)
		ask(session);
	else
		inquiry->conclude(session, result == PARSE_DONE);
	return true;
}
