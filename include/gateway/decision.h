/* What the gateway decided about a name or a connection, and how to say it. */
#pragma once

#include "policy/policy.h"

enum cause {
	CAUSE_ALLOWED,
	CAUSE_UNRESOLVED,  /* allowed; `detail` is the resolver's reason */
	CAUSE_UNREACHABLE, /* allowed; `detail` is connect()'s reason */
	CAUSE_UNLISTED,
	CAUSE_DENIED,
	CAUSE_PRIVATE,	  /* `detail` is the address */
	CAUSE_OTHER_NAME, /* `detail` is the name that the client asked for */
	CAUSE_UNREADABLE, /* `detail` is what was wrong */
	CAUSE_TOO_MANY,
	CAUSE_COUNT,
};

#define NO_RULE UINT32_MAX
#define DECISION_TEXT_SIZE 768

struct decision {
	uint32_t cause;
	uint32_t rule_order; /* or NO_RULE */
	uint32_t port;	     /* 0 for a name that was looked up */
	char host[HOST_SIZE];
	char detail[HOST_SIZE];
};

struct decision decision_make(enum cause cause, const struct rule *rule, const char *host,
			      uint16_t port, const char *detail);

/* For one that came from the gateway: checks its numbers, and terminates its strings. */
bool decision_sanitize(struct decision *decision);

static inline bool decision_refuses(const struct decision *decision)
{
	return decision->cause >= CAUSE_UNLISTED;
}

const struct rule *decision_rule(const struct policy *policy, const struct decision *decision);

/* Why, in plain words; "" for a plain allow. Holds the box's bytes as they came. */
void decision_reason(const struct decision *decision, char out[DECISION_TEXT_SIZE]);
