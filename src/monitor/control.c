/* The client's end of a running box's control socket. */
#include "monitor/control.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/message.h"
#include "base/process.h"
#include "base/text.h"
#include "store/runs.h"

/* Through the descriptor, since the run's path may be too long for a socket's. */
struct sockaddr_un control_address(int run_fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	text_format(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" CONTROL_SOCKET,
		    run_fd);
	return address;
}

void control_link_close(struct control_link *link)
{
	close_fd(&link->fd);
	close_fd(&link->peer_fd);
}

static int connect_to(int run_fd, struct control_link *link)
{
	const struct sockaddr_un address = control_address(run_fd);
	struct ucred peer;

	link->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (link->fd < 0 ||
	    connect(link->fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    getsockopt(link->fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0)
		return -1;
	link->peer_fd = peer.pid ? process_open(peer.pid) : -1;
	return 0;
}

int control_ask(const struct store *store, const char *run_id, enum control_verb verb,
		const struct control_request *request, struct control_link *link,
		struct error *answer)
{
	static const struct message_shape shapes[] = { { CONTROL_DONE, sizeof(*answer), false },
						       { CONTROL_FAILED, sizeof(*answer), false } };
	AUTO_ARENA struct arena arena = { 0 };
	AUTO_CLOSE int namespace_fd = open(CONTROL_PROOF, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int run_fd = -1;
	struct message message;

	if (run_open(&arena, store, "/", run_id, &run_fd, answer) < 0)
		return -1;
	if (connect_to(run_fd, link) < 0 ||
	    message_send(link->fd, verb, request, sizeof(*request), namespace_fd) < 0)
		return errno == ENOENT || errno == ECONNREFUSED ?
			       fail(answer, CONTROL_ENDING) :
			       fail_errno(answer, "reach the box");
	/* A monitor that Ctrl-Z has stopped would never answer. */
	if (io_poll(link->fd, POLLIN, 250) == 0)
		process_signal(link->peer_fd, SIGCONT);
	if (message_receive(link->fd, shapes, COUNT_OF(shapes), &message) != 1)
		return fail(answer, CONTROL_ENDING);
	error_set(answer, "%s", message.body);
	return message.type == CONTROL_DONE ? 0 : -1;
}
