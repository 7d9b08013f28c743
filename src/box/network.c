/*
 * The net_setup worker opens the gateway's sockets in a namespace where every address is local, so
 * whatever the box sends out ends at one of them. Neither that namespace nor the box's has a route
 * to the host's.
 */
#include "box/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/address.h"
#include "base/loopback.h"
#include "base/message.h"
#include "base/process.h"
#include "box/protocol.h"
#include "box/veth.h"

int network_raise_loopback(void)
{
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	return fd < 0 ? -1 : ioctl(fd, SIOCSIFFLAGS, &request);
}

static int set_option(int fd, int level, int option, int value)
{
	return setsockopt(fd, level, option, &value, sizeof(value));
}

static int bind_to_any(int fd, int family, uint16_t port)
{
	struct address any = family == AF_INET ? address_from_v4(0) : (struct address){ 0 };
	union socket_address local;
	socklen_t length = address_to_socket(&any, port, &local);

	return bind(fd, &local.any, length);
}

/* On every address, so that it answers whichever server a program, or resolv.conf, names. */
int network_dns_socket(void)
{
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || set_option(fd, IPPROTO_IP, IP_PKTINFO, 1) < 0 ||
	    bind_to_any(fd, AF_INET, 53) < 0)
		return -1;
	return take_fd(&fd);
}

static int open_stream(int family)
{
	AUTO_CLOSE int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || (family == AF_INET6 && set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0) < 0) ||
	    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, LINK_CONGESTION_CONTROL,
		       sizeof(LINK_CONGESTION_CONTROL)) < 0)
		return -1;
	return take_fd(&fd);
}

static int open_listener(int family, uint16_t port, bool shares_port)
{
	AUTO_CLOSE int fd = open_stream(family);

	if (fd < 0 || (shares_port && set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) < 0) ||
	    bind_to_any(fd, family, port) < 0 || listen(fd, SOMAXCONN) < 0)
		return -1;
	return take_fd(&fd);
}

int network_dns_listener(void)
{
	return open_listener(AF_INET, 53, false);
}

/* This takes the gateway's own address out of the listener for an allowed port 53. */
static int open_gateways_dns_listener(void)
{
	const struct sockaddr_in local = { .sin_family = AF_INET,
					   .sin_port = htons(53),
					   .sin_addr.s_addr = inet_addr(GATEWAY_ADDRESS) };
	AUTO_CLOSE int fd = open_stream(AF_INET);

	if (fd < 0 || set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) < 0 ||
	    set_option(fd, IPPROTO_IP, IP_FREEBIND, 1) < 0 ||
	    bind(fd, (const struct sockaddr *)&local, sizeof(local)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return -1;
	return take_fd(&fd);
}

/* The kernel refuses a port that has no listener. This raw socket sees the SYN, for the log. */
static int open_syn_probe(const struct plan *plan)
{
	enum { FILTERED_PORTS = 64 };
	struct sock_filter code[6 + 2 * FILTERED_PORTS + 1] = {
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
		BPF_STMT(BPF_LD | BPF_B | BPF_IND, offsetof(struct tcphdr, th_flags)),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_LD | BPF_H | BPF_IND, offsetof(struct tcphdr, th_dport)),
	};
	struct sock_fprog filter = { 6, code };

	/* The gateway passes over allowed ports too; this only saves it the commonest wake-ups. */
	for (size_t i = 0; i < plan->ports.count && i < FILTERED_PORTS; i++) {
		code[filter.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
								  plan->ports.items[i], 0, 1);
		code[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0);
	}
	code[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 128);

	AUTO_CLOSE int fd = socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0)
		return -1;
	return take_fd(&fd);
}

/* Returns the socket, which is closed on failure. */
static int marked(const struct plan *plan, int fd)
{
	if (fd >= 0 && plan->policy->ask.number &&
	    set_option(fd, SOL_SOCKET, SO_MARK, LINK_MARK) < 0)
		close_fd(&fd);
	return fd;
}

static int send_listeners(const struct plan *plan, int channel_fd, struct error *err)
{
	int family = plan->wants_ipv6 ? AF_INET6 : AF_INET;

	ARRAY_EACH(port, &plan->ports)
		if (message_give_fd(channel_fd, BOX_LISTENER,
				    marked(plan, open_listener(family, *port, *port == 53))) < 0)
			return fail_errno(err, "listen for the box on port %u", *port);
	return 0;
}

static int make_gateway_namespace(const struct plan *plan, int user_fd, int channel_fd,
				  struct error *err)
{
	if (user_fd < 0 || setns(user_fd, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNET) < 0 ||
	    network_raise_loopback() < 0)
		return fail_errno(err, "make the gateway's network namespace%s",
				  errno == ENOSPC ? " (see /proc/sys/user/max_net_namespaces)" :
						    "");
	if (send_listeners(plan, channel_fd, err) < 0)
		return -1;
	if (message_give_fd(channel_fd, BOX_DNS_SOCKET, network_dns_socket()) < 0 ||
	    (plan->dns_place == DNS_AT_GATEWAY &&
	     message_give_fd(channel_fd, BOX_DNS_LISTENER,
			     marked(plan, open_gateways_dns_listener())) < 0) ||
	    message_give_fd(channel_fd, BOX_SYN_PROBE_SOCKET, marked(plan, open_syn_probe(plan))) <
		    0 ||
	    message_give_fd(channel_fd, BOX_GATEWAY_NAMESPACE,
			    open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC)) < 0)
		return fail_errno(err, "open the gateway's sockets");
	return 0;
}

/* In this order, most of the work is done while init is still making its own namespaces. */
static int link_new_box(const struct plan *plan, bool drops_resets, int channel_fd,
			struct error *err)
{
	struct libnl lib;

	if (veth_load(&lib, err) < 0)
		return -1;

	AUTO_CLOSE int user_fd = message_take_fd(channel_fd, BOX_USER_NAMESPACE);

	if (make_gateway_namespace(plan, user_fd, channel_fd, err) < 0)
		return -1;

	AUTO_CLOSE int box_fd = message_take_fd(channel_fd, BOX_NETWORK_NAMESPACE);

	if (box_fd < 0)
		return fail_errno(err, "get the box's network namespace");
	return veth_connect(&lib, box_fd, plan->wants_ipv6, drops_resets, err);
}

static int add_to_running_box(const struct plan *plan, const struct box_handles *box,
			      bool drops_resets, int channel_fd, struct error *err)
{
	struct libnl lib;

	if (box->gateway_fd < 0)
		return veth_load(&lib, err) < 0 || make_gateway_namespace(plan, box->user_fd,
									  channel_fd, err) < 0 ?
			       -1 :
			       veth_connect(&lib, box->network_fd, plan->wants_ipv6, false, err);
	if (setns(box->user_fd, CLONE_NEWUSER) < 0 || setns(box->gateway_fd, CLONE_NEWNET) < 0)
		return fail_errno(err, "enter the gateway's network namespace");
	if (plan)
		return send_listeners(plan, channel_fd, err);
	return veth_load(&lib, err) < 0 ? -1 : veth_drop_resets(&lib, drops_resets, err);
}

struct network_job {
	const struct plan *plan;
	const struct box_handles *running_box;
	bool drops_resets;
};

static int set_up(int channel_fd, void *context, struct error *err)
{
	const struct network_job *job = context;

	if ((job->running_box ? add_to_running_box(job->plan, job->running_box, job->drops_resets,
						   channel_fd, err) :
				link_new_box(job->plan, job->drops_resets, channel_fd, err)) < 0)
		return -1;
	return message_send(channel_fd, BOX_READY, NULL, 0, -1) < 0 ?
		       fail_errno(err, "answer the monitor") :
		       0;
}

int network_start_setup(const struct plan *plan, const struct box_handles *running_box,
			bool drops_resets, struct worker *out, struct error *err)
{
	const struct box_handles box = running_box ? *running_box : BOX_HANDLES_NONE;

	/* The monitor will hold a listener for each port. init, started before, keeps its limit. */
	process_raise_fd_limit();
	return worker_start(
		&(struct worker_job){ ROLE_NET_SETUP, set_up,
				      &(struct network_job){ plan, running_box, drops_resets },
				      WORKER_KEEPS(box.user_fd, box.network_fd, box.gateway_fd) },
		out, err);
}

struct localhost_job {
	uint16_t port;
	const struct box_handles *box;
};

static int listen_in_box(int channel_fd, void *context, struct error *err)
{
	const struct localhost_job *job = context;
	int fds[LOOPBACK_FAMILIES];

	if (setns(job->box->user_fd, CLONE_NEWUSER) < 0 ||
	    setns(job->box->network_fd, CLONE_NEWNET) < 0 || loopback_listen(job->port, fds) < 0 ||
	    message_give_fd(channel_fd, BOX_LOCALHOST_LISTENER, fds[0]) < 0 ||
	    (fds[1] >= 0 && message_give_fd(channel_fd, BOX_LOCALHOST_LISTENER, fds[1]) < 0) ||
	    message_send(channel_fd, BOX_READY, NULL, 0, -1) < 0)
		return fail_errno(err, "listen on the box's port %u", job->port);
	return 0;
}

int network_start_localhost(uint16_t port, const struct box_handles *box, struct worker *out,
			    struct error *err)
{
	return worker_start(&(struct worker_job){ ROLE_NET_SETUP, listen_in_box,
						  &(struct localhost_job){ port, box },
						  WORKER_KEEPS(box->user_fd, box->network_fd) },
			    out, err);
}
