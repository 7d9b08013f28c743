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
};
