/* The box's network: its loopback, and a link to a namespace where only the gateway listens. */
#pragma once

#include "box/late.h"

/* Both act on the current namespace, and fail with errno. */
int network_raise_loopback(void);
int network_dns_socket(void);

/*
 * The whole life of a helper process. It is sent the box's user and network namespaces, links
 * the box to a new namespace, and sends back the sockets that it opens there.
 */
__attribute__((noreturn)) void network_wire(const struct plan *plan, int channel_fd);

/* The same for a running box, which may have its link already. The plan has only the new ports. */
__attribute__((noreturn)) void network_wire_late(const struct plan *plan,
						 const struct box_handles *box, int channel_fd);
