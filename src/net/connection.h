/* What tunnels and inspected connections have in common: they are counted, and can be cut. */
#pragma once

#include "net/state.h"

struct connection {
	LIST_ENTRY(connection) link;
	const char *host;
	uint16_t port;
	struct event **event; /* wakes the owner to call connection_is_cut(); may hold NULL */
	bool is_all_sent, is_cut;
	bool awaits_tokens; /* its next request waits for room in limits.tokens */
};

void connection_open(struct gateway *gateway, struct connection *connection, const char *host,
		     uint16_t port, struct event **event);
void connection_close(struct gateway *gateway, struct connection *connection);

/* Notes that the box has sent all that it will, so the gateway may exit without this connection. */
void connection_note_all_sent(struct gateway *gateway, struct connection *connection);

/* Call it after reading bytes from the box, and before sending them on. Reports a new cut. */
bool connection_is_cut(struct gateway *gateway, struct connection *connection);

/* Cuts the connections that the policy no longer allows, after `agentbox revoke` or a lapse. */
void connections_cut_unreachable(struct gateway *gateway);

/* Cuts the connections through a port of the box's loopback, in either direction. */
void connections_cut_loopback(struct gateway *gateway, uint16_t box_port);

/* Closes a socket so that its peer sees an error, not a tidy end. */
void connection_reset_socket(int *fd);
