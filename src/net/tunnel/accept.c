/*
 * Accepts the box's connections in the gateway, and works out which host each was meant for: the
 * address that the box dialled is either a name's stand-in (dns/names.c) or a literal. An allowed
 * connection becomes a session if its requests must be read, and otherwise a tunnel.
 */
#include <netinet/ip.h>
#include <sys/socket.h>

#include "base/address.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "net/http/session.h"
#include "net/reader.h"
#include "net/state.h"
#include "net/tunnel/ask.h"
#include "net/tunnel/reset.h"
#include "net/tunnel/tunnel.h"
#include "policy/reach.h"

/* Fills in `host`. Reports a refusal, and returns false, for a stand-in that has no name. */
static bool find_host(struct gateway *gateway, const struct address *address, uint16_t port,
		      char host[HOST_SIZE])
{
	bool stands_in = address_is_v4(address) && address_classify(address) == ADDRESS_STAND_IN;
	const char *name = stands_in ? names_find(&gateway->names, address_to_v4(address)) : NULL;

	if (name)
		text_copy(host, HOST_SIZE, name);
	else
		address_format(address, host);
	if (stands_in && !name)
		gateway_decide(gateway, CAUSE_UNLISTED, NULL, host, port, "");
	return name || !stands_in;
}

/* For a connection that no rule allows. Returns whether it waits, or else reports it. */
static bool hold_or_refuse(struct gateway *gateway, int *client_fd, const char *host, uint16_t port,
			   struct reach reach)
{
	if (ask_covers(gateway, host, port) && sensitive_refuses(gateway, host, port))
		return false;
	if (ask_hold(gateway, client_fd, host, port))
		return true;
	gateway_decide(gateway, reach.verdict == REACH_DENIED ? CAUSE_DENIED : CAUSE_UNLISTED,
		       reach.rule, host, port, "");
	return false;
}

static bool has_room(struct gateway *gateway, const char *host, uint16_t port, bool is_inspected)
{
	if (gateway->connection_count + gateway->asking.held_count < gateway->connection_limit &&
	    (!is_inspected || gateway->session_count < SESSION_MAX_OPEN))
		return true;
	gateway_decide(gateway, CAUSE_TOO_MANY, NULL, host, port, "");
	return false;
}

void accept_admit(struct gateway *gateway, int *client_fd, const char *host, uint16_t port)
{
	struct reach reach = reach_endpoint(gateway->policy, host, port);

	if (reach.verdict != REACH_ALLOWED) {
		hold_or_refuse(gateway, client_fd, host, port, reach);
		return;
	}
	if (sensitive_refuses(gateway, host, port))
		return;

	bool is_inspected = session_is_needed(gateway, host, port);

	if (!has_room(gateway, host, port, is_inspected))
		return;
	if (is_inspected)
		session_open(gateway, take_fd(client_fd), host, port, reach);
	else
		tunnel_open(gateway, take_fd(client_fd), DIAL_HOST, host, port, reach);
}

/* A login's callback port has no rule, and leads to the same port in the box. */
static void admit_to_loopback(struct gateway *gateway, int *client_fd, enum socket_role role,
			      uint16_t port)
{
	const struct policy *policy = gateway->policy;
	bool is_inbound = role == SOCKET_PUBLISHED;
	struct reach reach = { REACH_ALLOWED, NULL, true };

	ARRAY_EACH(rule, is_inbound ? &policy->publish : &policy->localhost)
		if (rule->host_port == port)
			reach.rule = rule->negated ? NULL : rule;
	if (reach.rule)
		port = reach.rule->box_port;
	if (!sensitive_refuses(gateway, "localhost", port) &&
	    has_room(gateway, "localhost", port, false))
		tunnel_open(gateway, take_fd(client_fd),
			    is_inbound ? DIAL_BOX_LOOPBACK : DIAL_OUR_LOOPBACK, "localhost", port,
			    reach);
}

static bool find_local_end(int fd, struct address *address, uint16_t *port)
{
	union socket_address local = { 0 };

	return getsockname(fd, &local.any, &(socklen_t){ sizeof(local) }) == 0 &&
	       address_from_socket(&local.any, address, port);
}

uint16_t accept_port_of(int fd)
{
	struct address address;
	uint16_t port;

	return find_local_end(fd, &address, &port) ? port : 0;
}

bool accept_connection(struct gateway *gateway, struct served_socket *served)
{
	int client_fd = accept4(served->socket.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	char host[HOST_SIZE];
	struct address address;
	uint16_t port;

	if (client_fd < 0)
		return errno == ECONNABORTED;
	if (find_local_end(client_fd, &address, &port)) {
		if (served->socket.role != SOCKET_LISTENER)
			admit_to_loopback(gateway, &client_fd, served->socket.role, port);
		else if (find_host(gateway, &address, port, host))
			accept_admit(gateway, &client_fd, host, port);
	}
	connection_reset_socket(&client_fd);
	return true;
}

static bool has_listener(const struct gateway *gateway, uint16_t port)
{
	for (const struct served_socket *served = gateway->served; served; served = served->next)
		if (served->socket.role == SOCKET_LISTENER && served->port == port)
			return true;
	return false;
}

/* Will the port have a listener by the time that the client sends its first packet again? */
static bool judge_syn(struct gateway *gateway, const struct syn *syn)
{
	const struct address address = address_from_v4(syn->to);
	char host[HOST_SIZE];

	if (!find_host(gateway, &address, syn->to_port, host))
		return false;

	struct reach reach = reach_endpoint(gateway->policy, host, syn->to_port);

	return reach.verdict == REACH_ALLOWED ||
	       hold_or_refuse(gateway, &(int){ -1 }, host, syn->to_port, reach);
}

/*
 * Reads a copy of a SYN, to log the refusal of a port without a listener. The kernel refuses that,
 * but under `ask` its reset may be dropped (box/veth.c), so this sends one too.
 */
bool accept_note_syn(struct gateway *gateway, struct served_socket *served)
{
	uint8_t packet[128];
	ssize_t length = recv(served->socket.fd, packet, sizeof(packet), 0);
	struct syn syn;

	if (length < 0)
		return false;

	struct reader segment = { packet, (size_t)length, false };
	struct reader header = reader_take(&segment, length ? (packet[0] & 0xfU) * 4 : 0);

	reader_take(&header, offsetof(struct iphdr, saddr));
	syn.from = reader_number(&header, 4);
	syn.to = reader_number(&header, 4);
	syn.from_port = (uint16_t)reader_number(&segment, 2);
	syn.to_port = (uint16_t)reader_number(&segment, 2);
	syn.sequence = reader_number(&segment, 4);
	if (!header.failed && !segment.failed && !has_listener(gateway, syn.to_port) &&
	    !(syn.to_port && judge_syn(gateway, &syn)) && gateway->policy->ask.number)
		reset_send(served->socket.fd, &syn);
	return true;
}
