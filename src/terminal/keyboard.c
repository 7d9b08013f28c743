/*
 * Decides where each piece of input goes. The terminal is read even while the box reads nothing, so
 * that a box cannot keep the panel's key from being seen.
 */
#include "terminal/keyboard.h"

#include <limits.h>
#include <sys/param.h>
#include <termios.h>

#include "base/clock.h"
#include "base/io.h"

enum {
	MAX_UNSENT_BYTES = 1 << 20,	   /* then the terminal has to wait */
	MAX_UNSENT_REPLY_BYTES = 64 << 10, /* then replies and reports are dropped */
	MAX_TYPED_BYTES = 4096,		   /* as much as a terminal's queue holds */
	MAX_TYPED_AT_ONCE = 8,		   /* more bytes in one read are taken for a paste */
	PASTE_PAUSE_MS = 100,
	SHORT_RUN_MS = 10000,
	DOUBLE_PRESS_MS = 500,
	REPLY_PATIENCE_MS = 300,
	MAX_REPLY_WAIT_MS = 2000,
};

static void send_to_box(struct keyboard *keyboard, const struct input *input)
{
	bool is_typed = input->kind == INPUT_KEY || input->kind == INPUT_PASTE;
	struct sink *typed = &keyboard->typed;

	sink_add(&keyboard->unsent, input->data, input->length);
	/* A lone ESC may be the start of a reply. */
	if ((is_typed || input->kind == INPUT_CLICK) &&
	    (input->length > 1 || *input->data != '\033'))
		keyboard->display->facts->key_ms = keyboard->read_ms;
	if (is_typed)
		sink_add(typed, input->data, input->length);
	keyboard->typed_at_once += input->kind == INPUT_KEY;
	if (input->kind == INPUT_PASTE)
		keyboard->paste_ms = keyboard->read_ms;
	if (typed->length > 2 * MAX_TYPED_BYTES)
		sink_remove(typed, 0, typed->length - MAX_TYPED_BYTES);
}

/* What came in the same read as the panel's key was typed, or pasted, without seeing the panel. */
static void send_to_panel(struct keyboard *keyboard, const struct input *input)
{
	if (keyboard->has_just_opened)
		return;
	(void)!write(keyboard->overlay->keys_fd, input->plain ? &input->plain : input->data,
		     input->plain ? 1 : input->length);
	/* With a key in between, the panel's key has not been pressed twice. */
	keyboard->opened_ms = 0;
}

static void take_panel_key(struct keyboard *keyboard, const struct input *input)
{
	struct overlay *overlay = keyboard->overlay;

	if (!overlay_has_keys(overlay)) {
		overlay_open(overlay);
		keyboard->opened_ms = keyboard->read_ms;
		keyboard->has_just_opened = true;
		return;
	}
	overlay_dismiss(overlay);
	if (keyboard->read_ms - keyboard->opened_ms < DOUBLE_PRESS_MS)
		send_to_box(keyboard, input);
}

static void take_reply(struct keyboard *keyboard, const struct input *input, bool has_room)
{
	struct display_facts *facts = keyboard->display->facts;

	if (facts->wants_row && input->length > 2 && input->data[1] == '[' &&
	    input->data[input->length - 1] == 'R') {
		facts->cursor_row = (uint16_t)strtoul(input->data + 2, NULL, 10);
		facts->wants_row = false;
		return;
	}
	keyboard->reply_count += input->kind == INPUT_REPLY;
	keyboard->reply_ms = keyboard->read_ms;
	if (has_room)
		send_to_box(keyboard, input);
}

static void take_input(void *context, const struct input *input)
{
	struct keyboard *keyboard = context;
	bool is_for_panel = overlay_has_keys(keyboard->overlay);
	bool has_room = keyboard->unsent.length < MAX_UNSENT_REPLY_BYTES;

	switch (input->kind) {
	case INPUT_PANEL_KEY:
		take_panel_key(keyboard, input);
		break;
	case INPUT_KEY:
	case INPUT_PASTE:
		if (is_for_panel)
			send_to_panel(keyboard, input);
		else
			send_to_box(keyboard, input);
		break;
	case INPUT_CLICK:
	case INPUT_REPORT:
		if (has_room && !is_for_panel)
			send_to_box(keyboard, input);
		break;
	case INPUT_REPLY:
	case INPUT_REPLY_PART:
		take_reply(keyboard, input, has_room);
		break;
	case INPUT_CLIPBOARD: /* a query can reach the terminal through a pipe, unfiltered */
		if (keyboard->terms.clipboard == CLIPBOARD_READ_WRITE)
			send_to_box(keyboard, input);
		break;
	case INPUT_NOTHING:
		break;
	}
}

void keyboard_open(struct keyboard *keyboard)
{
	keyboard->start_ms = clock_steady_ms();
	keyboard->reader = (struct key_reader){ take_input, keyboard,
						.panel_key = keyboard->terms.key };
}

static void send_unsent(void *context)
{
	struct keyboard *keyboard = context;

	if (sink_write(&keyboard->unsent, keyboard->master_fd) < 0)
		keyboard->unsent.length = 0;
}

/*
 * A box can choose what the user pastes, by printing it or by setting the clipboard, and could
 * leave a command in it unread. So no paste goes on to the shell, except lines ahead of a short
 * run.
 */
static void forget_paste(struct keyboard *keyboard)
{
	bool is_early = keyboard->read_ms < keyboard->start_ms + SHORT_RUN_MS &&
			!keyboard->display->facts->has_set_clipboard;

	if ((!is_early && keyboard->typed_at_once > MAX_TYPED_AT_ONCE) ||
	    (keyboard->typed_at_once && keyboard->read_ms < keyboard->paste_ms + PASTE_PAUSE_MS))
		keyboard->paste_ms = keyboard->read_ms;
	if (keyboard->paste_ms == keyboard->read_ms)
		keyboard->typed.length = 0;
	keyboard->typed_at_once = 0;
}

void keyboard_take(struct keyboard *keyboard, const char *data, size_t length)
{
	struct termios box;

	keyboard->read_ms = clock_steady_ms();
	keyboard->has_just_opened = false;
	keyboard->interrupted = !overlay_has_keys(keyboard->overlay) &&
				tcgetattr(keyboard->slave_fd, &box) == 0 && box.c_lflag & ISIG &&
				memchr(data, box.c_cc[VINTR], length);
	key_reader_read(&keyboard->reader, data, length);
	forget_paste(keyboard);
	send_unsent(keyboard);
}

static void read_terminal(void *context)
{
	struct keyboard *keyboard = context;
	char data[PIPE_BUF];
	ssize_t length = read(keyboard->host_fd, data, sizeof(data));

	if (length > 0)
		keyboard_take(keyboard, data, (size_t)length);
	else if (length == 0 || !io_should_retry())
		keyboard->has_hung_up = true;
}

static void stop_waiting_for_rest(void *context)
{
	struct keyboard *keyboard = context;

	if (clock_steady_ms() < keyboard->read_ms + KEY_READER_PATIENCE_MS)
		return;
	key_reader_flush(&keyboard->reader);
	send_unsent(keyboard);
}

void keyboard_watch(struct loop *loop, struct keyboard *keyboard, bool may_read)
{
	if (may_read && !keyboard->has_hung_up && keyboard->unsent.length < MAX_UNSENT_BYTES)
		loop_watch(loop, &keyboard->host_fd, POLLIN, read_terminal, keyboard);
	if (key_reader_holds_bytes(&keyboard->reader))
		loop_at(loop, keyboard->read_ms + KEY_READER_PATIENCE_MS, stop_waiting_for_rest,
			keyboard);
	if (keyboard->unsent.length)
		loop_watch(loop, &keyboard->master_fd, POLLOUT, send_unsent, keyboard);
}

/* A terminal does not answer every query, so the counts can only end the wait early. */
int64_t keyboard_awaits_input(const struct keyboard *keyboard)
{
	const struct display_facts *facts = keyboard->display->facts;
	int64_t now_ms = clock_steady_ms();
	int64_t query_ms = facts->query_ms;

	if (now_ms < keyboard->paste_ms + PASTE_PAUSE_MS)
		return keyboard->paste_ms + PASTE_PAUSE_MS;
	if (query_ms <= 0 || query_ms > now_ms || keyboard->reply_count >= facts->query_count)
		return 0;

	int64_t until_ms = MIN(MAX(query_ms, keyboard->reply_ms) + REPLY_PATIENCE_MS,
			       query_ms + MAX_REPLY_WAIT_MS);

	return until_ms > now_ms ? until_ms : 0;
}

void keyboard_close(struct keyboard *keyboard)
{
	sink_free(&keyboard->unsent);
	sink_free(&keyboard->typed);
}
