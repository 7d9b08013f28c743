/* The order is: cover the box's screen, start the panel, wait for its end, and uncover. */
#include "terminal/overlay.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/process.h"
#include "base/text.h"

void overlay_open(struct overlay *overlay)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return;
	overlay->panels_end_fd = ends[0];
	overlay->keys_fd = ends[1];
	overlay->openings++;
}

void overlay_dismiss(struct overlay *overlay)
{
	if (overlay->panel.pid && !overlay->kill_ms)
		overlay->kill_ms = clock_steady_ms() + WORKER_PATIENCE_MS;
	close_fd(&overlay->keys_fd);
	close_fd(&overlay->panels_end_fd);
}

static int be_panel(int channel_fd, void *context, struct error *err)
{
	const struct overlay *overlay = context;
	const struct panel_terminal terminal = { overlay->display->terminal_fd,
						 overlay->panels_end_fd };

	(void)channel_fd;
	for (int fd = 0; fd < 3; fd++)
		if (open("/dev/null", O_RDWR) != fd)
			return fail_errno(err, "start the panel");
	if (process_reset_signals() < 0)
		return fail_errno(err, "start the panel");
	return overlay->entry.run(&overlay->entry, &terminal, err);
}

static void start_panel(struct overlay *overlay)
{
	const struct worker_job job = { ROLE_PANEL, be_panel, overlay,
					WORKER_KEEPS(overlay->display->terminal_fd,
						     overlay->panels_end_fd) };

	if (worker_start(&job, &overlay->panel, &overlay->failure) < 0)
		overlay_dismiss(overlay);
	close_fd(&overlay->panels_end_fd);
}

static void end_panel(void *context)
{
	static const struct message_shape failure = { WORKER_FAILED, sizeof(struct error), false };
	struct overlay *overlay = context;
	struct message message;

	if (io_is_ready(overlay->panel.channel_fd, POLLIN) &&
	    message_receive(overlay->panel.channel_fd, &failure, 1, &message) == 1)
		text_copy(overlay->failure.text, sizeof(overlay->failure.text), message.body);
	worker_end(&overlay->panel);
	overlay->kill_ms = 0;
	/* Unless the user has asked for the next panel already. */
	if (overlay->panels_end_fd < 0)
		overlay_dismiss(overlay);
}

void overlay_watch(struct loop *loop, struct overlay *overlay)
{
	struct display *display = overlay->display;

	if (!overlay->panel.pid && !display->unanswered && overlay->is_covering &&
	    overlay_has_keys(overlay))
		start_panel(overlay);
	if (!overlay->panel.pid && !display->unanswered &&
	    overlay->is_covering != overlay_has_keys(overlay)) {
		overlay->is_covering = !overlay->is_covering;
		display_order(display, overlay->is_covering ? DISPLAY_COVER : DISPLAY_UNCOVER,
			      NULL);
	}
	loop_watch(loop, &overlay->panel.pid_fd, POLLIN, end_panel, overlay);
	loop_at(loop, overlay->kill_ms, end_panel, overlay);
}

void overlay_close(struct overlay *overlay)
{
	overlay_dismiss(overlay);
	worker_end(&overlay->panel);
	overlay->is_covering = false;
	overlay->kill_ms = 0;
}
