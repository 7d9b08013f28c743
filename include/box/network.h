/* The box's network: its loopback, and a link to a namespace where only the gateway listens. */
#pragma once

#include "plan/plan.h"

/* Both act on the current namespace, and fail with errno. */
int network_raise_loopback(void);
int network_dns_socket(void);

/*
 * The whole life of a helper process. It is sent the box's user and network namespaces, links
 * the box to a new namespace, and sends back the sockets that it opens there.
 */
__attribute__((noreturn)) void network_wire(const struct plan *plan, int channel_fd);
