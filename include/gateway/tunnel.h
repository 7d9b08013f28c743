/* One connection from the box to an allowed host. */
#pragma once

#include "gateway/state.h"
#include "policy/reach.h"

/* Takes over `client_fd`. */
void tunnel_open(struct gateway *gateway, int client_fd, const char *host, uint16_t port,
		 struct reach reach);

/* Closes a socket so that its peer sees an error, not a tidy end. */
void tunnel_reset_socket(int *fd);
