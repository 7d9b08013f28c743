/* The gateway's part in logins: it puts tokens into headers, and leaves the rest to the keeper. */
#pragma once

#include "net/state.h"
#include "policy/logins.h"

struct session;

/* What one request has to do with a login. */
struct exchange_login {
	uint32_t index;		  /* in the keyring */
	struct login_route route; /* if it has a kind, the keeper answers the request */
	int64_t version_ms;	  /* of the token that the request carries, or 0 */
};

/* Do requests to this host have to be read, for a login? */
bool login_concerns(const struct gateway *gateway, const char *host, uint16_t port);

/* Finds the request's route, or else swaps its token. Returns false once it has refused it. */
bool login_begin_exchange(struct session *session);

/* For a request with a route, once its body is held whole. The session waits for the answer. */
void login_hand_over(struct session *session);

/* After a 401, a refresh must go to the server, however new the kept token is. */
void login_note_rejection(struct session *session);

/* Answers the request with a 502, since the keeper does not. */
void login_lose_keeper(struct session *session);
