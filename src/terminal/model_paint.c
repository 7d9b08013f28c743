/* Draws the copy of the alternate screen again, with its links. */
#include "terminal/model.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/text.h"

void model_set_link(struct model *model, const char *string)
{
	model->link = 0;
	if (!string)
		return;
	/* A program opens the same links again in each frame. */
	for (uint32_t age = 0; age < MIN(model->link_count, MODEL_LINKS) && !model->link; age++)
		if (text_equal(model->links[(model->link_count - age) % MODEL_LINKS], string))
			model->link = model->link_count - age;
	if (model->link)
		return;
	model->link = ++model->link_count;
	free(model->links[model->link % MODEL_LINKS]);
	model->links[model->link % MODEL_LINKS] = must_have(strdup(string));
}

void model_write_link(const struct model *model, uint32_t link, struct sink *out)
{
	bool is_kept = link && model->link_count - link < MODEL_LINKS;

	sink_text(out, is_kept ? model->links[link % MODEL_LINKS] : "\033]8;;");
	sink_text(out, "\033\\");
}

/* `brush` has the terminal's pen and link. */
static void take_up(const struct model *model, struct cell *brush, const struct cell *cell,
		    struct sink *out)
{
	pen_change(&brush->pen, &cell->pen, out);
	if (brush->link != cell->link)
		model_write_link(model, cell->link, out);
	*brush = *cell;
}

/*
 * Terminals disagree on the widths of emoji. So the cursor is placed only where the program placed
 * it, and otherwise goes where this terminal takes it, as it did the first time.
 */
static void paint_row(const struct model *model, int row, struct cell *brush, struct sink *out)
{
	bool is_in_place = false;

	for (int column = 0; column < model->column_count; column++) {
		const struct cell *cell = &model->rows[row][column];
		bool is_seen = cell->text[0] || cell->pen.colours[PEN_BACKGROUND];

		if (cell->is_second_half)
			continue;
		if (is_seen && (!is_in_place || cell->follows_move))
			sink_format(out, "\033[%d;%dH", row + 1, column + 1);
		if (is_seen) {
			take_up(model, brush, cell, out);
			sink_text(out, cell->text[0] ? cell->text : "\033[X\033[C");
		}
		is_in_place = is_seen;
	}
}

void model_paint(const struct model *model, const struct modes *modes, struct sink *out)
{
	const struct cell *cursors_row = model->rows[model->cursor.row];
	bool is_relative = modes->changed & MODE_ORIGIN;
	int column = model->cursor.column;
	struct cell brush = { 0 };

	sink_text(out, "\033[H\033[J");
	for (int row = 0; row < model->row_count; row++) {
		/* A row that this terminal takes for wider must not scroll the screen. */
		sink_text(out, row == model->row_count - 1 ? "\033[?7l" : "");
		paint_row(model, row, &brush, out);
	}
	sink_text(out, "\033[?7h");
	modes_write_margins(modes, true, out);
	/* Only drawing the last character again makes the next one wrap. */
	column -= model->wraps_next && column > 0 && cursors_row[column].is_second_half;
	sink_format(out, "\033[%d;%dH",
		    MAX(model->cursor.row + 1 - (is_relative ? MAX(modes->top - 1, 0) : 0), 1),
		    MAX(column + 1 - (is_relative ? MAX(modes->left - 1, 0) : 0), 1));
	if (model->wraps_next) {
		take_up(model, &brush, &cursors_row[column], out);
		sink_text(out, brush.text);
	}
	take_up(model, &brush, &(struct cell){ 0 }, out);
}
