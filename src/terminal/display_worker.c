/*
 * The terminal worker. It reads all that a box prints, and writes what is safe straight to the
 * terminal, so output takes no more steps than it would unfiltered. It sees no key of the user's,
 * and can grant nothing. It outlives a monitor that is killed, to reset the box's modes.
 */
#include "terminal/display_worker.h"

#include <locale.h>
#include <signal.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/io.h"
#include "confine/confine.h"
#include "terminal/output_filter.h"

enum {
	READ_BYTES = 16 << 10,
	MAX_BACKLOG_BYTES = 4 << 20, /* behind the panel; then the box has to wait */
	MAX_UNREAD_BYTES = 2 << 20,  /* more than a pty or a pipe holds */
	MAX_PTY_BYTES = 128 << 10,
	IMAGE_PIECE_BYTES = 1024, /* so much at once is no trickle of ordinary output */
	CLIPBOARD_WINDOW_MS = 2000,
	ASK_PATIENCE_MS = 500,
	ORPHAN_PATIENCE_MS = 10000,
};

struct worker_state {
	struct display_job job;
	struct display_facts *facts;
	int channel_fd;
	struct sink backlog;
	size_t backlog_start;
	int64_t refused_query_ms;
	size_t dropped; /* bytes read, less those written */
	bool is_covered, has_failed;
	struct output_filter filter;
	char buffer[READ_BYTES];
};

static bool follows_key(void *context)
{
	const struct worker_state *state = context;
	int64_t key_ms = state->facts->key_ms;

	if (!key_ms || clock_steady_ms() - key_ms > CLIPBOARD_WINDOW_MS)
		return false;
	state->facts->has_set_clipboard = true;
	return true;
}

/* In a pipeline, a program sets its modes and asks at once. The monitor needs a look to see that.
 */
static bool may_ask(void *context)
{
	struct worker_state *state = context;
	struct display_facts *facts = state->facts;
	unsigned int first_look = facts->look_count;
	int64_t start_ms = clock_steady_ms();

	if (state->job.has_keyboard && start_ms - state->refused_query_ms > 2 * ASK_PATIENCE_MS) {
		while (!facts->is_read && facts->look_count - first_look < 2 &&
		       clock_steady_ms() - start_ms < ASK_PATIENCE_MS)
			(void)poll(NULL, 0, 1);
		if (!facts->is_read)
			state->refused_query_ms = clock_steady_ms();
	}
	if (!facts->is_read)
		return false;
	facts->query_count++;
	facts->query_ms = clock_steady_ms();
	return true;
}

/* The pty has put a return before each newline, and the terminal is about to do the same. */
static void drop_second_returns(struct sink *out)
{
	size_t kept = 0;

	for (size_t i = 0; i < out->length; i++)
		if (out->data[i] != '\r' || i + 1 == out->length || out->data[i + 1] != '\n')
			out->data[kept++] = out->data[i];
	out->length = kept;
}

/* Waits as long as the terminal takes, unless the monitor has gone. */
static void flush(struct worker_state *state)
{
	struct sink *out = &state->filter.out;
	struct pollfd room[] = { { state->job.terminal_fd, POLLOUT, 0 },
				 { state->channel_fd, 0, 0 } };

	state->dropped -= out->length;
	if (state->facts->adds_returns)
		drop_second_returns(out);
	for (size_t done = 0; done < out->length && !state->has_failed;) {
		ssize_t written = write(room[0].fd, out->data + done, out->length - done);

		done += written > 0 ? (size_t)written : 0;
		if (written < 0 && !io_should_retry())
			state->has_failed = true;
		else if (done < out->length)
			state->has_failed = room[1].revents ?
						    poll(room, 1, ORPHAN_PATIENCE_MS) == 0 :
						    poll(room, 2, -1) == 0;
	}
	out->length = 0;
	if (out->capacity > 16 * READ_BYTES)
		sink_free(out);
	if (!state->is_covered)
		state->job.shared->modes = state->filter.modes;
}

static void follow_size(struct worker_state *state)
{
	output_filter_resize(&state->filter, (int)state->facts->row_count,
			     (int)state->facts->column_count);
}

/* Moves one piece of output on. Returns its length, which is 0 if there is none for now. */
static size_t move_output(struct worker_state *state)
{
	struct sink *backlog = &state->backlog;
	const char *data = state->buffer;
	ssize_t length;

	if (backlog->length && !state->is_covered) {
		data = backlog->data + state->backlog_start;
		length = (ssize_t)MIN(backlog->length - state->backlog_start, READ_BYTES);
		state->backlog_start += (size_t)length;
	} else if ((length = read(state->job.from_fd, state->buffer, READ_BYTES)) <= 0) {
		if (length == 0 || !io_should_retry())
			state->job.from_fd = -1;
		return 0;
	}
	if (state->is_covered) {
		sink_add(backlog, data, (size_t)length);
		return (size_t)length;
	}
	follow_size(state);
	state->dropped += (size_t)length;
	output_filter_take(&state->filter, data, (size_t)length);
	flush(state);
	if (state->backlog_start == backlog->length) {
		sink_free(backlog);
		state->backlog_start = 0;
	}
	return (size_t)length;
}

/* Bounded, since the box may go on writing. */
static void catch_up(struct worker_state *state, size_t most)
{
	most += state->backlog.length;
	for (size_t moved;
	     most && !state->is_covered && !state->has_failed && (moved = move_output(state));)
		most -= MIN(most, moved);
}

static void set_covered(struct worker_state *state, bool is_covered)
{
	bool lacks_row = state->filter.modes.alternate && !state->filter.model.knows_row;

	if (is_covered == state->is_covered)
		return;
	state->is_covered = is_covered;
	follow_size(state);
	if (state->job.is_dumb)
		return;
	if (!is_covered) {
		if (lacks_row && state->facts->cursor_row)
			model_learn_row(&state->filter.model, state->facts->cursor_row - 1);
		output_filter_uncover(&state->filter);
		return;
	}
	/* Such as less, with a short file. */
	if (lacks_row) {
		state->facts->cursor_row = 0;
		state->facts->wants_row = true;
		sink_text(&state->filter.out, "\033[6n");
	}
	output_filter_cover(&state->filter);
	state->job.shared->modes.alternate = 1049;
}

/* Returns whether to go on. */
static bool obey(struct worker_state *state)
{
	static const struct message_shape orders[] = {
		{ DISPLAY_CATCH_UP, 0, false }, { DISPLAY_SUSPEND, 0, false },
		{ DISPLAY_RESUME, 0, false },	{ DISPLAY_COVER, 0, false },
		{ DISPLAY_UNCOVER, 0, false },	{ DISPLAY_ALERT, sizeof(struct error), false },
		{ DISPLAY_FINISH, 0, false },
	};
	struct message order;

	if (message_receive(state->channel_fd, orders, COUNT_OF(orders), &order) != 1)
		return false;
	if (order.type == DISPLAY_FINISH) {
		catch_up(state, MAX_UNREAD_BYTES);
		return false;
	}
	if (order.type == DISPLAY_CATCH_UP || order.type == DISPLAY_SUSPEND)
		catch_up(state, MAX_PTY_BYTES);
	follow_size(state);
	if (order.type == DISPLAY_COVER || order.type == DISPLAY_UNCOVER)
		set_covered(state, order.type == DISPLAY_COVER);
	else if (order.type == DISPLAY_ALERT)
		sink_text(&state->filter.out, order.body);
	else if (order.type == DISPLAY_SUSPEND && !state->is_covered)
		output_filter_suspend(&state->filter);
	else if (order.type == DISPLAY_RESUME && !state->is_covered)
		output_filter_resume(&state->filter);
	flush(state);
	return message_send(state->channel_fd, DISPLAY_DONE, NULL, 0, -1) == 0;
}

static bool take_turn(struct worker_state *state)
{
	bool has_backlog = !state->is_covered && state->backlog.length;
	struct escape_reader *reader = &state->filter.reader;
	bool is_unfinished = !state->is_covered && reader->state != IN_TEXT;
	int64_t start_ms = is_unfinished ? clock_steady_ms() : 0;
	bool may_read = state->backlog.length < MAX_BACKLOG_BYTES;
	struct pollfd slots[] = { { state->channel_fd, POLLIN, 0 },
				  { may_read ? state->job.from_fd : -1, POLLIN, 0 },
				  { state->job.terminal_fd, 0, 0 } };
	int ready = poll(slots, COUNT_OF(slots),
			 has_backlog   ? 0 :
			 is_unfinished ? (int)MAX(ESCAPE_MAX_PAUSE_MS - reader->paused_ms, 0) :
					 -1);

	state->has_failed = slots[2].revents || (ready < 0 && errno != EINTR);
	if (is_unfinished)
		reader->paused_ms += clock_steady_ms() - start_ms;
	if (slots[0].revents)
		return obey(state);
	if (has_backlog || slots[1].revents) {
		if (move_output(state) >= IMAGE_PIECE_BYTES)
			reader->paused_ms = 0;
	} else if (ready == 0) {
		escape_give_up(reader);
		flush(state);
	}
	return !state->job.is_piped || state->job.from_fd >= 0;
}

int display_work(int channel_fd, void *context, struct error *err)
{
	const struct display_job *job = context;
	struct worker_state state = { *job, &job->shared->facts, channel_fd,
				      .filter = { job->clipboard, job->is_8bit, may_ask,
						  follows_key, .context = &state } };
	sigset_t all;

	/* For the widths of characters. Without it, each is taken to have one column. */
	(void)setlocale(LC_CTYPE, "C.UTF-8");
	sigfillset(&all);
	if (sigprocmask(SIG_SETMASK, &all, NULL) < 0)
		return fail_errno(err, "start the terminal's filter");
	if (confine_drop_privileges(err) < 0 || worker_load_filter(ROLE_TERMINAL, err) < 0)
		return -1;
	output_filter_open(&state.filter);
	state.filter.reader.is_piped = job->is_piped;
	while (!state.has_failed && take_turn(&state))
		continue;
	set_covered(&state, false);
	escape_give_up(&state.filter.reader);
	state.facts->has_altered = job->is_piped && !state.has_failed &&
				   state.dropped != state.filter.out.length;
	modes_reset(&state.filter.modes, &state.filter.out);
	flush(&state);
	state.facts->has_finished = true;
	return 0;
}
