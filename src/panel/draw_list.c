/* Lays out the list: a bar, the rows by section, and what the keys would do. */
#include <inttypes.h>

#include "base/text.h"
#include "panel/canvas.h"
#include "panel/cells.h"

/* Below these sizes, the spacing goes, and then the headings. */
enum { ROOMY_HEIGHT = 16, HEADINGS_HEIGHT = 6 };
enum { WIDEST = 110, ABOUT_LINES = 3 };

static const char *const headings[SECTIONS] = {
	[SECTION_WAITING] = "No longer waiting",
	[SECTION_PORTS] = "Ports that the box listens on",
	[SECTION_REFUSED] = "Refused",
	[SECTION_HELD] = "Held changes to protected files",
	[SECTION_HIDDEN] = "Hidden from the box",
	[SECTION_CHECKPOINTS] = "Checkpoints",
	[SECTION_GRANTED] = "Granted",
};

static const char *duration(struct arena *arena, int64_t ms)
{
	int seconds = (int)(MAX(ms, 0) / 1000);

	return seconds < 3600 ? arena_printf(arena, "%d:%02d", seconds / 60, seconds % 60) :
				arena_printf(arena, "%d:%02d:%02d", seconds / 3600,
					     seconds / 60 % 60, seconds % 60);
}

static const char *amount(struct arena *arena, uint64_t count)
{
	return count < 10000   ? arena_printf(arena, "%" PRIu64, count) :
	       count < 1000000 ? arena_printf(arena, "%" PRIu64 "k", count / 1000) :
				 arena_printf(arena, "%.3gM", (double)count / 1e6);
}

static void put_header(struct canvas *canvas)
{
	const struct box_state *state = &canvas->panel->state;
	struct arena *arena = canvas->arena;
	const char *right = duration(arena, canvas->panel->now_ms - state->started_ms);

	if (state->deadline_ms)
		right = arena_printf(arena, "%s of %s", right,
				     duration(arena, state->deadline_ms - state->started_ms + 500));
	if (state->tokens || state->token_limit)
		right = arena_printf(
			arena, "%s%s%s%s tokens   %s", state->are_tokens_estimated ? "about " : "",
			amount(arena, state->tokens), state->token_limit ? " of " : "",
			state->token_limit ? amount(arena, state->token_limit) : "", right);
	canvas_put_bar(canvas,
		       arena_printf(arena, "agentbox   %s in %s", cells_shown(arena, state->title),
				    rows_path(canvas->panel, state->project)),
		       right);
}

/* A name that is too long loses its start: the end says whose host it is, and which file. */
static void put_row(struct canvas *canvas, const struct row *row)
{
	bool is_selected = row == canvas->panel->frame.selected;
	enum tone tone = is_selected ? TONE_BAR : TONE_PLAIN;
	size_t end = less(MIN(canvas->columns, WIDEST), 1);
	size_t note_width = cells_width(row->note);

	canvas_new_line(canvas);
	canvas_put(canvas, TONE_PLAIN, canvas->columns > CANVAS_NAME_WIDTH ? " " : "");
	canvas_put(canvas, tone, is_selected ? "> " : "  ");
	canvas_put(canvas, tone, row->lead);
	if (end < canvas->used + MIN(cells_width(row->name), CANVAS_NAME_WIDTH) + note_width + 3)
		note_width = 0;
	canvas_put(canvas, tone,
		   cells_tail(canvas->arena, row->name,
			      less(end, canvas->used + (note_width ? note_width + 3 : 0))));
	if (note_width) {
		canvas_pad_to(canvas, tone, end - note_width - 1);
		canvas_put(canvas, is_selected ? tone : row->tone, row->note);
	}
	if (is_selected && !canvas->panel->is_plain)
		canvas_pad_to(canvas, tone, end);
}

struct part {
	const struct row *first;
	size_t count, shown;
};

/* The selected row comes first, then the questions; the other sections take turns. */
static void share_lines(const struct frame *frame, struct part parts[SECTIONS], size_t room,
			size_t heading_lines)
{
	size_t first = frame->selected ? frame->selected->section : SECTION_WAITING;

	for (size_t round = 0; round < frame->rows.count; round++)
		for (size_t i = 0; i <= SECTIONS; i++) {
			size_t section = i ? i - 1 : first;
			struct part *part = &parts[section];
			size_t wanted = i && section == SECTION_WAITING ? part->count : round + 1;

			while (part->shown < MIN(wanted, part->count) &&
			       room > (part->shown ? 0 : heading_lines))
				room -= 1 + (part->shown++ ? 0 : heading_lines);
		}
}

static void put_section(struct canvas *canvas, enum section section, const struct part *part,
			bool has_heading)
{
	const struct frame *frame = &canvas->panel->frame;
	uint64_t total = part->count + frame->unlisted[section];
	size_t top = 0;

	if (frame->selected && frame->selected->section == section)
		top = less((size_t)(frame->selected - part->first) + 1, part->shown);
	if (has_heading) {
		bool is_urgent = section == SECTION_WAITING && rows_question(frame, NULL);

		canvas_put_line(canvas, is_urgent ? TONE_URGENT : TONE_BOLD,
				is_urgent ? "Waiting for your answer" : headings[section]);
		if (part->shown < total)
			canvas_put(canvas, TONE_DIM,
				   arena_printf(canvas->arena, "  (%zu of %" PRIu64 ")",
						part->shown, total));
	}
	for (size_t i = 0; i < part->shown; i++)
		put_row(canvas, &part->first[top + i]);
}

static void put_rows(struct canvas *canvas, size_t room)
{
	const struct frame *frame = &canvas->panel->frame;
	bool has_headings = room >= HEADINGS_HEIGHT / 2;
	struct part parts[SECTIONS] = { 0 };
	size_t needed = frame->rows.count;
	const size_t top = canvas->lines.count;

	ARRAY_EACH(row, &frame->rows)
		if (!parts[row->section].count++) {
			parts[row->section].first = row;
			needed += 2;
		}
	if (!parts[SECTION_WAITING].count && (!frame->rows.count || room > needed + 1)) {
		canvas_put_line(canvas, TONE_DIM, "Nothing is waiting for your answer.");
		needed++;
	}
	share_lines(frame, parts, room, has_headings);
	for (size_t i = 0; i < SECTIONS; i++) {
		if (!parts[i].first || !parts[i].shown)
			continue;
		if (needed <= room + 1 && canvas->lines.count > top)
			canvas_new_line(canvas);
		put_section(canvas, (enum section)i, &parts[i], has_headings);
	}
}

static void put_keys(struct canvas *canvas, bool is_for_row)
{
	struct canvas *trial = canvas_new(canvas->panel);
	bool is_menu = canvas->panel->mode != MODE_LIST;

	trial->columns = SIZE_MAX / 2;
	canvas_put_offers(trial, is_for_row, true);
	canvas_put_offers(canvas, is_for_row,
			  (is_for_row || is_menu) && trial->used <= canvas->columns);
}

static const char *about(struct canvas *canvas, enum tone *tone)
{
	static const char *const prompts[GRANT_KINDS] = {
		[GRANT_READ] = "Path to read",	     [GRANT_WRITE] = "Path to write",
		[GRANT_HOST] = "Host to reach",	     [GRANT_PUBLISH] = "Port to publish",
		[GRANT_LOCALHOST] = "Port to reach",
	};
	const struct panel *panel = canvas->panel;
	const char *prompt = prompts[panel->field_kind];

	*tone = *panel->message.text ? panel->message_tone : TONE_BOLD;
	if (*panel->message.text)
		return cells_shown(canvas->arena, panel->message.text);
	if (panel->mode == MODE_KIND)
		return "What do you want to let the box do?";
	if (panel->mode == MODE_STOP)
		return "Stop the box and all that runs in it? Its changes stay, and can be undone.";
	if (panel->mode != MODE_LIST)
		return arena_printf(canvas->arena, "%s: %s%s", prompt,
				    cells_tail(canvas->arena,
					       cells_shown(canvas->arena, panel->field),
					       less(canvas->columns, strlen(prompt) + 5)),
				    panel->mode == MODE_FIELD ? "_" : "");
	*tone = TONE_PLAIN;
	return panel->frame.selected   ? panel->frame.selected->about :
	       panel->frame.rows.count ? "Up and Down choose a row." :
					 "";
}

static void put_about(struct canvas *canvas, size_t most)
{
	struct strings lines = { 0 };
	enum tone tone;

	cells_wrap(canvas->arena, about(canvas, &tone), less(MIN(canvas->columns, WIDEST), 2), true,
		   &lines);
	for (size_t i = 0; i < most; i++)
		if (i < lines.count)
			canvas_put_line(canvas, tone, lines.items[i]);
		else
			canvas_new_line(canvas);
}

static void put_rule(struct canvas *canvas)
{
	const char *dash = MB_CUR_MAX > 1 && !canvas->panel->is_plain ? "\xe2\x94\x80" : "-";
	char *rule = arena_alloc(canvas->arena, canvas->columns * 3 + 1);
	char *end = rule;

	for (size_t i = 0; i < canvas->columns; i++)
		end = stpcpy(end, dash);
	canvas_new_line(canvas);
	canvas_put(canvas, TONE_DIM, rule);
}

static void put_footer(struct canvas *canvas, size_t height)
{
	const struct panel *panel = canvas->panel;
	bool is_message_last = height < HEADINGS_HEIGHT && panel->mode == MODE_LIST;

	if (height >= ROOMY_HEIGHT) {
		put_rule(canvas);
		put_about(canvas, ABOUT_LINES);
	} else if (!is_message_last && (*panel->message.text || panel->mode != MODE_LIST)) {
		put_about(canvas, 1U + (height > HEADINGS_HEIGHT));
	}
	put_keys(canvas, true);
	if (height < ROOMY_HEIGHT && !canvas->used)
		canvas->lines.count--;
	if (is_message_last && *panel->message.text)
		put_about(canvas, 1);
	put_keys(canvas, false);
}

/* On a small screen, the selected row and its keys are the last to go. */
void draw_list(struct panel *panel)
{
	struct frame *frame = &panel->frame;
	struct canvas *canvas = canvas_new(panel);
	struct canvas *footer = canvas_new(panel);
	size_t height = frame->height ? frame->height : SIZE_MAX / 2;

	if (height >= HEADINGS_HEIGHT)
		put_header(canvas);
	if (height >= ROOMY_HEIGHT)
		canvas_new_line(canvas);
	if (frame->height)
		put_footer(footer, height);

	size_t end = MAX(less(height, footer->lines.count), canvas->lines.count + 1);

	put_rows(canvas, end - canvas->lines.count);
	while (!panel->is_plain && canvas->lines.count < end)
		canvas_new_line(canvas);
	frame->lines = canvas->lines;
	frame->lines.count = MIN(frame->lines.count, end);
	for (size_t i = 0; i < footer->lines.count && frame->lines.count < height; i++)
		strings_add(&frame->arena, &frame->lines, footer->lines.items[i]);
}
