/* The box's name server, as its two transports see it. */
#pragma once

#include "net/dns/lookup.h"
#include "net/dns/message.h"

struct dns_question {
	struct gateway *gateway;
	uint8_t packet[DNS_MAX_BYTES];
	size_t length;
	size_t most_reply_bytes;
	void (*deliver)(struct dns_question *question, struct bytes reply);

	/* The rest is the name server's. */
	struct dns_query query;
	struct dns_records records;
	struct lookup_waiter waiter;
};

/* Calls `deliver` once, perhaps before returning. The packet must pass dns_wants_reply(). */
void stub_ask(struct dns_question *question);
