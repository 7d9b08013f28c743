/*
 * Keeps the box's devices in step with the host's. Any change under /dev or in the table of mounts
 * leads to one fresh scan, which is compared with what is attached; so no event can be missed or
 * misread, and no udev daemon is needed.
 */
#include <sys/inotify.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "devices/devices.h"
#include "host/mounts.h"
#include "host/nodes.h"
#include "store/runs.h"

/* A new node is root's until udev has seen to it, which on a busy machine takes seconds. */
enum { SETTLING_MS = 10000, RETRY_MS = 50, RESTART_MS = 250, RELAY_EXIT_MS = 1000 };

void devices_scan_within(struct devices *devices, int64_t delay_ms)
{
	devices->scan_at_ms = clock_earlier(devices->scan_at_ms, clock_steady_ms() + delay_ms);
}

static bool is_same(const struct arrival *left, const struct arrival *right)
{
	return left->kind == right->kind && text_equal(left->source.real, right->source.real) &&
	       left->status.st_dev == right->status.st_dev &&
	       left->status.st_ino == right->status.st_ino &&
	       left->status.st_rdev == right->status.st_rdev;
}

static struct attachment *find(const struct devices *devices, const struct match *match)
{
	struct attachment *attachment = devices->attachments;

	while (attachment && !is_same(&attachment->match.arrival, &match->arrival))
		attachment = attachment->next;
	return attachment;
}

/* Adds an attachment for the match. Returns NULL if there are too many. */
static struct attachment *add(struct devices *devices, const struct match *match)
{
	struct attachment **end = &devices->attachments;

	for (size_t count = 1; *end; end = &(*end)->next)
		if (count++ == DEVICES_MAX)
			return NULL;

	struct attachment *attachment = *end = must_alloc(sizeof(**end));
	struct match *copy = &attachment->match;
	const char **texts[] = { &copy->arrival.source.real,
				 &copy->arrival.target,
				 &copy->link,
				 &copy->place,
				 &copy->usb_port,
				 &copy->usb_id };

	*copy = *match;
	copy->arrival.source.links = (struct symlinks){ 0 };
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*texts[i] = *texts[i] ? arena_text(&attachment->arena, *texts[i]) : NULL;
	attachment->since_ms = clock_steady_ms();
	attachment->devices = devices;
	attachment->worker = WORKER_NONE;
	attachment->output_fd = -1;
	return attachment;
}

static void drop_absent(struct devices *devices)
{
	for (struct attachment **link = &devices->attachments; *link;) {
		struct attachment *attachment = *link;

		if (attachment->is_present) {
			link = &attachment->next;
			continue;
		}
		*link = attachment->next;
		attachment_remove(devices, attachment);
		arena_free(&attachment->arena);
		free(attachment);
		loop_end_turn(devices->loop);
	}
}

static bool is_settling(const struct devices *devices, const struct attachment *attachment)
{
	return devices->has_launched && clock_steady_ms() < attachment->since_ms + SETTLING_MS;
}

/* Returns -1 only at launch, for a serial port that is there and cannot be had. */
static int try_attach(struct devices *devices, struct attachment *attachment,
		      const struct arrival *arrival, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct error *trouble = &attachment->trouble;
	bool allowed = plan_check_arrival(&arena, devices->plan, arrival, trouble) == 0;

	if (allowed &&
	    (arrival->kind == KIND_VOLUME ||
	     node_check_access(arrival->source.real, &arrival->status, trouble) == 0) &&
	    attachment_add(devices, attachment, trouble) == 0) {
		trouble->text[0] = '\0';
		return 0;
	}
	if (allowed && !devices->has_launched && arrival->kind == KIND_SERIAL)
		return fail(err, "device %s: %s", arrival->device->name, trouble->text);
	if (allowed && is_settling(devices, attachment)) {
		trouble->text[0] = '\0';
		devices_scan_within(devices, RESTART_MS);
	} else if (!attachment->has_reported) {
		devices_report_trouble(devices, attachment, trouble->text);
		attachment->has_reported = true;
	}
	return 0;
}

static int reconcile(struct devices *devices, const struct match *match, struct error *err)
{
	struct attachment *attachment = find(devices, match);

	if (!attachment && !(attachment = add(devices, match)))
		return fail(err, "more than %d devices match; narrow the policy", DEVICES_MAX);
	attachment->match.is_mounted = match->is_mounted;
	if (!match->arrival.target)
		drive_mount_if_needed(devices, attachment);
	else if (!attachment->attached && try_attach(devices, attachment, &match->arrival, err) < 0)
		return -1;
	if (has_relay(attachment) && !attachment->has_port && is_settling(devices, attachment) &&
	    port_memory_of(devices, attachment)->claimed) {
		port_hand_over(attachment, port_reopen(devices, attachment));
		devices_scan_within(devices, RETRY_MS);
	}
	return 0;
}

static int scan(struct devices *devices, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct matches matches;
	char events[4096];
	int result = 0;

	for (int i = 0; i < 64 && read(devices->inotify_fd, events, sizeof(events)) > 0; i++)
		continue;
	devices->scan_at_ms = 0;
	if (match_devices(&arena, devices->plan, devices->inotify_fd, &matches, err) < 0)
		return -1;
	for (struct attachment *known = devices->attachments; known; known = known->next) {
		known->is_present = false;
		ARRAY_EACH(match, &matches)
			known->is_present |= is_same(&known->match.arrival, &match->arrival);
	}
	drop_absent(devices);
	for (size_t i = 0; i < matches.count && result == 0; i++)
		result = reconcile(devices, &matches.items[i], err);
	devices_write_list(devices);
	return result;
}

int devices_start(struct devices *devices, struct error *err)
{
	const struct policy *policy = devices->plan->policy;

	if (policy->devices.count == 0)
		return 0;
	devices->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	devices->mounts_fd = open(HOST_MOUNTS_FILE, O_RDONLY | O_CLOEXEC);
	devices->mounts_waker_fd = open(HOST_MOUNTS_FILE, O_RDONLY | O_CLOEXEC);
	if (devices->inotify_fd < 0 || devices->mounts_fd < 0 || devices->mounts_waker_fd < 0)
		return fail_errno(err, "watch for devices (see fs.inotify.max_user_instances)");
	if (devices_have_serial(policy) &&
	    (devices->serial_log_fd = run_create_serial_log(devices->log->arena,
							    &devices->log->audit, err)) < 0)
		return -1;
	if (scan(devices, err) < 0)
		return -1;
	devices->has_launched = true;
	return 0;
}

/* A port whose relay has ended is taken out, and comes back with a new one if it is still there. */
static void on_relay(void *context)
{
	struct attachment *attachment = context;
	struct devices *devices = attachment->devices;

	if (port_hear_relay(devices, attachment))
		return;
	/* Rescan at once if the port could not be opened; but a dead port must not keep us busy. */
	devices_scan_within(devices, attachment->has_port ? RESTART_MS : 0);
	for (struct attachment *known = devices->attachments; known; known = known->next)
		known->is_present = known != attachment;
	drop_absent(devices);
	devices_write_list(devices);
}

static void on_udisks_end(void *context)
{
	struct attachment *attachment = context;

	worker_wait(&attachment->worker);
	devices_scan_within(attachment->devices, 0);
}

static void on_change(void *context)
{
	struct devices *devices = context;
	struct error err;

	if (scan(devices, &err) < 0 && !devices->has_reported_scan) {
		event_notify(devices->log, err.text);
		devices->has_reported_scan = true;
	}
	loop_end_turn(devices->loop);
}

void devices_watch(struct loop *loop, void *context)
{
	struct devices *devices = context;

	/*
	 * poll() reports a change of mounts only once for each descriptor, and a turn may be cut
	 * short. So one descriptor wakes the loop, and another is asked here.
	 */
	if (devices->mounts_fd >= 0 && io_is_ready(devices->mounts_fd, POLLPRI))
		devices_scan_within(devices, 0);
	for (struct attachment *known = devices->attachments; known; known = known->next)
		if (has_relay(known))
			loop_watch(loop, &known->worker.channel_fd, POLLIN, on_relay, known);
		else
			loop_watch(loop, &known->worker.pid_fd, POLLIN, on_udisks_end, known);
	loop_watch(loop, &devices->inotify_fd, POLLIN, on_change, devices);
	loop_watch(loop, &devices->mounts_waker_fd, POLLPRI, NULL, NULL);
	if (devices->inotify_fd >= 0)
		loop_at(loop, devices->scan_at_ms, on_change, devices);
}

void devices_finish(struct devices *devices)
{
	close_fd(&devices->inotify_fd);
	close_fd(&devices->mounts_fd);
	close_fd(&devices->mounts_waker_fd);
	close_fd(&devices->list_fd);
}

bool devices_are_relaying(const struct devices *devices)
{
	for (const struct attachment *known = devices->attachments; known; known = known->next)
		if (has_relay(known))
			return true;
	return false;
}

void devices_close(struct devices *devices)
{
	devices_finish(devices);
	for (struct attachment *known = devices->attachments; known; known = known->next) {
		/* Killed with output stuck in its port, a relay takes half a minute to die. */
		if (has_relay(known) && shutdown(known->worker.channel_fd, SHUT_WR) == 0)
			(void)poll(&(struct pollfd){ .fd = known->worker.channel_fd }, 1,
				   RELAY_EXIT_MS);
		worker_end(&known->worker);
		known->is_present = false;
	}
	drop_absent(devices);
	close_fd(&devices->serial_log_fd);
}
