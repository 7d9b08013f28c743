/* Runs the panel over the box's screen, in a process that reads nothing of the box's output. */
#pragma once

#include "terminal/display.h"
#include "terminal/panel_entry.h"

struct overlay {
	struct panel_entry entry;
	struct display *display;

	int keys_fd;	   /* to the panel; open while the user's keys are for it */
	int panels_end_fd; /* of that pipe, until the panel is started */
	struct worker panel;
	bool is_covering;
	int64_t kill_ms;       /* when a panel that does not close is killed */
	unsigned int openings; /* so far */
	struct error failure;  /* of the latest panel; otherwise empty */
};

#define OVERLAY_NONE ((struct overlay){ .keys_fd = -1, .panels_end_fd = -1, .panel = WORKER_NONE })

static inline bool overlay_has_keys(const struct overlay *overlay)
{
	return overlay->keys_fd >= 0;
}

/* Is the screen the panel's, or about to be? */
static inline bool overlay_has_screen(const struct overlay *overlay)
{
	return overlay->is_covering || overlay_has_keys(overlay);
}

/* Both only begin it. overlay_watch() does the rest. */
void overlay_open(struct overlay *overlay);
void overlay_dismiss(struct overlay *overlay);

void overlay_watch(struct loop *loop, struct overlay *overlay);
void overlay_close(struct overlay *overlay);
