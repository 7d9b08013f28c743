/*
 * The gateway's part in logins, on what the box sent. The gateway keeps no token: it asks the
 * keeper at each request, so that a token which another box has just refreshed is the one it sends.
 */
#include "net/logins/requests.h"

#include <sys/socket.h>

#include "base/text.h"
#include "net/http/session.h"
#include "net/logins/protocol.h"

/* A server might store any other header, and show it once the token has been rotated. */
#define TOKEN_HEADERS "authorization x-api-key api-key x-goog-api-key"

/* The keeper answers at once, unless it is waiting for the disk. */
enum { QUERY_PATIENCE_MS = 10000 };

/* A host's port 80 usually serves what its port 443 does. */
static uint16_t secure_port(uint16_t port)
{
	return port == 80 ? 443 : port;
}

bool login_concerns(const struct gateway *gateway, const char *host, uint16_t port)
{
	ARRAY_EACH(run, &gateway->request->keyring->logins)
		if (reach_listed_by(&run->inspected, host, port) ||
		    reach_listed_by(&run->inspected, host, secure_port(port)))
			return true;
	return false;
}

/* The serial tells this query's reply from a late one, which may be another login's token. */
static bool ask_for_token(struct gateway *gateway, struct token_query query,
			  struct token_reply *reply)
{
	struct pollfd slot = { gateway->request->keeper.tokens_fd, POLLIN, 0 };

	query.serial = ++gateway->token_queries;
	if (send(slot.fd, &query, sizeof(query), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return false;
	while (TEMP_FAILURE_RETRY(poll(&slot, 1, QUERY_PATIENCE_MS)) == 1 &&
	       read(slot.fd, reply, sizeof(*reply)) == sizeof(*reply)) {
		reply->value[sizeof(reply->value) - 1] = '\0';
		if (reply->serial == query.serial)
			return true;
	}
	return false;
}

/* What follows the scheme. Under any other scheme, a server might decode a token and echo that. */
static const char *past_scheme(const char *value)
{
	if (strncasecmp(value, "bearer ", strlen("bearer ")) == 0 ||
	    strncasecmp(value, "token ", strlen("token ")) == 0)
		return strchr(value, ' ') + 1;
	return value;
}

/* A JWT's placeholder changes with its claims, so it is known by its end alone. */
static const char *placeholder_in(const struct header *header, const char *mark)
{
	const char *word = past_scheme(header->value);

	return header_is(header, TOKEN_HEADERS) && text_ends_with(word, mark) &&
			       !strchr(word, ' ') ?
		       word :
		       NULL;
}

/* Makes a credential the run's own, without having it swapped in other headers. */
static void accept_as_own(struct exchange *exchange, const char *credential)
{
	*ARRAY_ADD(&exchange->arena, &exchange->swapper.outward) = (struct swap){ credential,
										  credential };
}

static bool swap_token(struct session *session, uint32_t index, const struct login *login,
		       const struct rule *token)
{
	struct exchange *exchange = &session->exchange;
	struct arena *arena = &exchange->arena;
	const char *mark = login_mark(arena, login, token->text);
	struct token_query query = { .login = index,
				     .token = (uint32_t)(token - login->tokens.items) };
	const char *shown = NULL;
	struct token_reply reply;

	ARRAY_EACH(header, &exchange->request.headers)
		shown = shown ? shown : placeholder_in(header, mark);
	/* The access token is asked for in any case, so as to take it out of the answer. */
	if (!shown && !text_equal(token->text, "access_token"))
		return true;
	if (!ask_for_token(session->gateway, query, &reply))
		return false;

	const char *real = arena_text(arena, reply.value);
	const char *plain = arena_printf(arena, "%s%s", token->value, mark);

	if (shown || reply.is_logged_in)
		accept_as_own(exchange, plain);
	if (strlen(real) >= MIN_SWAPPED_BACK_BYTES) {
		*ARRAY_ADD(arena, &exchange->swapper.inward) = (struct swap){ real, shown ? shown :
											    plain };
		exchange->reads_answer = true;
	}
	if (!shown)
		return true;

	/* What the box has put in front of the mark never goes out: it could be another key. */
	const char *sent = *real && session->client.ssl ? real : plain;

	ARRAY_EACH(header, &exchange->request.headers)
		if (placeholder_in(header, mark))
			header->value = arena_printf(
				arena, "%.*s%s", (int)(past_scheme(header->value) - header->value),
				header->value, sent);
	accept_as_own(exchange, sent);
	exchange->login = (struct exchange_login){ .index = index, .version_ms = reply.version_ms };
	return true;
}

static bool check_route(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	const char *fault = NULL;

	if (exchange->login.route.kind == ROUTE_UNCLEAR)
		fault = "a path that could be taken for a login's endpoint";
	else if (!session->client.ssl || !text_equal(exchange->request.words[0], "POST"))
		fault = "something other than a POST over TLS to a login's endpoint";
	if (fault)
		answer_refusal(session, 403, CAUSE_UNREADABLE, NULL, fault);
	return !fault;
}

void login_lose_keeper(struct session *session)
{
	answer_refusal(session, 502, CAUSE_NO_ANSWER, NULL,
		       "the keeper of logins has stopped; start the box again");
}

bool login_begin_exchange(struct session *session)
{
	const struct keyring *keyring = session->gateway->request->keyring;
	struct exchange *exchange = &session->exchange;
	const uint16_t port = session->connection.port;

	for (uint32_t i = 0; i < keyring->logins.count; i++) {
		exchange->login.index = i;
		exchange->login.route = login_route(&exchange->arena,
						    keyring->logins.items[i].login, session->host,
						    secure_port(port), exchange->verdict.target);
		if (exchange->login.route.kind)
			return check_route(session);
	}
	for (uint32_t i = 0; i < keyring->logins.count; i++) {
		const struct login *login = keyring->logins.items[i].login;

		if (!reach_listed_by(&login->hosts, session->host, port))
			continue;
		ARRAY_EACH(token, &login->tokens)
			if (login_entry_counts(&login->tokens, token) &&
			    !swap_token(session, i, login, token)) {
				login_lose_keeper(session);
				return false;
			}
	}
	return true;
}

void login_note_rejection(struct session *session)
{
	const struct exchange_login *login = &session->exchange.login;
	const struct token_query query = { .login = login->index,
					   .rejected_ms = login->version_ms };

	/* If it is lost, the box's second refresh goes to the server. */
	if (login->version_ms)
		(void)send(session->gateway->request->keeper.tokens_fd, &query, sizeof(query),
			   MSG_DONTWAIT | MSG_NOSIGNAL);
}
