/* SRV and TXT records, as a name server gives them. */
#pragma once

#include "net/dns/message.h"
#include "net/protocol.h"

/*
 * Copies the records of that type out of a server's reply, and nothing else of it. `targets` gains
 * the hosts that SRV records name. Returns what is wrong with the reply, or NULL.
 */
const char *dns_read_records(struct arena *arena, struct bytes reply, uint32_t type,
			     struct dns_records *out, struct strings *targets);
