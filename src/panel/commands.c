/* Does what a key asks for. */
#include <sys/param.h>

#include "base/text.h"
#include "panel/canvas.h"

enum { KEY_INTERRUPT = 'C' & 0x1f, KEY_ERASE_LINE = 'U' & 0x1f, ROWS_TO_A_PAGE = 10 };

void commands_tell(struct panel *panel, enum tone tone, const char *text)
{
	error_set(&panel->message, "%s", text);
	panel->message_tone = tone;
}

void commands_show(struct panel *panel, const char *title, const char *text, bool is_patch)
{
	struct text_view *view = &panel->text;

	arena_free(&view->arena);
	view->title = arena_text(&view->arena, title);
	view->text = arena_text(&view->arena, text);
	view->is_patch = is_patch;
	view->top = view->columns = 0;
	panel->mode = MODE_TEXT;
}

/* Where a key leads from `place`, of `count`; or SIZE_MAX if it is not one that moves. */
static size_t moved(int key, size_t place, size_t count, size_t page)
{
	size_t last = count ? count - 1 : 0;

	if (key == KEY_UP || key == 'k' || key == KEY_PAGE_UP)
		return place - MIN(place, key == KEY_PAGE_UP ? page : 1);
	if (key == KEY_DOWN || key == 'j' || key == KEY_PAGE_DOWN)
		return MIN(place + (key == KEY_PAGE_DOWN ? page : 1), last);
	return key == KEY_HOME ? 0 : key == KEY_END ? last : SIZE_MAX;
}

static bool scroll(struct text_view *view, int key)
{
	key = key == ' ' ? KEY_PAGE_DOWN : key == 'b' ? KEY_PAGE_UP : key;
	key = key == 'g' ? KEY_HOME : key == 'G' ? KEY_END : key == KEY_ENTER ? KEY_DOWN : key;

	size_t top = moved(key, view->top, view->lines.count, view->page);

	view->top = top == SIZE_MAX ? view->top : top;
	return top != SIZE_MAX;
}

static bool move_selection(struct panel *panel, int key)
{
	struct frame *frame = &panel->frame;
	size_t place = moved(key,
			     frame->selected ? (size_t)(frame->selected - frame->rows.items) : 0,
			     frame->rows.count, ROWS_TO_A_PAGE);

	if (place == SIZE_MAX)
		return false;
	if (frame->rows.count)
		frame->selected = &frame->rows.items[frame->selected || key == KEY_END ? place : 0];
	panel->is_dealt_with = false;
	return true;
}

static void erase(char *field, bool is_all)
{
	size_t length = is_all ? 0 : strlen(field);

	while (length && (field[--length] & 0xc0) == 0x80)
		continue;
	field[length] = '\0';
}

static void type(struct panel *panel, char character)
{
	size_t length = strlen(panel->field);

	if (panel->mode != MODE_FIELD && !panel->keys.lone_key) {
		commands_tell(panel, TONE_URGENT,
			      "That was a paste, or several keys at once, so it did nothing.");
		panel->deaf_until_ms = panel->keys.read_ms + PANEL_DEAF_MS;
	}
	if (panel->mode != MODE_FIELD || length + 1 == sizeof(panel->field))
		return;
	panel->field[length] = character;
	panel->field[length + 1] = '\0';
}

static void show_keys(struct panel *panel)
{
	struct arena *arena = &panel->frame.arena;
	const char *text = "Up, Down, j, k: choose a row";

	ARRAY_EACH(offer, &panel->frame.offers)
		text = arena_printf(arena, "%s\n%s: %s", text, canvas_key_name(arena, offer->key),
				    offer->label);
	commands_show(
		panel, "Keys",
		arena_printf(arena,
			     "%s\n\nAlways means in each later run in this project. A paste is "
			     "never taken for a key.",
			     text),
		false);
}

static void go_to_next_question(struct panel *panel)
{
	struct frame *frame = &panel->frame;
	const struct row *next = frame->selected ? frame->selected + 1 : frame->rows.items;
	bool is_question = next < frame->rows.items + frame->rows.count &&
			   next->section == SECTION_WAITING;

	frame->selected = is_question ? next : rows_question(frame, frame->selected);
	panel->is_dealt_with = false;
}

static void carry_out(struct panel *panel, const struct offer *offer)
{
	const struct row *row = panel->frame.selected;

	if (offer->action <= ACTION_DIFF) {
		job_start(panel, offer);
	} else if (offer->action == ACTION_DETAILS && row) {
		commands_show(panel, "Details",
			      arena_printf(&panel->frame.arena, "%s\n%s\n\n%s", row->name,
					   row->note, row->about),
			      false);
	} else if (offer->action == ACTION_NEXT_QUESTION) {
		go_to_next_question(panel);
	} else if (offer->action == ACTION_FIELD) {
		panel->field_kind = offer->grant_kind;
		*panel->field = '\0';
		panel->mode = MODE_FIELD;
	} else if (offer->action == ACTION_MODE) {
		if (offer->number != MODE_SPAN || *panel->field)
			panel->mode = (enum mode)offer->number;
	} else if (offer->action == ACTION_HELP) {
		show_keys(panel);
	} else {
		panel->status = PANEL_CLOSED;
	}
}

static bool take_offer(struct panel *panel, int key)
{
	ARRAY_EACH(offer, &panel->frame.offers) {
		if (offer->key != key)
			continue;
		if (panel->keys.read_ms >= offer_counts_from(panel, offer)) {
			carry_out(panel, offer);
			return true;
		}
		commands_tell(panel, TONE_URGENT,
			      "That key came too soon. Look, and press it again.");
	}
	if (panel->mode != MODE_FIELD)
		panel->deaf_until_ms = panel->keys.read_ms + PANEL_DEAF_MS;
	return false;
}

static bool press(struct panel *panel, int key)
{
	if (key == KEY_ESCAPE && panel->mode != MODE_LIST) {
		panel->mode = MODE_LIST;
		return true;
	}
	if (panel->mode == MODE_FIELD && (key == KEY_DELETE || key == KEY_ERASE_LINE)) {
		erase(panel->field, key == KEY_ERASE_LINE);
		return true;
	}
	return (panel->mode == MODE_TEXT && scroll(&panel->text, key)) ||
	       (panel->mode == MODE_LIST && move_selection(panel, key)) || take_offer(panel, key);
}

void commands_press(struct panel *panel, int key)
{
	if (!key)
		return;
	/* While the panel is about to close, the user may already be typing for the box. */
	if (key == KEY_INTERRUPT || panel->close_at_ms ||
	    (key == KEY_ESCAPE && panel->mode == MODE_LIST)) {
		panel->status = PANEL_CLOSED;
		return;
	}
	if (panel->job.output_fd < 0)
		*panel->message.text = '\0';

	const struct row *selected = panel->frame.selected;

	panel->key_count += press(panel, key);
	panel->has_moved |= selected != panel->frame.selected;
	panel->job.is_for_row &= selected == panel->frame.selected;
	panel->must_print = true;
}

void commands_take(void *panel, int key, bool is_text)
{
	if (is_text)
		type(panel, (char)key);
	else
		commands_press(panel, key);
}
