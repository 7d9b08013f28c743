/*
 * Gives the shell the keys that the box never read, as it would get them without a box.
 *
 * The box can change what waits in its pty, through its modes and by having the terminal answer.
 * So that decides only how much is given back. The bytes come from our record of the user's keys.
 */
#include <limits.h>
#include <sys/param.h>
#include <termios.h>

#include "base/io.h"
#include "terminal/keyboard.h"

enum { MAX_READS = 32 };

/* The kernel checks the permission before the address. */
bool typeahead_can_return(int host_fd)
{
	return ioctl(host_fd, TIOCSTI, NULL) < 0 && errno == EFAULT;
}

static bool ends_line(char byte)
{
	return byte == '\n' || byte == '\r';
}

/* Without ICANON, a line that is not finished can be read too. */
static void read_unread(const struct keyboard *keyboard, struct sink *unread)
{
	char data[PIPE_BUF];
	struct termios box;
	ssize_t length;

	if (tcgetattr(keyboard->slave_fd, &box) < 0)
		return;
	box.c_lflag &= ~(tcflag_t)ICANON;
	if (tcsetattr(keyboard->slave_fd, TCSANOW, &box) < 0)
		return;
	for (int i = 0;
	     i < MAX_READS && (length = read(keyboard->slave_fd, data, sizeof(data))) > 0; i++)
		sink_add(unread, data, (size_t)length);
	sink_add(unread, keyboard->unsent.data, keyboard->unsent.length);
}

static size_t common_end(const struct sink *typed, const struct sink *unread)
{
	size_t count = 0;

	for (; count < MIN(typed->length, unread->length); count++) {
		char one = typed->data[typed->length - count - 1];
		char other = unread->data[unread->length - count - 1];

		if (one != other && !(ends_line(one) && ends_line(other)))
			break;
	}
	return count;
}

/* The pty has applied Backspace and the like. As many lines are unread, as they were typed. */
static size_t same_lines(const struct sink *typed, const struct sink *unread)
{
	size_t line_count = 0;
	size_t start = typed->length;

	for (size_t i = 0; i < unread->length; i++)
		line_count += ends_line(unread->data[i]);
	for (; start > 0; start--) {
		char byte = typed->data[start - 1];

		if (byte == CINTR || byte == CSUSP || byte == CQUIT ||
		    (ends_line(byte) && line_count-- == 0))
			break;
	}
	return typed->length - start;
}

void typeahead_collect(struct keyboard *keyboard)
{
	struct sink *typed = &keyboard->typed;
	struct sink unread = { 0 };
	char data[PIPE_BUF];
	ssize_t length;

	/* What is still in the terminal's queue has to come after the rest. */
	if (io_is_ready(keyboard->host_fd, POLLIN) &&
	    (length = read(keyboard->host_fd, data, sizeof(data))) > 0)
		keyboard_take(keyboard, data, (size_t)length);
	if (typed->length)
		read_unread(keyboard, &unread);

	size_t count = common_end(typed, &unread);

	if (count < unread.length && !memchr(unread.data, '\033', unread.length))
		count = same_lines(typed, &unread);
	/* The end of a longer text would be another command than the one that was typed. */
	sink_remove(typed, 0, typed->length - (MAX(count, unread.length) < PIPE_BUF ? count : 0));
	sink_free(&unread);
}

/* The keys have been echoed once already. */
void typeahead_return(const struct keyboard *keyboard, const struct termios *modes)
{
	struct termios present;

	if (!keyboard->typed.length || tcgetattr(keyboard->host_fd, &present) < 0)
		return;
	modes = modes ? modes : &present;

	struct termios quiet = *modes;

	quiet.c_lflag &= ~(tcflag_t)(ECHO | ISIG);
	if (tcsetattr(keyboard->host_fd, TCSANOW, &quiet) < 0)
		return;
	for (size_t i = 0; i < keyboard->typed.length; i++)
		if (ioctl(keyboard->host_fd, TIOCSTI, &keyboard->typed.data[i]) < 0)
			break;
	(void)tcsetattr(keyboard->host_fd, TCSANOW, modes);
}
