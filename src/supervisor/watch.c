/* The supervisor's one loop. Nothing in it blocks, so that the time limit always holds. */
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "supervisor/state.h"

/* From SIGTERM to SIGKILL; and for the gateway to send on what an ended box left with it. */
enum { GRACE_MS = 2000, LINGER_MS = 2000 };

enum {
	SIGNAL_SLOT,
	INIT_SLOT,
	SIGNING_SLOT,
	GUARDING_SLOT,
	STREAMS_SLOT,
	DEVICES_SLOT = STREAMS_SLOT + STREAM_SLOTS,
	TRAFFIC_SLOT = DEVICES_SLOT + DEVICE_SLOTS
};

static const struct message_shape from_init[] = {
	{ BOX_NOT_STARTED, sizeof(struct box_not_started), false },
	{ BOX_STOPPED, sizeof(int32_t), false },
	{ BOX_EXITED, sizeof(int32_t), false },
	{ BOX_FAILED, sizeof(struct error), false },
};

static void end_box(struct supervisor *supervisor)
{
	close_fd(&supervisor->init_fd);
	supervisor->linger_until_ms = clock_steady_ms() + LINGER_MS;
	/* Without init's word that all else has gone, only its own end is proof. */
	if (!supervisor->command_ended)
		supervisor_reap_init(supervisor);
	box_handles_close(&supervisor->box);
	traffic_finish(supervisor);
	devices_finish(supervisor);
}

static void hear_init(struct supervisor *supervisor)
{
	struct message message;
	int32_t number;

	if (message_receive(supervisor->init_fd, from_init, COUNT_OF(from_init), &message) != 1) {
		end_box(supervisor);
		return;
	}
	memcpy(&number, message.body, sizeof(number));
	switch (message.type) {
	case BOX_STOPPED:
		signals_mirror_stop(supervisor, number);
		break;
	case BOX_EXITED:
		supervisor->command_ended = true;
		supervisor->wait_status = number;
		end_box(supervisor);
		break;
	case BOX_NOT_STARTED:
		memcpy(&supervisor->not_started, message.body, sizeof(supervisor->not_started));
		break;
	default:
		supervisor_notice(supervisor, arena_copy(supervisor->arena, message.body,
							 sizeof(struct error) - 1));
	}
}

static void serve_guard(struct supervisor *supervisor)
{
	struct error err;

	if (guarding_serve(supervisor, &err) == 0)
		return;
	supervisor_notice(supervisor, err.text);
	end_box(supervisor);
}

void supervisor_stop_box(struct supervisor *supervisor, enum end_reason reason)
{
	if (supervisor->is_stopping)
		return;

	struct json_object *line = audit_event("limit");

	json_set_text(line, "limit", outcome_reason_name(reason));
	supervisor_log(supervisor, line, AUDIT_ALWAYS);
	supervisor->is_stopping = true;
	supervisor->stop_reason = reason;
	supervisor->deadline_ms = clock_steady_ms() + GRACE_MS;
	signals_send(supervisor, SIGTERM, TO_EVERYONE);
	signals_send(supervisor, SIGCONT, TO_EVERYONE);
}

static void meet_deadline(struct supervisor *supervisor)
{
	if (supervisor->init_fd < 0) {
		/* Only output is left. Its reader has until the grace period is over. */
		if (supervisor->is_stopping || clock_steady_ms() >= supervisor->linger_until_ms) {
			supervisor_stop_box(supervisor, END_TIMEOUT);
			supervisor->abandoned_by = SIGALRM;
		}
	} else if (!supervisor->is_stopping) {
		supervisor_stop_box(supervisor, END_TIMEOUT);
	} else {
		end_box(supervisor);
	}
	supervisor->deadline_ms = clock_steady_ms() + GRACE_MS;
}

/* Lowers a poll() timeout so that it ends by `moment_ms`, unless that is 0. */
static int no_later_than(int timeout_ms, int64_t moment_ms)
{
	int64_t left_ms = moment_ms - clock_steady_ms();

	if (!moment_ms || (timeout_ms >= 0 && timeout_ms < left_ms))
		return timeout_ms;
	if (left_ms > INT32_MAX)
		return INT32_MAX;
	return left_ms < 0 ? 0 : (int)left_ms;
}

static bool is_lingering(const struct supervisor *supervisor)
{
	return supervisor->traffic.channel_fd >= 0 || devices_are_relaying(&supervisor->devices);
}

static bool is_finished(struct supervisor *supervisor)
{
	if (supervisor->init_fd >= 0)
		return false;
	if (is_lingering(supervisor) && clock_steady_ms() >= supervisor->linger_until_ms) {
		traffic_close(supervisor);
		devices_close(supervisor);
	}

	bool drained = streams_drain(&supervisor->streams);

	supervisor->output_cut = supervisor->abandoned_by && !drained;
	return supervisor->abandoned_by || (drained && !is_lingering(supervisor));
}

int watch(struct supervisor *supervisor, struct error *err)
{
	const struct setting *timeout = &supervisor->plan->policy->timeout;
	size_t most = TRAFFIC_SLOT + 1 + supervisor->traffic.sockets.count;
	struct pollfd *slots = arena_alloc(supervisor->arena, most * sizeof(*slots));

	supervisor->deadline_ms = timeout->text ? clock_steady_ms() + timeout->number : 0;
	while (!is_finished(supervisor)) {
		int timeout_ms = no_later_than(terminal_tick(&supervisor->streams.terminal),
					       supervisor->deadline_ms);
		size_t count = TRAFFIC_SLOT +
			       traffic_watch(&supervisor->traffic, slots + TRAFFIC_SLOT);

		timeout_ms = no_later_than(
			timeout_ms, devices_watch(&supervisor->devices, slots + DEVICES_SLOT));
		if (is_lingering(supervisor))
			timeout_ms = no_later_than(timeout_ms, supervisor->linger_until_ms);
		slots[SIGNAL_SLOT] = (struct pollfd){ .fd = supervisor->signal_fd,
						      .events = POLLIN };
		slots[INIT_SLOT] = (struct pollfd){ .fd = supervisor->init_fd, .events = POLLIN };
		slots[SIGNING_SLOT] = signing_watch(&supervisor->signing);
		slots[GUARDING_SLOT] = guarding_watch(supervisor);
		streams_watch(&supervisor->streams, slots + STREAMS_SLOT);
		if (poll(slots, count, timeout_ms) < 0 && errno != EINTR)
			return fail_errno(err, "wait for the box");
		if (slots[GUARDING_SLOT].revents)
			serve_guard(supervisor);
		streams_serve(&supervisor->streams, slots + STREAMS_SLOT);
		traffic_serve(supervisor, slots + TRAFFIC_SLOT);
		devices_serve(supervisor, slots + DEVICES_SLOT);
		if (slots[SIGNING_SLOT].revents)
			signing_serve(supervisor);
		if (slots[SIGNAL_SLOT].revents)
			signals_serve(supervisor);
		if (terminal_is_awaited(&supervisor->streams.terminal))
			signals_stop_for_terminal(supervisor);
		if (slots[INIT_SLOT].revents && supervisor->init_fd >= 0)
			hear_init(supervisor);
		if (supervisor->deadline_ms && clock_steady_ms() >= supervisor->deadline_ms)
			meet_deadline(supervisor);
	}
	return 0;
}
