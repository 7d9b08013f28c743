/* Connects to an allowed host: looks it up, checks its addresses, and dials those very ones. */
#pragma once

#include "gateway/state.h"
#include "policy/reach.h"

/* `fd` is the connected socket, or -1. The outcome has been reported. */
typedef void dial_done(void *context, int fd);

/* `host` must last until `done` is called, which may be before this returns. */
void dial_start(struct gateway *gateway, const char *host, uint16_t port, struct reach reach,
		dial_done *done, void *context);
