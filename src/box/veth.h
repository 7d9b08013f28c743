/* The link between the box's network namespace and the gateway's. */
#pragma once

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <stdbool.h>

#include "base/library.h"
#include "plan/plan.h"

/* The link loses no packets, and the host's default algorithm may pace each with a timer. */
#define LINK_CONGESTION_CONTROL "reno"

/* While the kernel's resets are dropped, TCP reaches the box only from sockets with this mark. */
#define LINK_MARK 1

#define LIBNL_FUNCTIONS(F)    \
	F(nl_socket_alloc)    \
	F(nl_socket_free)     \
	F(nl_socket_get_fd)   \
	F(nl_connect)         \
	F(nl_send_sync)       \
	F(nl_geterror)        \
	F(nlmsg_alloc_simple) \
	F(nlmsg_append)       \
	F(nla_put)            \
	F(nla_nest_start)     \
	F(nla_nest_end)

struct libnl {
	LIBNL_FUNCTIONS(LIBRARY_POINTER)
};

int veth_load(struct libnl *lib, struct error *err);

/* Called in the gateway's namespace; leaves the caller in the box's. */
int veth_connect(const struct libnl *lib, int box_namespace_fd, bool wants_ipv6, bool drops_resets,
		 struct error *err);

/* Called in the gateway's namespace: once to drop the kernel's resets, and once to stop that. */
int veth_drop_resets(const struct libnl *lib, bool drops, struct error *err);
