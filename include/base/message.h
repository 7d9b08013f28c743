/* Fixed messages between our processes, over SOCK_SEQPACKET pairs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MESSAGE_MAX_BODY 4104

/* One row of a receiver's table of what it accepts. */
struct message_shape {
	uint32_t type;
	size_t size;
	bool has_fd;
};

struct message {
	uint32_t type;
	int fd; /* the receiver's to close; -1 if the shape has none */
	_Alignas(8) char body[MESSAGE_MAX_BODY + 1]; /* terminated, whatever the peer sent */
};

int message_pair(int fds[2]);

/* Borrows `passed_fd`, which may be -1. Returns 0, or -1 with errno. */
int message_send(int channel_fd, uint32_t type, const void *body, size_t size, int passed_fd);

/*
 * Returns 1 for a message, 0 once the peer has gone, or -1 with errno.
 * Anything that does not have one of the shapes is EPROTO.
 */
int message_receive(int channel_fd, const struct message_shape *shapes, size_t shape_count,
		    struct message *out);

/* Sends a descriptor alone, and closes it. If it is -1, this fails and keeps errno. */
int message_give_fd(int channel_fd, uint32_t type, int taken_fd);

/* Receives a descriptor alone. If the peer has gone, errno may be as it was. */
int message_take_fd(int channel_fd, uint32_t type);
