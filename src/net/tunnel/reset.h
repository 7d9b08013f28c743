/* Refuses a connection that has no listener, as the kernel would. */
#pragma once

#include <stdint.h>

/* A first packet over IPv4, in host byte order. */
struct syn {
	uint32_t from, to;
	uint16_t from_port, to_port;
	uint32_t sequence;
};

/* `raw_fd` is a raw socket for TCP. If the reset is lost, the client sends its SYN again. */
void reset_send(int raw_fd, const struct syn *syn);
