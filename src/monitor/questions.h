/*
 * The hosts that the user is being asked about (`network.ask`). The gateway holds a connection that
 * no rule decides, and asks here. A question ends with a grant, a "no", or its time limit.
 */
#pragma once

#include "monitor/lifetime.h"
#include "net/protocol.h"

struct question {
	uint32_t id; /* from 1, and never used again in this run */
	uint16_t port;
	int64_t until_ms;     /* on the steady clock: when it is refused */
	char host[HOST_SIZE]; /* canonical, so in ASCII */
	/* What a "yes" grants, as for --allow: the host alone for ports 80 and 443. */
	char grant[ENDPOINT_SIZE];
};

struct questions {
	/* Oldest first. A new one is only ever added at the end, and pushes none out. */
	struct question waiting[GATEWAY_MAX_QUESTIONS];
	size_t count;
	uint64_t version; /* goes up whenever `waiting` changes */

	/* The connected `agentbox watch` clients. While there is one, there is someone to ask. */
	size_t watcher_count;

	struct runner *runner; /* has the terminal */
	bool gateway_may_ask;  /* as it was last told */
	bool drops_resets;     /* the link does, so that any port can wait */
	uint32_t last_id, alerted_id, listened_id;
	int64_t refused_in_a_row, next_alert_ms;
};

struct traffic;

/* Is asking on, with someone to ask? */
bool questions_are_welcome(const struct traffic *traffic);

/* Takes a GATEWAY_QUESTION. Returns false if that breaks the protocol. */
bool questions_hear(struct traffic *traffic, const struct endpoint_message *asked);

/* After a grant or a revocation: drops the questions that a rule now decides. */
void questions_drop_decided(struct traffic *traffic, bool has_granted);
