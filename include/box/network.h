/* The box's network: its loopback, and a link to a namespace where only the gateway listens. */
#pragma once

#include "box/late.h"
#include "worker/worker.h"

/* These act on the current namespace, and fail with errno. */
int network_raise_loopback(void);
int network_dns_socket(void);
int network_dns_listener(void);

/*
 * Starts a worker that links the box to a new namespace, and sends back the sockets that it opens
 * there. At launch, `running_box` is NULL, and the worker is sent the box's user and network
 * namespaces. A running box may have its link already, and then the plan has only the new ports.
 * `drops_resets` lets a connection to a port without a listener wait. It counts at launch, and with
 * no plan, when the worker only changes that on the link that the box has.
 */
int network_start_setup(const struct plan *plan, const struct box_handles *running_box,
			bool drops_resets, struct worker *out, struct error *err);

/* Starts a worker that listens on a running box's loopback, and sends back the sockets. */
int network_start_localhost(uint16_t port, const struct box_handles *box, struct worker *out,
			    struct error *err);
