/* Asks an HTTP or SOCKS proxy for a connection to a host. */
#pragma once

#include "net/state.h"

/* `fd` is the socket again; or -1, with the reason. */
typedef void proxy_connect_done(void *context, int fd, const char *failure);

/* Takes over `fd`, the proxy's. May call `done` before it returns; `host` must last until then. */
void proxy_connect_open(struct gateway *gateway, const struct proxy_server *server, int fd,
			const char *host, uint16_t port, proxy_connect_done *done, void *context);
