/* The ports that a box listens on. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct ports {
	ARRAY_BODY(uint16_t); /* ascending */
};

/* Those that can be published: the TCP listeners on the box's loopback, or on every address. */
struct ports ports_listening(struct arena *arena, int proc_net_fd);

/* The port itself if the host's loopback has it free; or else a free one near it. */
uint16_t ports_choose(uint16_t box_port);
