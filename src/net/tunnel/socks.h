/* The client's side of SOCKS 4, 4a and 5, as bytes. */
#pragma once

#include "net/buffer.h"
#include "policy/proxy.h"

enum socks_stage { SOCKS_GREETED, SOCKS_LOGGING_IN, SOCKS_CONNECTING, SOCKS_CONNECTED };

struct socks {
	const struct proxy_server *server;
	const char *host;
	uint16_t port;
	enum socks_stage stage;
};

/* This and socks_hear() add to `out` what is to be sent. They return why it has failed, or NULL. */
const char *socks_begin(struct socks *socks, struct buffer *out);

/* How many bytes the proxy's answer still lacks. What follows them is the server's. */
size_t socks_missing(const struct socks *socks, struct bytes answer);

/* Takes a whole answer, and moves to the next stage. */
const char *socks_hear(struct socks *socks, struct bytes answer, struct buffer *out);
