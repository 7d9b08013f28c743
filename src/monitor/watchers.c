/* Answers the panels. Their sockets never block: one that asks without reading is dropped. */
#include "monitor/watchers.h"

#include "base/io.h"
#include "base/text.h"
#include "monitor/box_state.h"

static void set_count(struct watchers *watchers, size_t count)
{
	watchers->count = watchers->grants->traffic->questions.watcher_count = count;
}

void watchers_add(struct watchers *watchers, int client_fd)
{
	AUTO_CLOSE int fd = client_fd;
	char path[32];

	text_format(path, sizeof(path), "/proc/%d/net", watchers->grants->lifetime->init_pid);

	/* The panel reads the box's listeners from there. Without it, it lists none. */
	AUTO_CLOSE int network_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (io_set_nonblocking(fd) < 0 ||
	    (network_fd >= 0 && message_send(fd, WATCH_NETWORK, NULL, 0, network_fd) < 0))
		return;
	watchers->fds[watchers->count] = take_fd(&fd);
	set_count(watchers, watchers->count + 1);
}

static bool answer(const struct watchers *watchers, int fd)
{
	struct message message;

	if (message_receive(fd, &(struct message_shape){ WATCH_ASK, 0, false }, 1, &message) != 1)
		return false;

	AUTO_CLOSE int state_fd = box_state_write(watchers);

	return state_fd >= 0 && message_send(fd, WATCH_STATE, NULL, 0, state_fd) == 0;
}

static void on_watcher(void *context)
{
	struct watchers *watchers = context;

	for (size_t i = watchers->count; i-- > 0;) {
		if (!io_is_ready(watchers->fds[i], POLLIN) || answer(watchers, watchers->fds[i]))
			continue;
		close_fd(&watchers->fds[i]);
		set_count(watchers, watchers->count - 1);
		watchers->fds[i] = watchers->fds[watchers->count];
	}
}

/* A panel closes when its socket does, and the terminal may be waiting for that. */
void watchers_watch(struct loop *loop, void *context)
{
	struct watchers *watchers = context;

	if (lifetime_is_over(watchers->grants->lifetime))
		watchers_close(watchers);
	for (size_t i = 0; i < watchers->count; i++)
		loop_watch(loop, &watchers->fds[i], POLLIN, on_watcher, watchers);
}

void watchers_close(struct watchers *watchers)
{
	for (size_t i = 0; i < watchers->count; i++)
		close_fd(&watchers->fds[i]);
	set_count(watchers, 0);
}
