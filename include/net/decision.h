/* What the gateway decided about a name or a connection, and how to say it. */
#pragma once

#include "policy/policy.h"

/* The order matters: from CAUSE_UNLISTED on they refuse, and after CAUSE_PRIVATE have no advice. */
enum cause {
	CAUSE_ALLOWED,
	CAUSE_UNRESOLVED,  /* allowed; `detail` is the resolver's reason */
	CAUSE_UNREACHABLE, /* allowed; `detail` is connect()'s reason */
	CAUSE_NO_ANSWER,   /* allowed; `detail` is what the server did */
	CAUSE_UNLISTED,
	CAUSE_DENIED,
	CAUSE_PRIVATE,	  /* `detail` is the address */
	CAUSE_OTHER_NAME, /* `detail` is the name that the client asked for */
	CAUSE_UNREADABLE, /* `detail` is what was wrong */
	CAUSE_TOO_MANY,
	CAUSE_REVOKED,
	CAUSE_RULED,	   /* by its host's terms; `detail` is how */
	CAUSE_BUDGET,	   /* `detail` is max_requests */
	CAUSE_CREDENTIAL,  /* `detail` is where the request has one that is not the run's */
	CAUSE_SENSITIVE,   /* `detail` is the rule's path */
	CAUSE_CERTIFICATE, /* `detail` is OpenSSL's reason */
	CAUSE_PROXY,	   /* `detail` is what the proxy did */
	CAUSE_COUNT,
};

enum subject {
	SUBJECT_CONNECTION, /* or with port 0, a name that was looked up */
	SUBJECT_INBOUND,
	SUBJECT_REQUEST,
	SUBJECT_PUSH,
	SUBJECT_SENSITIVE, /* no decision, but news: `detail` is what has happened */
	SUBJECT_COUNT,
};

#define NO_RULE UINT32_MAX
#define DECISION_TEXT_SIZE 768

struct decision {
	uint32_t cause;
	uint32_t rule_order; /* or NO_RULE */
	uint32_t port;
	uint32_t subject;
	char host[HOST_SIZE];
	char detail[HOST_SIZE];
	char method[16], path[512], ref[256]; /* as they apply, and as far as they fit */
};

struct decision decision_make(enum cause cause, const struct rule *rule, const char *host,
			      uint16_t port, const char *detail);

/* Checks the numbers and terminates the strings of a decision that came from the gateway. */
bool decision_sanitize(struct decision *decision);

static inline bool decision_refuses(const struct decision *decision)
{
	return decision->cause >= CAUSE_UNLISTED;
}

/* The host, request or push that was decided on. Holds the box's bytes unescaped. */
const char *decision_subject(struct arena *arena, const struct decision *decision);

/* The decision's reason and its rule, safe to show on a terminal. */
const char *decision_explain(struct arena *arena, const struct policy *policy,
			     const struct decision *decision);

/* The reason in plain words; "" for a plain allow. Holds the box's bytes unescaped. */
void decision_reason(const struct decision *decision, char out[DECISION_TEXT_SIZE]);
