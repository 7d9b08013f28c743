/*
 * The request's half of an inspected connection. Runs in the gateway, on what the box sent. The
 * server gets a head that the gateway has written afresh, with secrets swapped in, and a body in
 * the gateway's own framing. So the server cannot find a request where the gateway saw none.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "net/http/session.h"

/* Headers that are not copied: each concerns only one hop, or is written afresh. */
#define OWN_HEADERS                                                                           \
	"host connection keep-alive upgrade http2-settings te trailer expect content-length " \
	"transfer-encoding proxy-authorization proxy-connection"

/* Those that git servers and the proxies before them take a login from, and the client's name. */
#define INQUIRY_HEADERS                                                               \
	"authorization cookie private-token job-token x-api-key cf-access-client-id " \
	"cf-access-client-secret cf-access-token user-agent"

#define CODING_HEADERS "accept-encoding sec-websocket-extensions"

/* The limit on a head with its secrets, each of which may be far longer than its placeholder. */
enum { MAX_SWAPPED_HEAD_BYTES = 256 << 10 };

static void write_request_line(struct session *session, const char *method, const char *target,
			       struct buffer *out)
{
	const struct exchange *exchange = &session->exchange;
	const char *credentials =
		session->gateway->request->proxy->servers[PROXY_FOR_HTTP].credentials;
	uint16_t port = session->connection.port;
	bool is_usual = port == (session->client.ssl ? 443 : 80) && !strchr(session->host, ':');
	char authority[ENDPOINT_SIZE];

	session->asks_the_proxy = !session->client.ssl &&
				  proxy_takes_urls(session->gateway->request->proxy, session->host,
						   port);
	host_endpoint(session->host, is_usual ? 0 : port, authority);
	buffer_printf(out, "%s %s%s%s %s\r\nHost: %s\r\n", method,
		      session->asks_the_proxy ? "http://" : "",
		      session->asks_the_proxy ? authority : "", target, exchange->request.words[2],
		      authority);
	if (session->asks_the_proxy && credentials)
		buffer_printf(out, "Proxy-Authorization: Basic %s\r\n", credentials);
}

static void write_header(struct exchange *exchange, const struct header *header, struct buffer *out)
{
	buffer_add_text(out, header->name);
	buffer_add_text(out, ": ");
	swap_header(&exchange->arena, &exchange->swapper, header, out);
	buffer_add_text(out, "\r\n");
}

void forward_write_own_head(struct session *session, const char *method, const char *target)
{
	struct buffer *out = &session->server.out;

	write_request_line(session, method, target, out);
	ARRAY_EACH(header, &session->exchange.request.headers)
		if (header_is(header, INQUIRY_HEADERS) &&
		    buffer_length(out) < MAX_SWAPPED_HEAD_BYTES)
			write_header(&session->exchange, header, out);
}

/* An answer is asked for in plain if it may echo a secret, or has to be read. */
static void write_codings(struct exchange *exchange, struct buffer *out)
{
	exchange->reads_answer |= exchange->swapper.has_swapped;
	ARRAY_EACH(header, &exchange->request.headers)
		if (header_is(header, CODING_HEADERS) && !exchange->reads_answer)
			buffer_printf(out, "%s: %s\r\n", header->name, header->value);
	if (exchange->reads_answer)
		buffer_add_text(out, "Accept-Encoding: identity\r\n");
}

static void write_head(struct session *session, struct buffer *out)
{
	struct exchange *exchange = &session->exchange;
	const char *length = head_get(&exchange->arena, &exchange->request, "content-length");

	write_request_line(session, exchange->request.words[0], exchange->verdict.target, out);
	ARRAY_EACH(header, &exchange->request.headers)
		if (!header_is(header, OWN_HEADERS " " CODING_HEADERS))
			write_header(exchange, header, out);
	write_codings(exchange, out);
	if (length)
		buffer_printf(out, "Content-Length: %llu\r\n", strtoull(length, NULL, 10));
	if (exchange->sends_chunks)
		buffer_add_text(out, "Transfer-Encoding: chunked\r\n");
	if (exchange->expects_continue)
		buffer_add_text(out, "Expect: 100-continue\r\n");
	if (exchange->wants_upgrade)
		buffer_add_text(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
	else if (exchange->is_last)
		buffer_add_text(out, "Connection: close\r\n");
	buffer_add_text(out, "\r\n");
}

static void write_piece(struct session *session, struct bytes piece)
{
	struct buffer *out = &session->server.out;

	if (session->exchange.meter && !tokens_note_request(session->exchange.meter, piece)) {
		session->state = SESSION_BROKEN;
		return;
	}
	credentials_note_body(&session->exchange, piece);

	size_t mark = session->exchange.sends_chunks ? chunk_begin(out) : 0;

	buffer_add(out, piece.data, piece.length);
	if (session->exchange.sends_chunks)
		chunk_end(out, mark);
}

static bool take_from_budget(struct session *session)
{
	const struct rule *budget = session->terms.budget;

	if (!budget)
		return true;

	int64_t *used =
		&session->gateway->request_counts[budget - session->terms.policy->allow.items];
	char most[32];

	if (*used < budget->max_requests) {
		++*used;
		return true;
	}
	text_format(most, sizeof(most), "%" PRId64, budget->max_requests);
	answer_refusal(session, 403, CAUSE_BUDGET, budget, most);
	return false;
}

void forward_send(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	const struct rule *rule = exchange->verdict.ruling.rule;
	AUTO_BUFFER struct buffer head = { 0 };

	exchange->reads_answer |= exchange->creates;
	write_head(session, &head);
	if (buffer_length(&head) > MAX_SWAPPED_HEAD_BYTES) {
		answer_refusal(session, 431, CAUSE_UNREADABLE, NULL,
			       "an HTTP head of more than 256 KiB with its secrets");
		return;
	}
	if (!take_from_budget(session))
		return;
	answer_report(session, CAUSE_ALLOWED, rule ? rule : session->reach.rule, "");
	if (exchange->login.route.kind) {
		login_hand_over(session);
		return;
	}
	buffer_append(&session->server.out, &head);
	write_piece(session, buffer_bytes(&exchange->held));
	buffer_free(&exchange->held);
	push_reader_free(&exchange->push);
	exchange->sending = SEND_BODY;
	exchange->receiving = RECEIVE_HEAD;
	session_dial(session);
}

static bool names_another_host(struct session *session, const char *name)
{
	char canonical[HOST_SIZE];

	if (!*name || (host_canonical(name, canonical) && text_equal(canonical, session->host)))
		return false;
	answer_refusal(session, 403, CAUSE_OTHER_NAME, NULL, name);
	return true;
}

static bool has_word(struct exchange *exchange, const char *name, const char *word)
{
	return strcasestr(check_header_text(exchange, name), word);
}

static void note_head(struct exchange *exchange, const struct request_head *parsed)
{
	struct head *request = &exchange->request;
	bool is_old = text_equal(request->words[2], "HTTP/1.0");
	const char *past_scheme = strstr(request->words[1], "://");

	if (parsed->target_host[0] && past_scheme) {
		const char *path = strchr(past_scheme + strlen("://"), '/');

		request->words[1] = path ? path : "/";
	}
	exchange->sends_chunks = parsed->chunked;
	exchange->request_body = parsed->chunked ? (struct body){ BODY_CHUNK_SIZE, 0 } :
						   body_of_length(parsed->body_length);
	exchange->is_last = is_old || has_word(exchange, "connection", "close");
	exchange->expects_continue = !is_old && has_word(exchange, "expect", "100-continue");
	exchange->wants_upgrade = !is_old && text_equal(request->words[0], "GET") &&
				  exchange->request_body.state == BODY_ENDED &&
				  has_word(exchange, "upgrade", "websocket");
}

static void begin_exchange(struct session *session, const struct request_head *parsed)
{
	struct exchange *exchange = &session->exchange;

	exchange->request = parsed->head;
	buffer_drop(&session->client.in, parsed->head.length);
	note_head(exchange, parsed);
	if (names_another_host(session, parsed->host) ||
	    names_another_host(session, parsed->target_host) || !check_request_head(session))
		return;
	exchange->swapper = swapper_for(&exchange->arena, session->gateway->request->keyring,
					session->host, session->connection.port,
					session->client.ssl != NULL);
	if (!login_begin_exchange(session))
		return;

	bool is_for_keeper = exchange->login.route.kind != ROUTE_NONE;

	if (!is_for_keeper && (!credentials_check(session) || !tokens_admit(session)))
		return;
	if (!is_for_keeper && exchange->verdict.kind != REQUEST_GRAPHQL &&
	    exchange->verdict.kind != REQUEST_JSON && exchange->verdict.kind != REQUEST_GIT_PUSH) {
		forward_send(session);
		return;
	}
	exchange->sending = SEND_HELD;
	if (exchange->expects_continue)
		buffer_add_text(&session->client.out, "HTTP/1.1 100 Continue\r\n\r\n");
	exchange->expects_continue = false;
}

/* A client that does not trust the run's CA says so in an alert, which is worth passing on. */
static bool close_for_ended_client(struct session *session)
{
	const struct stream *client = &session->client;
	char detail[HOST_SIZE];

	if (client->failure && strstr(client->failure, "alert")) {
		text_format(detail, sizeof(detail),
			    "\"%s\"; have it trust the file in $SSL_CERT_FILE", client->failure);
		answer_report(session, CAUSE_UNREADABLE, NULL, detail);
	}
	session->state = SESSION_CLOSING;
	return true;
}

static bool read_head(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	const struct buffer *in = &session->client.in;
	size_t available = MIN(buffer_length(in), OPENING_MAX_BYTES);
	struct request_head parsed;

	if (stream_is_full(&session->client))
		return false;

	enum parse_result result = request_head_parse(
		&exchange->arena, (const uint8_t *)buffer_front(in), available, &parsed);

	session->connection.awaits_tokens = result == PARSE_DONE &&
					    tokens_must_wait(session, &parsed.head);
	/* A head that is incomplete or waits is parsed anew, and its copies must not pile up. */
	if (result != PARSE_DONE || session->connection.awaits_tokens)
		arena_free(&exchange->arena);
	if (session->connection.awaits_tokens)
		return false;
	if (result == PARSE_INCOMPLETE && available < OPENING_MAX_BYTES)
		return session->client.has_ended && close_for_ended_client(session);
	if (result == PARSE_INCOMPLETE)
		answer_refusal(session, 431, CAUSE_UNREADABLE, NULL,
			       "an HTTP head of more than 64 KiB");
	else if (result == PARSE_BAD)
		answer_refusal(session, 400, CAUSE_UNREADABLE, NULL, parsed.fault);
	else
		begin_exchange(session, &parsed);
	return true;
}

static void finish_body(struct session *session)
{
	struct exchange *exchange = &session->exchange;

	if (exchange->sending == SEND_NOWHERE) {
		buffer_append(&session->client.out, &exchange->answer);
		session->state = SESSION_CLOSING;
	} else if (exchange->sends_chunks) {
		buffer_add_text(&session->server.out, LAST_CHUNK);
	}
	exchange->sending = SEND_DONE;
}

static void take_piece(struct session *session, struct bytes piece)
{
	struct exchange *exchange = &session->exchange;

	if (exchange->sending == SEND_HELD) {
		buffer_add(&exchange->held, piece.data, piece.length);
		if (check_request_held(session, piece.length == 0) == PARSE_DONE)
			forward_send(session);
	} else if (piece.length == 0) {
		finish_body(session);
	} else if (form_scan_finds_method(&exchange->form, piece)) {
		answer_refusal(session, 403, CAUSE_RULED, session->terms.restriction,
			       "its body asks for it to be taken for another method");
	} else if (exchange->sending == SEND_BODY) {
		write_piece(session, piece);
	}
}

static bool read_body(struct session *session)
{
	struct stream *client = &session->client;
	struct bytes piece;

	if (stream_is_full(&session->server))
		return false;

	enum parse_result result = body_next(&session->exchange.request_body, &client->in,
					     client->has_ended, &piece);

	if (result == PARSE_DONE)
		take_piece(session, piece);
	else if (result == PARSE_BAD && client->has_ended && !buffer_length(&client->in))
		session->state = SESSION_BROKEN;
	else if (result == PARSE_BAD)
		answer_refusal(session, 400, CAUSE_UNREADABLE, NULL,
			       "a malformed chunk of an HTTP request");
	return result != PARSE_INCOMPLETE;
}

bool forward_step(struct session *session)
{
	const struct exchange *exchange = &session->exchange;
	bool changed = false;

	while (session->state == SESSION_OPEN && exchange->sending != SEND_DONE &&
	       exchange->sending != SEND_PAUSED &&
	       (exchange->sending == SEND_HEAD ? read_head(session) : read_body(session)))
		changed = true;
	if (exchange->is_upgraded && exchange->sending == SEND_DONE)
		stream_finish(&session->server);
	return changed;
}
