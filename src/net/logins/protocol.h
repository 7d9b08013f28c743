/* What the gateway and the keeper send each other. No refresh token ever passes between them. */
#pragma once

#include "net/logins/keeper.h"
#include "policy/logins.h"

#define LOGIN_MAX_TOKEN_BYTES 16384
#define LOGIN_MAX_ANSWER_BYTES 65536

/* A box's request to one of a login's endpoints. Of its headers, only these two are passed on. */
struct keeper_call {
	uint32_t login; /* its index in the keyring */
	struct login_route route;
	uint32_t is_form;
	int64_t asked_ms; /* by login_now_ms() */
	char user_agent[256], authorization[512];
	char body[3072]; /* "" if it does not fit */
};

/* Answers a call. It is larger than a message can be, so it is sent as a bare packet. */
struct keeper_reply {
	int32_t status;
	char body[LOGIN_MAX_ANSWER_BYTES];
};

/* These two are the bare packets of `tokens_fd`. */
struct token_query {
	uint32_t serial, login;
	uint32_t token;	     /* its index in the login's `tokens` */
	int64_t rejected_ms; /* if not 0: a host has refused that version. There is no reply. */
};

struct token_reply {
	uint32_t serial, is_logged_in;
	int64_t version_ms;
	char value[LOGIN_MAX_TOKEN_BYTES + 1]; /* "" if there is none for a header */
};

/* The wall clock, which all boxes share. */
int64_t login_now_ms(void);
