/* Reads a secret from its variable, file or command. */
#include "monitor/secret_source.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "monitor/outside.h"
#include "plan/access.h"
#include "policy/encoding.h"
#include "policy/secrets.h"
#include "worker/worker.h"

/* Long enough to type a passphrase. */
enum { COMMAND_PATIENCE_SECONDS = 120 };

enum { FAILED = -1, MISSING, FOUND };

static int read_variable(const struct secret *secret, struct bytes *out, struct error *err)
{
	const char *value = getenv(secret_variable(secret));

	if (!value) {
		error_set(err, "it is not set");
		return MISSING;
	}
	out->length = strnlen(value, SECRET_ROOM_BYTES - 1);
	memcpy(out->data, value, out->length);
	return FOUND;
}

/* Returns what the last read() did, or 0 once the room is full. */
static ssize_t read_what_is_there(int fd, struct bytes *out)
{
	ssize_t got;

	while ((got = read(fd, out->data + out->length, SECRET_ROOM_BYTES - 1 - out->length)) > 0)
		out->length += (size_t)got;
	return got;
}

static int read_file(struct arena *arena, const struct plan *plan, const char *path,
		     struct bytes *out, struct error *err)
{
	struct resolution *found = resolve_path(arena, path);
	const struct symlink *planted = plan_planted_link(plan, &found->links);

	if (planted)
		return fail(err, "a box could have made the link %s; name the file itself",
			    planted->location);

	/* A FIFO or a shell's <(...) is waited for, as long as it has a writer. */
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd >= 0 && fcntl(fd, F_SETFL, 0) == 0 && read_what_is_there(fd, out) == 0)
		return FOUND;
	error_set(err, "%s", strerror(errno));
	return errno == ENOENT ? MISSING : FAILED;
}

/* Reads until the command ends, not the pipe: a keychain may leave a daemon that holds it. */
static bool collect_output(int pid_fd, int pipe_fd, struct bytes *out)
{
	struct pollfd slots[] = { { pid_fd, POLLIN, 0 }, { pipe_fd, POLLIN, 0 } };
	int64_t give_up_ms = clock_steady_ms() + COMMAND_PATIENCE_SECONDS * 1000L;

	while (!slots[0].revents && out->length < SECRET_ROOM_BYTES - 1) {
		int64_t left_ms = give_up_ms - clock_steady_ms();

		if (left_ms <= 0 || TEMP_FAILURE_RETRY(poll(slots, 2, (int)left_ms)) <= 0)
			return false;
		if (read_what_is_there(pipe_fd, out) == 0)
			slots[1].fd = -1;
	}
	return slots[0].revents != 0;
}

static int run_command(struct outside_command *command, struct bytes *out, struct error *err)
{
	struct worker worker;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "make a pipe");

	AUTO_CLOSE int read_fd = ends[0];
	AUTO_CLOSE int write_fd = ends[1];

	if (io_set_nonblocking(read_fd) < 0)
		return fail_errno(err, "make a pipe");
	/* A keychain may ask for a passphrase, but gets no pipe that is meant for the box. */
	command->keeps_terminal = true;
	command->stdio_fds[STDIN_FILENO] = isatty(STDIN_FILENO) ? STDIN_FILENO : -1;
	command->stdio_fds[STDOUT_FILENO] = write_fd;
	command->stdio_fds[STDERR_FILENO] = isatty(STDERR_FILENO) ? STDERR_FILENO : -1;
	if (outside_start(command, ROLE_PROGRAM, &worker, err) < 0)
		return FAILED;
	close_fd(&write_fd);
	if (!collect_output(worker.pid_fd, read_fd, out)) {
		worker_end(&worker);
		return fail(err, "it printed too much, or did not end within %d seconds",
			    COMMAND_PATIENCE_SECONDS);
	}

	int status = worker_wait(&worker);

	if (status == 0)
		return FOUND;
	error_set(err, "it failed with status %d; run it yourself to see why",
		  WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	return MISSING;
}

static int read_command(struct arena *arena, const struct plan *plan, const struct strings *words,
			struct bytes *out, struct error *err)
{
	struct outside_command command;

	if (outside_prepare(arena, plan, words, &command, err) < 0)
		return FAILED;
	if (*command.words.items[0])
		return run_command(&command, out, err);
	error_set(err, "there is no such program%s",
		  strchr(words->items[0], ' ') ? "; list each argument by itself" : "");
	return MISSING;
}

/* Trims and checks the value. A keychain such as pass prints notes after the first line. */
static int tidy(struct bytes text, bool takes_first_line, char *room, struct error *err)
{
	const char *start = text.data + strspn(text.data, " \t\r\n");
	size_t length = takes_first_line ? strcspn(start, "\r\n") :
					   text.length - (size_t)(start - text.data);

	while (length && start[length - 1] && strchr(" \t\r\n", start[length - 1]))
		length--;
	if (length > SECRET_MAX_BYTES)
		return fail(err, "it is longer than %d bytes", SECRET_MAX_BYTES);
	for (size_t i = 0; i < length; i++)
		if ((unsigned char)start[i] < ' ' || start[i] == 0x7f)
			return fail(err, "it has several lines or a control character, which no "
					 "header can hold");
	memcpy(room, start, length);
	error_set(err, "it is empty");
	return length ? FOUND : MISSING;
}

int secret_read(struct arena *arena, const struct plan *plan, const struct secret *secret,
		char room[SECRET_ROOM_BYTES], struct error *err)
{
	struct bytes saved = { room, 0 };
	struct bytes text = { 0 };
	int result;

	if (secret->file.text)
		result = read_file(arena, plan, secret->file.path, &saved, err);
	else if (secret->command.text)
		result = read_command(arena, plan, &secret->command.words, &saved, err);
	else
		result = read_variable(secret, &saved, err);
	if (result == FOUND &&
	    encoding_to_utf8(arena, saved, &(struct origin){ .file = "its text" }, &text, err) < 0)
		result = FAILED;
	explicit_bzero(room, saved.length);
	if (result == FOUND) {
		result = tidy(text, secret->command.text != NULL, room, err);
		explicit_bzero(text.data, text.length);
	}
	if (result != FOUND)
		error_prepend(err, "%s: cannot get the secret %s from %s: ",
			      origin_text(arena, &secret->origin), secret->name,
			      secret_describe_source(arena, secret));
	return result;
}
