/* Receives a box's descriptors from our own set-up code. The box's programs cannot send any. */
#include "monitor/handover.h"

static const struct {
	enum box_message type;
	enum socket_role role;
} for_the_gateway[] = {
	{ BOX_DNS_SOCKET, SOCKET_DNS },
	{ BOX_DNS_LISTENER, SOCKET_DNS_LISTENER },
	{ BOX_LISTENER, SOCKET_LISTENER },
	{ BOX_SYN_PROBE_SOCKET, SOCKET_SYN_PROBE },
	{ BOX_LOCALHOST_LISTENER, SOCKET_LOCALHOST },
	{ BOX_URLS, SOCKET_URLS },
};

/* Passes a namespace on to net_setup. If that worker has failed, it says why itself. */
static int share_namespace(const struct worker *net_setup, const struct message *message)
{
	if (!net_setup || !net_setup->pid ||
	    (message->type != BOX_USER_NAMESPACE && message->type != BOX_NETWORK_NAMESPACE) ||
	    message_send(net_setup->channel_fd, message->type, NULL, 0, message->fd) == 0)
		return 0;
	return errno == EPIPE || errno == ECONNRESET ? 0 : -1;
}

static int place_descriptor(const struct handover *handover, const struct message *message)
{
	AUTO_CLOSE int fd = message->fd;

	if (message->type == BOX_TERMINAL && handover->terminal)
		return terminal_attach(handover->terminal, take_fd(&fd));
	for (size_t i = 0; handover->traffic && i < COUNT_OF(for_the_gateway); i++)
		if (for_the_gateway[i].type == message->type)
			traffic_keep_socket(handover->traffic,
					    (struct gateway_socket){
						    take_fd(&fd), for_the_gateway[i].role, NULL });
	if (handover->places[message->type])
		*handover->places[message->type] = take_fd(&fd);
	return share_namespace(handover->net_setup, message);
}

int handover_receive(const struct handover *handover, int channel_fd, struct error *err)
{
	struct message_shape shapes[BOX_READY - BOX_FAILED + 1] = { { BOX_FAILED, sizeof(*err),
								      false } };

	/* Each message of the set-up is a bare descriptor, except the last. */
	for (uint32_t type = BOX_USER_NAMESPACE; type <= BOX_READY; type++)
		shapes[type - BOX_FAILED] = (struct message_shape){ type, 0, type != BOX_READY };
	for (;;) {
		struct message message;
		int got = handover->loop && !loop_await(handover->loop, &channel_fd, POLLIN,
							WORKER_PATIENCE_MS) ?
				  0 :
				  message_receive(channel_fd, shapes, COUNT_OF(shapes), &message);

		if (got == 0)
			return fail(err, "a process that was setting the box up was killed");
		if (got > 0 && message.type == BOX_READY)
			return 0;
		if (got > 0 && message.type == BOX_FAILED)
			return fail(err, "%s", message.body);
		if (got < 0 || place_descriptor(handover, &message) < 0)
			return fail_errno(err, "take over a part of the box");
	}
}
