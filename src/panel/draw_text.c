/* Lays out a diff, or another text to scroll through. */
#include "base/text.h"
#include "panel/canvas.h"
#include "panel/cells.h"

#define TAB "    "

static enum tone tone_in_patch(const char *line)
{
	static const struct {
		char start[12];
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
	struct strings parts = { 0 };
	char *spaced = arena_alloc(&arena, strlen(line) * strlen(TAB) + 1);
	char *end = spaced;

	for (const char *at = line; *at; at++)
		if (*at == '\t')
			end = stpcpy(end, TAB);
		else
			*end++ = *at;
	cells_wrap(&arena, cells_shown(&arena, spaced), less(view->columns, 2), !view->is_patch,
		   &parts);
	for (size_t i = 0; i < parts.count; i++)
		strings_add(&view->lines_arena, &view->lines,
			    arena_printf(&view->lines_arena, "%c%c%s",
					 '0' + (view->is_patch ? tone_in_patch(line) : TONE_PLAIN),
					 i && view->is_patch ? '>' : ' ', parts.items[i]));
}

void draw_text(struct panel *panel)
{
	struct text_view *view = &panel->text;
	struct frame *frame = &panel->frame;
	struct canvas *canvas = canvas_new(panel);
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
		canvas_put_bar(canvas, view->title,
			       arena_printf(canvas->arena, "%zu to %zu of %zu",
					    MIN(view->top + 1, end), end, view->lines.count));
	for (size_t i = view->top; i < (panel->is_plain ? end : view->top + view->page); i++) {
		canvas_new_line(canvas);
		if (i < end)
			canvas_put(canvas, (enum tone)(*view->lines.items[i] - '0'),
				   view->lines.items[i] + 1);
	}
	canvas_put_offers(canvas, false, false);
	canvas_put(canvas, TONE_DIM, "  Up, Down, Space, b scroll");
	canvas_put(canvas, TONE_URGENT, question ? "   A host is waiting for your answer." : "");
	frame->lines = canvas->lines;
	frame->lines.count = MIN(frame->lines.count, frame->height);
}
