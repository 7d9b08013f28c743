/*
 * `exec`: a monitor with no box of its own. The exec session speaks as init does, so the terminal,
 * signals and the time limit are served by the same loop as a run's.
 */
#include <sys/mman.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "monitor/handover.h"
#include "monitor/run.h"
#include "monitor/runner.h"

static int write_words(int fd, const struct strings *words)
{
	ARRAY_EACH(word, words)
		if (io_write_all(fd, *word, strlen(*word) + 1) < 0)
			return -1;
	return 0;
}

static int send_command(int channel_fd, const struct exec_request *request,
			const struct box_stdio *stdio)
{
	const struct box_exec header = { *stdio, request->command->count };
	AUTO_CLOSE int words_fd = memfd_create("command", MFD_CLOEXEC);

	if (words_fd < 0 || write_words(words_fd, request->command) < 0 ||
	    write_words(words_fd, request->variables) < 0 ||
	    message_send(channel_fd, BOX_EXEC_COMMAND, &header, sizeof(header), words_fd) < 0)
		return -1;
	for (int i = 0; i < 3; i++)
		if (stdio->fds[i] >= 0 &&
		    message_send(channel_fd, BOX_EXEC_STREAM, NULL, 0, stdio->fds[i]) < 0)
			return -1;
	return 0;
}

static int enter(struct runner *runner, const struct exec_request *request, struct error *err)
{
	int channel_fd = runner->lifetime.init_fd;
	struct box_stdio stdio = { 0 };

	if (streams_open(&runner->streams, &stdio, err) < 0)
		return -1;
	/* If the exec session has failed, it has said why. */
	if (send_command(channel_fd, request, &stdio) < 0 && errno != EPIPE && errno != ECONNRESET)
		return fail_errno(err, "send the command into the box");
	streams_hand_over(&runner->streams);
	if (handover_receive(&(struct handover){ .terminal = &runner->streams.terminal },
			     channel_fd, err) < 0 ||
	    signals_open(&runner->signals, err) < 0 ||
	    runner_start(runner, &request->timeout, err) < 0)
		return -1;
	loop_add(&runner->loop, runner_watch, runner);
	return loop_run(&runner->loop, runner_is_finished, runner, 0) < 0 ?
		       fail_errno(err, "wait for the box") :
		       0;
}

struct outcome exec_in_box(struct arena *arena, const struct exec_request *request)
{
	struct outcome outcome = OUTCOME_NOT_STARTED;
	int64_t start_ms = clock_steady_ms();
	struct runner runner;
	struct error err;

	runner_open(&runner, arena, request->terminal, &request->panel);
	runner.lifetime.init_fd = request->channel_fd;
	text_copy(outcome.run_id, RUN_ID_SIZE, request->run_id);
	if (enter(&runner, request, &err) < 0)
		event_notify(&runner.log, err.text);
	runner_close(&runner);
	outcome_note_usage(&outcome, &runner.lifetime.usage);
	if (runner.lifetime.has_started)
		runner_judge(&runner, request->command->items[0], false, &outcome);
	if (outcome.reason == END_TIMEOUT)
		outcome_explain_limit("command", END_TIMEOUT, &request->timeout);
	outcome.wall_ms = clock_steady_ms() - start_ms;
	return outcome;
}
