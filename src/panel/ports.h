/* The ports that a box listens on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PORT_NUMBERS (UINT16_MAX + 1)

/* Those that can be published: the TCP listeners on the box's loopback, or on every address. */
void ports_find(int proc_net_fd, bool is_listening[PORT_NUMBERS]);

/* The port itself if the host's loopback has it free; or else a free one near it. */
uint16_t ports_choose(uint16_t box_port);
