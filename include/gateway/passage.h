/* Asks a proxy, with CONNECT, for a passage to a host. */
#pragma once

#include "gateway/state.h"

/* `fd` is the socket again; or -1, with the reason. */
typedef void passage_done(void *context, int fd, const char *failure);

/* Takes over `fd`, which is connected to the proxy. May call `done` before it returns. */
void passage_open(struct gateway *gateway, int fd, const char *host, uint16_t port,
		  passage_done *done, void *context);
