/* Sends and receives messages. The peer may have been taken over, so every shape is checked. */
#include "base/message.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"

union one_descriptor {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

int message_pair(int fds[2])
{
	return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds);
}

int message_send(int channel_fd, uint32_t type, const void *body, size_t size, int passed_fd)
{
	union one_descriptor control = { .space = { 0 } };
	struct iovec parts[] = { { &type, sizeof(type) }, { (void *)body, size } };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) };

	if (passed_fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.space + CMSG_LEN(0), &passed_fd, sizeof(int));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(channel_fd, &packet, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

static bool has_shape(const struct message *message, size_t size,
		      const struct message_shape *shapes, size_t shape_count)
{
	for (size_t i = 0; i < shape_count; i++)
		if (shapes[i].type == message->type)
			return size == sizeof(message->type) + shapes[i].size &&
			       shapes[i].has_fd == (message->fd >= 0);
	return false;
}

int message_receive(int channel_fd, const struct message_shape *shapes, size_t shape_count,
		    struct message *out)
{
	union one_descriptor control = { .space = { 0 } };
	struct iovec parts[] = { { &out->type, sizeof(out->type) },
				 { out->body, MESSAGE_MAX_BODY } };
	/* Not the padded size, which would let a second descriptor in. */
	struct msghdr packet = { .msg_iov = parts,
				 .msg_iovlen = COUNT_OF(parts),
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t size;

	out->type = 0;
	out->fd = -1;
	/* If the peer closed with input unread, one ECONNRESET precedes its last messages. */
	do
		size = recvmsg(channel_fd, &packet, MSG_CMSG_CLOEXEC);
	while (size < 0 && (errno == EINTR || errno == ECONNRESET));
	if (size < 0)
		return -1;
	if (control.header.cmsg_level == SOL_SOCKET && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&out->fd, control.space + CMSG_LEN(0), sizeof(int));
	if (!(packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) &&
	    has_shape(out, (size_t)size, shapes, shape_count)) {
		out->body[(size_t)size - sizeof(out->type)] = '\0';
		return 1;
	}
	close_fd(&out->fd);
	errno = packet.msg_flags & MSG_CTRUNC ? EMFILE : EPROTO;
	return size == 0 ? 0 : -1;
}

int message_give_fd(int channel_fd, uint32_t type, int taken_fd)
{
	AUTO_CLOSE int fd = taken_fd;

	return fd < 0 ? -1 : message_send(channel_fd, type, NULL, 0, fd);
}

int message_take_fd(int channel_fd, uint32_t type)
{
	const struct message_shape shape = { type, 0, true };
	struct message message;

	return message_receive(channel_fd, &shape, 1, &message) == 1 ? message.fd : -1;
}
