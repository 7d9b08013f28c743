/* The gateway's process, as the supervisor sees it. */
#pragma once

#include "policy/policy.h"

enum socket_role { SOCKET_DNS, SOCKET_LISTENER, SOCKET_KNOCKS };

struct gateway_socket {
	int fd;
	enum socket_role role;
};

struct gateway_sockets {
	ARRAY_BODY(struct gateway_socket);
};

struct gateway_request {
	const struct policy *policy;
	struct gateway_sockets sockets;
	int refusals_fd; /* /run/agentbox/denied */
	int channel_fd;
};

/* The whole life of the gateway, in a new process. */
__attribute__((noreturn)) void gateway_run(const struct gateway_request *request);

/* The whole life of a process that looks one host up, and sends the gateway its answer. */
__attribute__((noreturn)) void gateway_resolve(const char *host, int channel_fd);
