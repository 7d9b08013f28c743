/* One direction of a tunnel. Pipes are lent out, so that an idle tunnel holds none. */
#include "net/tunnel/flow.h"

/* Pipe memory counts against a limit that all the user's programs share. */
enum { LARGE_PIPE_BYTES = 1 << 20, MAX_LARGE_PIPES = 2 };

struct relay_pipe {
	int fds[2];
	size_t held;
};

static struct relay_pipe *borrow_pipe(struct gateway *gateway)
{
	struct relay_pipe *pipe = gateway->spare_pipe;

	gateway->spare_pipe = NULL;
	if (pipe)
		return pipe;
	pipe = must_alloc(sizeof(*pipe));
	if (pipe2(pipe->fds, O_NONBLOCK | O_CLOEXEC) < 0) {
		free(pipe);
		return NULL;
	}
	/* A small pipe is only slower. */
	if (gateway->pipe_count++ < MAX_LARGE_PIPES)
		(void)fcntl(pipe->fds[1], F_SETPIPE_SZ, LARGE_PIPE_BYTES);
	return pipe;
}

void flow_release(struct gateway *gateway, struct flow *flow)
{
	struct relay_pipe *pipe = flow->pipe;

	flow->pipe = NULL;
	if (!pipe)
		return;
	if (pipe->held == 0 && !gateway->spare_pipe) {
		gateway->spare_pipe = pipe;
		return;
	}
	close_fd(&pipe->fds[0]);
	close_fd(&pipe->fds[1]);
	gateway->pipe_count--;
	free(pipe);
}

static enum flow_result fill(struct flow *flow, uint64_t *allowance)
{
	size_t most = *allowance < LARGE_PIPE_BYTES ? *allowance : LARGE_PIPE_BYTES;
	ssize_t got = splice(flow->from_fd, NULL, flow->pipe->fds[1], NULL, most,
			     SPLICE_F_NONBLOCK);

	if (got < 0)
		return errno == EAGAIN ? FLOW_BLOCKED : FLOW_SOURCE_BROKE;
	flow->pipe->held = (size_t)got;
	*allowance -= (uint64_t)got;
	return got ? FLOW_MOVED : FLOW_ENDED;
}

static enum flow_result drain(struct flow *flow)
{
	struct relay_pipe *pipe = flow->pipe;
	ssize_t sent = splice(pipe->fds[0], NULL, flow->to_fd, NULL, pipe->held, SPLICE_F_NONBLOCK);

	if (sent <= 0)
		return sent < 0 && errno == EAGAIN ? FLOW_BLOCKED : FLOW_SINK_BROKE;
	pipe->held -= (size_t)sent;
	return FLOW_MOVED;
}

enum flow_result flow_step(struct gateway *gateway, struct flow *flow, uint64_t *allowance)
{
	enum flow_result result = FLOW_MOVED;

	if (!flow->pipe) {
		flow->pipe = borrow_pipe(gateway);
		if (!flow->pipe)
			return FLOW_SOURCE_BROKE;
		result = fill(flow, allowance);
		if (result == FLOW_MOVED && flow->guarded &&
		    connection_is_cut(gateway, flow->guarded))
			return FLOW_SOURCE_BROKE;
	}
	if (result == FLOW_MOVED)
		result = drain(flow);
	if (flow->pipe->held == 0)
		flow_release(gateway, flow);
	return result;
}
