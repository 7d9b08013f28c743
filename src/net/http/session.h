/* A session is one inspected connection: the gateway reads each HTTP request, inside TLS if any. */
#pragma once

#include "net/connection.h"
#include "net/http/form.h"
#include "net/http/push.h"
#include "net/secrets/swap.h"
#include "net/tls/stream.h"
#include "policy/reach.h"
#include "policy/request.h"

#define SESSION_MAX_OPEN 512
#define SESSION_MAX_HELD_BYTES (1 << 20)

/* Do requests to this host have to be read? */
bool session_is_needed(const struct gateway *gateway, const char *host, uint16_t port);

/* Takes over `client_fd`. */
void session_open(struct gateway *gateway, int client_fd, const char *host, uint16_t port,
		  struct reach reach);

/* One request and its response. */
struct exchange {
	struct arena arena;
	enum {
		SEND_HEAD,
		SEND_HELD, /* its body is being collected, to be judged */
		SEND_BODY,
		SEND_DONE,
		SEND_NOWHERE, /* its body is thrown away, and then `answer` is given */
	} sending;
	enum { RECEIVE_NOTHING, RECEIVE_HEAD, RECEIVE_BODY } receiving;

	struct head request;
	struct request_verdict verdict;
	struct body request_body, response_body;
	bool sends_chunks, receives_chunks;
	bool wants_upgrade, expects_continue, is_last, is_upgraded;
	bool ends_with_server, ends_with_client; /* that connection's close ends the body */
	bool blanks_password;
	bool reads_answer; /* so it must not be compressed */
	struct form_scan form;
	struct push_reader push;
	struct swapper swapper;
	struct buffer held, answer;
	struct buffer undecided; /* the end of the response so far, if it may start a secret */
};

struct session {
	struct gateway *gateway;
	struct connection connection;
	struct reach reach;
	struct terms terms;
	struct stream client, server;
	struct exchange exchange;
	enum { SESSION_OPENING, SESSION_OPEN, SESSION_CLOSING, SESSION_BROKEN } state;
	struct event *grace_timer; /* runs once the client has gone */
	bool is_cut_short;	   /* so the client must not see a tidy end */
	bool is_dialling, is_running;
	bool has_response;   /* the server has answered on this connection before */
	bool asks_the_proxy; /* plain HTTP goes to a proxy as whole URLs */
	char host[];
};

void session_dial(struct session *session);
void session_next_exchange(struct session *session);

/* These move the request, and the response, as far as can be now. True if anything changed. */
bool forward_step(struct session *session);
bool respond_step(struct session *session);

/* Judges the head. Returns false once it has refused the request. */
bool check_request_head(struct session *session);

/* Judges the held start of the body. PARSE_BAD once it has refused the request. */
enum parse_result check_request_held(struct session *session, bool is_whole);

/* A decision about the current request, with as much of its method and path as has been read. */
struct decision answer_decision(const struct session *session, enum cause cause,
				const struct rule *rule, const char *detail);

/* These answer the client in place of the server, and close. answer_refusal() also reports it. */
void answer_with(struct session *session, int status, const struct decision *decision);
void answer_refusal(struct session *session, int status, enum cause cause, const struct rule *rule,
		    const char *detail);

void answer_push(struct session *session, const struct push *push);
