/* The gateway's process, as the monitor sees it. */
#pragma once

#include "net/protocol.h"
#include "net/secrets/keyring.h"
#include "policy/proxy.h"
#include "worker/worker.h"

enum socket_role {
	SOCKET_DNS,
	SOCKET_DNS_LISTENER,
	SOCKET_LISTENER,
	SOCKET_SYN_PROBE,
	SOCKET_LOCALHOST, /* listens on the box's loopback */
	SOCKET_PUBLISHED, /* listens on the host's loopback */
	SOCKET_SENSITIVE, /* an inotify descriptor, for one rule */
	SOCKET_URLS,	  /* the FIFO that the box's browser writes to */
};

struct gateway_socket {
	int fd;
	enum socket_role role;
	const struct rule *rule; /* only with SOCKET_SENSITIVE */
};

struct gateway_sockets {
	ARRAY_BODY(struct gateway_socket);
};

/* The gateway's channels to the keeper of logins; -1 without logins. */
struct keeper_channels {
	int calls_fd, tokens_fd;
};

struct gateway_request {
	struct policy *policy;
	const struct proxy *proxy;
	const char *hosts_file; /* the text of the box's /etc/hosts */
	const struct keyring *keyring;
	const struct ownership *ownership;
	struct gateway_sockets sockets;
	struct keeper_channels keeper;
	int box_sockets_fd; /* init lends sockets in the box's namespace through it; may be -1 */
	int refusals_fd;    /* /run/agentbox/denied */
	bool may_ask;	    /* until GATEWAY_ASKING says otherwise */
	int channel_fd;	    /* to the monitor; the gateway fills it in */
};

int gateway_start(struct gateway_request *request, struct worker *out, struct error *err);

/* Starts a worker that looks one host up, and sends the gateway the answer on `gateway_fd`. */
int resolver_start(const struct policy *policy, const struct lookup_request *request,
		   int gateway_fd, struct worker *out, struct error *err);
