/* TCP sockets on a loopback. A socket stays in the namespace of the process that made it. */
#include "base/loopback.h"

#include <netinet/tcp.h>

#include "base/cleanup.h"
#include "base/message.h"

enum { WANT_IPV4 = 1, WANT_IPV6, GIVEN, NOT_GIVEN };

struct address loopback_address(int index)
{
	return index ? (struct address){ { [15] = 1 } } : address_from_v4(INADDR_LOOPBACK);
}

static int new_socket(int family)
{
	return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int listen_on(struct address address, uint16_t port)
{
	union socket_address local;
	socklen_t length = address_to_socket(&address, port, &local);
	AUTO_CLOSE int fd = new_socket(local.any.sa_family);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, &local.any, length) < 0 || listen(fd, SOMAXCONN) < 0)
		return -1;
	return take_fd(&fd);
}

int loopback_listen(uint16_t port, int fds[LOOPBACK_FAMILIES])
{
	AUTO_CLOSE int first_fd = listen_on(loopback_address(0), port);

	if (first_fd < 0)
		return -1;
	fds[1] = listen_on(loopback_address(1), port);
	if (fds[1] < 0 && errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL)
		return -1;
	fds[0] = take_fd(&first_fd);
	return 0;
}

int loopback_borrow_socket(int channel_fd, int family)
{
	static const struct message_shape shapes[] = { { GIVEN, 0, true },
						       { NOT_GIVEN, 0, false } };
	struct message message;

	if (message_send(channel_fd, family == AF_INET ? WANT_IPV4 : WANT_IPV6, NULL, 0, -1) < 0)
		return -1;
	if (message_receive(channel_fd, shapes, COUNT_OF(shapes), &message) == 1 && message.fd >= 0)
		return message.fd;
	errno = ENETUNREACH;
	return -1;
}

bool loopback_lend_socket(int channel_fd)
{
	static const struct message_shape shapes[] = { { WANT_IPV4, 0, false },
						       { WANT_IPV6, 0, false } };
	struct message message;

	if (message_receive(channel_fd, shapes, COUNT_OF(shapes), &message) != 1)
		return false;

	AUTO_CLOSE int fd = new_socket(message.type == WANT_IPV4 ? AF_INET : AF_INET6);

	return message_send(channel_fd, fd < 0 ? NOT_GIVEN : GIVEN, NULL, 0, fd) == 0;
}
