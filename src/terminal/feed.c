/*
 * Feeds the box's stdin. The box never gets the caller's pipe itself: through /proc it could write
 * into that, and so into a script that a shell is reading. tee() lends it one page at a time
 * instead. The box's pipe holds only one, so when it has room again, that page has been read.
 */
#include "terminal/feed.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/io.h"

int feed_open(struct feed *out)
{
	struct stat status;
	int fds[2];

	if (fstat(STDIN_FILENO, &status) < 0 || pipe2(fds, O_CLOEXEC) < 0)
		return -1;
	out->box_end_fd = fds[0];
	out->from_pipe = S_ISFIFO(status.st_mode);

	int result = io_set_nonblocking(fds[1]);

	pump_open(&out->pump, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), fds[1]);
	if (result < 0 || out->pump.from_fd < 0)
		return -1;
	return out->from_pipe && fcntl(fds[1], F_SETPIPE_SZ, 1) < 0 ? -1 : 0;
}

static void consume(size_t length)
{
	char discarded[PIPE_BUF];

	/* Another reader of the same pipe may have been quicker. */
	while (length > 0 && io_is_ready(STDIN_FILENO, POLLIN)) {
		ssize_t got = read(STDIN_FILENO, discarded, MIN(length, sizeof(discarded)));

		if (got <= 0)
			return;
		length -= (size_t)got;
	}
}

static void lend_next_page(void *context)
{
	struct feed *feed = context;

	consume(feed->lent);

	ssize_t copied = tee(feed->pump.from_fd, feed->pump.to_fd, INT_MAX, SPLICE_F_NONBLOCK);

	feed->lent = copied > 0 ? (size_t)copied : 0;
	/* With input waiting and nothing lent, it is the box that has filled its own pipe. */
	if (copied == 0 ||
	    (copied < 0 && (!io_should_retry() || !io_is_ready(feed->pump.to_fd, POLLOUT))))
		pump_close(&feed->pump);
}

void feed_watch(struct loop *loop, struct feed *feed)
{
	if (!feed->from_pipe)
		pump_watch(loop, &feed->pump, true);
	else if (feed->lent)
		loop_watch(loop, &feed->pump.to_fd, POLLOUT, lend_next_page, feed);
	else
		loop_watch(loop, &feed->pump.from_fd, POLLIN, lend_next_page, feed);
}

void feed_close(struct feed *feed)
{
	int unread = 0;

	if (feed->box_end_fd >= 0 && ioctl(feed->box_end_fd, FIONREAD, &unread) == 0) {
		size_t given_back = (size_t)unread + feed->pump.end - feed->pump.start;

		if (feed->from_pipe)
			consume(feed->lent - MIN(feed->lent, (size_t)unread));
		/* Bytes that the box wrote into its own pipe must not rewind a script. */
		else
			(void)lseek(STDIN_FILENO, -(off_t)MIN(given_back, feed->pump.total),
				    SEEK_CUR);
	}
	pump_close(&feed->pump);
	close_fd(&feed->box_end_fd);
}
