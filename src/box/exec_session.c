/*
 * The exec session of a command from `exec`. As init's child it has every restriction of the box,
 * and it starts the command through init's own code. The box can kill it, but cannot look into it.
 */

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/io.h"
#include "base/message.h"
#include "base/process.h"
#include "base/text.h"
#include "box/reaper.h"

static bool is_replaced(const char *variable, const struct strings *later)
{
	ARRAY_EACH(other, later)
		if (strncmp(*other, variable, strcspn(variable, "=") + 1) == 0)
			return true;
	return false;
}

static int read_words(struct arena *arena, int fd, size_t word_count, struct reaper *reaper)
{
	struct strings command = { 0 };
	struct strings variables = { 0 };
	struct bytes text;

	if (lseek(fd, 0, SEEK_SET) < 0 || io_read_all(arena, fd, EXEC_MAX_BYTES, &text) < 0)
		return -1;
	for (const char *at = text.data; at < text.data + text.length; at += strlen(at) + 1)
		strings_add(arena, command.count < word_count ? &command : &variables, at);

	const struct strings given = variables;

	for (char **variable = reaper->environment; *variable; variable++)
		if (!is_replaced(*variable, &given))
			strings_add(arena, &variables, *variable);
	strings_add(arena, &command, NULL);
	strings_add(arena, &variables, NULL);
	reaper->command = (char *const *)command.items;
	reaper->environment = (char **)variables.items;
	return command.count > 1 ? 0 : -1;
}

static int receive_exec(struct arena *arena, struct reaper *reaper, struct box_exec *request)
{
	static const struct message_shape first = { BOX_EXEC_COMMAND, sizeof(*request), true };
	struct message message;

	if (message_receive(reaper->channel_fd, &first, 1, &message) != 1)
		return -1;
	memcpy(request, message.body, sizeof(*request));
	if (read_words(arena, message.fd, request->word_count, reaper) < 0)
		return -1;
	for (int *fd = request->stdio.fds; fd < request->stdio.fds + 3; fd++)
		if (*fd >= 0 && (*fd = message_take_fd(reaper->channel_fd, BOX_EXEC_STREAM)) < 0)
			return -1;
	return 0;
}

/* Blocks every signal, since one that is sent to all of the box is meant for its commands. */
static int run_session(struct arena *arena, struct reaper *reaper, struct error *err)
{
	int kept[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, reaper->channel_fd };
	struct box_exec request;
	sigset_t all;

	sigfillset(&all);
	if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 ||
	    process_keep_only(kept, COUNT_OF(kept)) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
	    receive_exec(arena, reaper, &request) < 0)
		return fail_errno(err, "take the command into the box");
	if (stdio_open_terminal(&request.stdio, reaper, err) < 0 ||
	    stdio_connect(&request.stdio, reaper, err) < 0)
		return -1;
	return reaper_run(reaper, err);
}

void exec_session_start(const struct reaper *init, int channel_fd)
{
	struct reaper reaper = { .channel_fd = channel_fd,
				 .terminal_fd = -1,
				 .listener_fd = -1,
				 .lender_fd = -1,
				 .environment = init->environment,
				 .denials = init->denials,
				 .limits = init->limits,
				 .is_exec_session = true };
	struct arena arena = { 0 };
	struct error err = { "" };
	pid_t pid = process_fork();

	if (pid < 0)
		error_set_errno(&err, "start another process in the box");
	if (pid < 0 || (pid == 0 && run_session(&arena, &reaper, &err) < 0))
		(void)message_send(channel_fd, BOX_FAILED, &err, sizeof(err), -1);
	if (pid == 0)
		_exit(0);
	close_fd(&channel_fd);
}

/* The session is a subreaper, so the children of each process that it kills become its own. */
void exec_session_end_descendants(void)
{
	for (bool any = true; any;) {
		AUTO_ARENA struct arena arena = { 0 };
		struct bytes text = { (char *)"", 0 };

		(void)io_read_file(&arena, AT_FDCWD, "/proc/thread-self/children", EXEC_MAX_BYTES,
				   &text);

		any = false;
		TEXT_EACH(pid, &arena, text.data, " ")
			any |= process_end((pid_t)strtol(*pid, NULL, 10)) >= 0;
	}
}
