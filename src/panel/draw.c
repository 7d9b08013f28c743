/* Lays the panel out as lines. Every line fits, so no text can spill into another's place. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "panel/cells.h"
#include "panel/screen.h"

/* Below these sizes, the spacing goes; then the headings; and a row's note. */
enum { ROOMY_HEIGHT = 16, HEADINGS_HEIGHT = 6, NAME_WIDTH = 24 };
enum { WIDEST = 110, ABOUT_LINES = 3 };

static const char *const headings[SECTIONS] = {
	[SECTION_WAITING] = "Waiting for your answer",
	[SECTION_PORTS] = "Ports that the box listens on",
	[SECTION_REFUSED] = "Refused",
	[SECTION_HELD] = "Held changes to protected files",
	[SECTION_HIDDEN] = "Hidden from the box",
	[SECTION_CHECKPOINTS] = "Checkpoints",
	[SECTION_GRANTED] = "Granted",
};

/* Parameters of SGR, without colour and with it. */
static const char *const styles[][2] = {
	[TONE_PLAIN] = { "", "" },    [TONE_DIM] = { "2", "2" }, [TONE_BOLD] = { "1", "1" },
	[TONE_GOOD] = { "", "32" },   [TONE_BAD] = { "", "31" }, [TONE_URGENT] = { "1", "1;33" },
	[TONE_KEY] = { "1", "1;36" }, [TONE_BAR] = { "7", "7" },
};

struct pen {
	const struct panel *panel;
	struct arena *arena;
	size_t columns;
	struct strings lines;
	size_t used; /* of the last line's cells */
};

static struct pen new_pen(struct panel *panel)
{
	return (struct pen){ .panel = panel,
			     .arena = &panel->frame.arena,
			     .columns = panel->frame.columns };
}

static void new_line(struct pen *pen)
{
	strings_add(pen->arena, &pen->lines, "");
	pen->used = 0;
}

/* Adds to the last line as much as fits. */
static void put(struct pen *pen, enum tone tone, const char *text)
{
	const char **line = &pen->lines.items[pen->lines.count - 1];
	const char *style = pen->panel->is_plain ? "" : styles[tone][pen->panel->has_colour];
	const char *part = arena_copy(pen->arena, text, cells_head(text, pen->columns - pen->used));

	pen->used += cells_width(part);
	*line = *style && *part ?
			arena_printf(pen->arena, "%s\033[%sm%s\033[m", *line, style, part) :
			arena_printf(pen->arena, "%s%s", *line, part);
}

static void pad_to(struct pen *pen, enum tone tone, size_t column)
{
	put(pen, tone, arena_printf(pen->arena, "%*s", (int)(column - MIN(column, pen->used)), ""));
}

static size_t less(size_t size, size_t taken)
{
	return size - MIN(size, taken);
}

static void put_bar(struct pen *pen, const char *left, const char *right)
{
	size_t right_width = pen->columns < cells_width(right) + NAME_WIDTH ? 0 :
									      cells_width(right);

	new_line(pen);
	put(pen, TONE_BAR,
	    arena_printf(pen->arena, " %.*s",
			 (int)cells_head(left, less(pen->columns, right_width + 3)), left));
	pad_to(pen, TONE_BAR, less(pen->columns, right_width + 1));
	put(pen, TONE_BAR, right_width ? right : "");
	pad_to(pen, TONE_BAR, pen->panel->is_plain ? 0 : pen->columns);
}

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

static void put_header(struct pen *pen)
{
	const struct box_state *state = &pen->panel->state;
	struct arena *arena = pen->arena;
	const char *right = duration(arena, clock_steady_ms() - state->started_ms);

	if (state->deadline_ms)
		right = arena_printf(arena, "%s of %s", right,
				     duration(arena, state->deadline_ms - state->started_ms + 500));
	if (state->token_limit)
		right = arena_printf(arena, "%s of %s tokens   %s", amount(arena, state->tokens),
				     amount(arena, state->token_limit), right);
	else if (state->tokens)
		right = arena_printf(arena, "%s tokens   %s", amount(arena, state->tokens), right);
	put_bar(pen,
		arena_printf(arena, "agentbox   %s in %s", cells_shown(arena, state->title),
			     rows_path(arena, pen->panel, state->project)),
		right);
}

/* A name that is too long loses its start: the end says whose host it is, and which file. */
static void put_row(struct pen *pen, const struct row *row)
{
	bool is_selected = row == pen->panel->frame.selected;
	enum tone tone = is_selected ? TONE_BAR : TONE_PLAIN;
	size_t end = less(MIN(pen->columns, WIDEST), 1);
	size_t note_width = cells_width(row->note);

	new_line(pen);
	put(pen, TONE_PLAIN, pen->columns > NAME_WIDTH ? " " : "");
	put(pen, tone, is_selected ? "> " : "  ");
	put(pen, tone, row->lead);
	if (end < pen->used + MIN(cells_width(row->name), NAME_WIDTH) + note_width + 3)
		note_width = 0;
	put(pen, tone,
	    cells_tail(pen->arena, row->name,
		       less(end, pen->used + (note_width ? note_width + 3 : 0))));
	if (note_width) {
		pad_to(pen, tone, end - note_width - 1);
		put(pen, is_selected ? tone : row->tone, row->note);
	}
	if (is_selected && !pen->panel->is_plain)
		pad_to(pen, tone, end);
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

static void put_section(struct pen *pen, enum section section, const struct part *part,
			bool has_heading)
{
	const struct frame *frame = &pen->panel->frame;
	uint64_t total = part->count + frame->rows.unlisted[section];
	size_t top = 0;

	if (frame->selected && frame->selected->section == section)
		top = less((size_t)(frame->selected - part->first) + 1, part->shown);
	if (has_heading) {
		new_line(pen);
		put(pen, section == SECTION_WAITING ? TONE_URGENT : TONE_BOLD,
		    arena_printf(pen->arena, " %s", headings[section]));
		if (part->shown < total)
			put(pen, TONE_DIM,
			    arena_printf(pen->arena, "  (%zu of %" PRIu64 ")", part->shown, total));
	}
	for (size_t i = 0; i < part->shown; i++)
		put_row(pen, &part->first[top + i]);
}

static void put_rows(struct pen *pen, size_t room)
{
	const struct frame *frame = &pen->panel->frame;
	bool has_headings = room >= HEADINGS_HEIGHT / 2;
	struct part parts[SECTIONS] = { 0 };
	size_t needed = frame->rows.count;

	ARRAY_EACH(row, &frame->rows)
		if (!parts[row->section].count++) {
			parts[row->section].first = row;
			needed += 2;
		}
	if (!parts[SECTION_WAITING].count && (!frame->rows.count || room > needed + 1)) {
		new_line(pen);
		put(pen, TONE_DIM, " Nothing is waiting for your answer.");
		needed++;
	}
	share_lines(frame, parts, room, has_headings);
	for (size_t i = 0; i < SECTIONS; i++) {
		if (!parts[i].shown)
			continue;
		if (needed <= room + 1 && pen->lines.count)
			new_line(pen);
		put_section(pen, (enum section)i, &parts[i], has_headings);
	}
}

const char *draw_key_name(struct arena *arena, int key)
{
	return key == KEY_ENTER	 ? "Enter" :
	       key == KEY_ESCAPE ? "Esc" :
	       key == '\t'	 ? "Tab" :
				   arena_printf(arena, "%c", key);
}

/* A key that does not count yet has its place, but is not shown. */
static void put_offers(struct pen *pen, bool is_for_row, bool is_long)
{
	const struct panel *panel = pen->panel;

	new_line(pen);
	ARRAY_EACH(offer, &panel->frame.offers) {
		const char *key = draw_key_name(pen->arena, offer->key);
		const char *label = is_long ? offer->label : offer->word;
		size_t width = strlen(key) + 1 + strlen(label);
		bool is_shown = panel->is_plain || offer->action > ACTION_STOP ||
				(panel->job.output_fd < 0 &&
				 clock_steady_ms() >= MAX(offer->armed_ms, panel->deaf_until_ms));

		if (offer->is_for_row != is_for_row)
			continue;
		if (pen->used && pen->used + 2 + width > pen->columns)
			new_line(pen);
		pad_to(pen, TONE_PLAIN, pen->used + (!pen->used ? 1 : is_long ? 3 : 2));

		size_t end = pen->used + width;

		if (is_shown) {
			put(pen, TONE_KEY, key);
			put(pen, TONE_PLAIN, arena_printf(pen->arena, " %s", label));
		}
		pad_to(pen, TONE_PLAIN, end);
	}
}

static void put_keys(struct pen *pen, bool is_for_row)
{
	struct pen trial = { .panel = pen->panel, .arena = pen->arena, .columns = SIZE_MAX / 2 };
	bool is_menu = pen->panel->mode != MODE_LIST;

	put_offers(&trial, is_for_row, true);
	put_offers(pen, is_for_row, (is_for_row || is_menu) && trial.used <= pen->columns);
}

static const char *about(struct pen *pen, enum tone *tone)
{
	static const char *const prompts[GRANT_KINDS] = {
		[GRANT_READ] = "Path to read",	     [GRANT_WRITE] = "Path to write",
		[GRANT_HOST] = "Host to reach",	     [GRANT_PUBLISH] = "Port to publish",
		[GRANT_LOCALHOST] = "Port to reach",
	};
	const struct panel *panel = pen->panel;
	const char *prompt = prompts[panel->field_kind];

	*tone = *panel->message.text ? panel->message_tone : TONE_BOLD;
	if (*panel->message.text)
		return cells_shown(pen->arena, panel->message.text);
	if (panel->mode == MODE_KIND)
		return "What do you want to let the box do?";
	if (panel->mode == MODE_STOP)
		return "Stop the box and all that runs in it? Its changes stay, and can be undone.";
	if (panel->mode != MODE_LIST)
		return arena_printf(pen->arena, "%s: %s%s", prompt,
				    cells_tail(pen->arena, cells_shown(pen->arena, panel->field),
					       less(pen->columns, strlen(prompt) + 5)),
				    panel->mode == MODE_FIELD ? "_" : "");
	*tone = TONE_PLAIN;
	return panel->frame.selected   ? panel->frame.selected->about :
	       panel->frame.rows.count ? "Up and Down choose a row." :
					 "";
}

static void put_about(struct pen *pen, size_t most)
{
	struct strings lines = { 0 };
	enum tone tone;

	cells_wrap(pen->arena, about(pen, &tone), less(MIN(pen->columns, WIDEST), 2), true, &lines);
	for (size_t i = 0; i < most; i++) {
		new_line(pen);
		put(pen, tone,
		    i < lines.count ? arena_printf(pen->arena, " %s", lines.items[i]) : "");
	}
}

static void put_rule(struct pen *pen)
{
	const char *dash = MB_CUR_MAX > 1 && !pen->panel->is_plain ? "\xe2\x94\x80" : "-";
	char *rule = arena_alloc(pen->arena, pen->columns * strlen(dash) + 1);

	for (size_t i = 0; i < pen->columns; i++)
		memcpy(rule + i * strlen(dash), dash, strlen(dash) + 1);
	new_line(pen);
	put(pen, TONE_DIM, rule);
}

static void put_footer(struct pen *pen, size_t height)
{
	const struct panel *panel = pen->panel;

	if (height >= ROOMY_HEIGHT)
		put_rule(pen);
	if (height >= ROOMY_HEIGHT || *panel->message.text || panel->mode != MODE_LIST)
		put_about(pen,
			  height >= ROOMY_HEIGHT ? ABOUT_LINES : 1U + (height > HEADINGS_HEIGHT));
	put_keys(pen, true);
	if (height < ROOMY_HEIGHT && !pen->used)
		pen->lines.count--;
	put_keys(pen, false);
}

static void add_lines(struct frame *frame, const struct pen *pen, size_t count)
{
	for (size_t i = 0; i < count; i++)
		strings_add(&frame->arena, &frame->lines,
			    i < pen->lines.count ? pen->lines.items[i] : "");
}

/* On a small screen, the selected row and its keys are the last to go. */
static void draw_list(struct panel *panel)
{
	struct frame *frame = &panel->frame;
	struct pen header = new_pen(panel);
	struct pen footer = new_pen(panel);
	struct pen rows = new_pen(panel);
	size_t height = frame->height ? frame->height : SIZE_MAX / 2;

	if (height >= HEADINGS_HEIGHT)
		put_header(&header);
	if (height >= ROOMY_HEIGHT)
		new_line(&header);
	if (frame->height)
		put_footer(&footer, height);

	size_t room = MAX(less(height, header.lines.count + footer.lines.count), 1);

	put_rows(&rows, room);
	add_lines(frame, &header, header.lines.count);
	add_lines(frame, &rows, panel->is_plain ? rows.lines.count : room);
	add_lines(frame, &footer, MIN(footer.lines.count, less(height, frame->lines.count)));
}

static enum tone tone_in_patch(const char *line)
{
	static const struct {
		const char *start;
		enum tone tone;
	} starts[] = {
		{ "diff ", TONE_BOLD }, { "+", TONE_GOOD },   { "-", TONE_BAD },
		{ "@@", TONE_KEY },	{ "#", TONE_URGENT }, { "agentbox: ", TONE_URGENT }
	};

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (text_after(line, starts[i].start))
			return starts[i].tone;
	return TONE_PLAIN;
}

/* A long line goes on in the next, under a mark, so that it cannot pass for other lines. */
static void wrap_line(struct text_view *view, const char *line)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct strings pieces = { 0 };
	struct strings parts = { 0 };
	char *rest = arena_text(&arena, line);

	while (rest)
		strings_add(&arena, &pieces, strsep(&rest, "\t"));
	cells_wrap(&arena, cells_shown(&arena, strings_join(&arena, &pieces, "    ")),
		   less(view->columns, 2), !view->is_patch, &parts);
	for (size_t i = 0; i < parts.count; i++)
		strings_add(&view->lines_arena, &view->lines,
			    arena_printf(&view->lines_arena, "%c%c%s",
					 '0' + (view->is_patch ? tone_in_patch(line) : TONE_PLAIN),
					 i && view->is_patch ? '>' : ' ', parts.items[i]));
}

static void draw_text(struct panel *panel)
{
	struct text_view *view = &panel->text;
	struct frame *frame = &panel->frame;
	struct pen pen = new_pen(panel);
	const struct row *question = rows_question(frame, NULL);

	if (view->columns != frame->columns) {
		arena_free(&view->lines_arena);
		view->lines = (struct strings){ 0 };
		view->columns = frame->columns;
		for (char *rest = arena_text(&view->lines_arena, view->text); rest && *rest;)
			wrap_line(view, strsep(&rest, "\n"));
	}
	view->page = MAX(less(frame->height, 2), 1);
	view->top = MIN(view->top, less(view->lines.count, view->page));

	size_t end = MIN(view->top + view->page, view->lines.count);

	if (frame->height > 2)
		put_bar(&pen, view->title,
			arena_printf(pen.arena, "%zu to %zu of %zu", MIN(view->top + 1, end), end,
				     view->lines.count));
	for (size_t i = view->top; i < (panel->is_plain ? end : view->top + view->page); i++) {
		new_line(&pen);
		if (i < end)
			put(&pen, (enum tone)(*view->lines.items[i] - '0'),
			    view->lines.items[i] + 1);
	}
	put_offers(&pen, false, false);
	put(&pen, TONE_DIM, "  Up, Down, Space, b scroll");
	put(&pen, TONE_URGENT, question ? "   A host is waiting for your answer." : "");
	add_lines(frame, &pen, MIN(pen.lines.count, frame->height));
}

void draw_frame(struct panel *panel)
{
	(panel->mode == MODE_TEXT ? draw_text : draw_list)(panel);
}
