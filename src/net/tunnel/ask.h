/* Connections that no rule decides wait in the gateway, unread, while the user is asked. */
#pragma once

#include "net/state.h"

/* Could this connection wait for an answer? */
bool ask_covers(struct gateway *gateway, const char *host, uint16_t port);

/* Could a connection to this host wait for an answer? Its name then gets a stand-in address. */
bool ask_covers_name(struct gateway *gateway, const char *host);

/* Logs that such a name was looked up. */
void ask_note_lookup(struct gateway *gateway, const char *host);

/*
 * Asks about a connection, unless that is being done, and takes the socket over if there is room.
 * `*client_fd` is -1 for a first packet to a port without a listener. False if it cannot wait.
 */
bool ask_hold(struct gateway *gateway, int *client_fd, const char *host, uint16_t port);

/* After a change of hosts: lets go of the connections that a rule now decides. */
void ask_review(struct gateway *gateway);

/* Refuses what waits for this host, or for NULL all that waits, and asks about it no more. */
void ask_refuse(struct gateway *gateway, const char *host);

/* accept.c: opens a connection, holds it, or reports why not. Leaves a refused one's socket. */
void accept_admit(struct gateway *gateway, int *client_fd, const char *host, uint16_t port);
