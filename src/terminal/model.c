/*
 * Follows a box's drawing, as far as safe.c lets it draw. A cell keeps its pen as the program chose
 * it, so that nothing is lost which the real terminal can show.
 */
#include "terminal/model.h"

#include <sys/param.h>
#include <wchar.h>

#include "base/cleanup.h"
#include "base/text.h"

enum { TAB = 8, ZERO_WIDTH_JOINER = 0x200d };

/* From 0, and inclusive. */
struct area {
	int top, bottom, left, right;
};

/* One token's work. */
struct step {
	struct model *model;
	const struct modes *modes;
	struct area screen, margins;
};

static int clamp(int value, int least, int most)
{
	return MAX(least, MIN(value, most));
}

void model_resize(struct model *model, int row_count, int column_count)
{
	struct cell *rows[MODEL_MAX_ROWS] = { 0 };

	row_count = MIN(row_count, MODEL_MAX_ROWS);
	column_count = MIN(column_count, MODEL_MAX_COLUMNS);

	/* Terminals keep the cursor's row in sight. */
	int lost = MAX(model->cursor.row - (row_count - 1), 0);

	for (int row = 0; row < row_count; row++) {
		rows[row] = must_have(calloc((size_t)column_count, sizeof(struct cell)));
		if (row + lost < model->row_count)
			memcpy(rows[row], model->rows[row + lost],
			       (size_t)MIN(column_count, model->column_count) *
				       sizeof(struct cell));
	}
	for (int row = 0; row < model->row_count; row++)
		free(model->rows[row]);
	memcpy(model->rows, rows, sizeof(rows));
	model->row_count = row_count;
	model->column_count = column_count;
	model->cursor = (struct place){ MAX(model->cursor.row - lost, 0),
					clamp(model->cursor.column, 0, column_count - 1) };
	model->wraps_next = false;
	model->knows_row &= row_count > 0;
}

/* A wide character that loses one half loses both. */
static void split_at(const struct model *model, int row, int column)
{
	struct cell *cell = model->rows[row] + column;

	if (column > 0 && column < model->column_count && cell->is_second_half) {
		cell[0].is_second_half = false;
		cell[-1].text[0] = '\0';
	}
}

static void erase(const struct step *step, struct area area)
{
	const struct cell blank = { .pen.colours[PEN_BACKGROUND] =
					    step->modes->pen.colours[PEN_BACKGROUND] };

	area.right = MIN(area.right, step->screen.right);
	area.bottom = MIN(area.bottom, step->screen.bottom);
	for (int row = area.top; row <= area.bottom && area.left <= area.right; row++) {
		split_at(step->model, row, area.left);
		split_at(step->model, row, area.right + 1);
		for (int column = area.left; column <= area.right; column++)
			step->model->rows[row][column] = blank;
	}
}

/* Moves the rows from `top` to the bottom margin up; or down, if `count` is negative. */
static void scroll(const struct step *step, int top, int count)
{
	struct area area = step->margins;
	struct cell **rows = step->model->rows;
	int distance = MIN(abs(count), area.bottom - top + 1);
	size_t width = (size_t)area.right - (size_t)area.left + 1;

	for (int i = 0; i <= area.bottom - top - distance; i++) {
		int to = count > 0 ? top + i : area.bottom - i;
		int from = count > 0 ? to + distance : to - distance;
		struct cell *old = rows[to];

		if (width < (size_t)step->model->column_count) {
			memcpy(old + area.left, rows[from] + area.left, width * sizeof(*old));
		} else {
			rows[to] = rows[from];
			rows[from] = old;
		}
	}
	area.top = count > 0 ? area.bottom - distance + 1 : top;
	area.bottom = area.top + distance - 1;
	erase(step, area);
}

static int right_edge(const struct step *step)
{
	return step->model->cursor.column <= step->margins.right ? step->margins.right :
								   step->screen.right;
}

/* Moves the cells from the cursor on to the right; or to the left, if `count` is negative. */
static void shift(const struct step *step, int count)
{
	struct place at = step->model->cursor;
	struct cell *cells = step->model->rows[at.row] + at.column;
	int room = right_edge(step) - at.column + 1;
	int distance = MIN(abs(count), room);
	int gap = count > 0 ? 0 : room - distance;

	split_at(step->model, at.row, at.column);
	memmove(cells + (count > 0 ? distance : 0), cells + (count > 0 ? 0 : distance),
		(size_t)(room - distance) * sizeof(*cells));
	cells[gap].is_second_half = false;
	erase(step,
	      (struct area){ at.row, at.row, at.column + gap, at.column + gap + distance - 1 });
}

static void move_to(const struct step *step, int row, int column)
{
	step->model->cursor = (struct place){ clamp(row, 0, step->screen.bottom),
					      clamp(column, 0, step->screen.right) };
	step->model->wraps_next = step->model->joins_next = false;
	step->model->has_moved = true;
}

/* A margin stops a cursor that starts on its inner side. */
static void move_by(const struct step *step, int rows, int columns)
{
	struct place at = step->model->cursor;
	struct area margins = step->margins;

	move_to(step,
		clamp(at.row + rows, at.row < margins.top ? 0 : margins.top,
		      at.row > margins.bottom ? step->screen.bottom : margins.bottom),
		clamp(at.column + columns, at.column < margins.left ? 0 : margins.left,
		      right_edge(step)));
}

static void feed_line(const struct step *step, int direction)
{
	if (step->model->cursor.row == (direction > 0 ? step->margins.bottom : step->margins.top))
		scroll(step, step->margins.top, direction);
	move_by(step, direction, 0);
}

static void tab(const struct step *step, int count)
{
	int column = step->model->cursor.column;

	move_by(step, 0, ((column + (count < 0 ? TAB - 1 : 0)) / TAB + count) * TAB - column);
}

static void add_mark(const struct model *model, const char *text, size_t size)
{
	int column = model->cursor.column - !model->wraps_next;
	struct cell *cell = model->rows[model->cursor.row] + MAX(column, 0);

	cell -= column > 0 && cell->is_second_half;

	size_t length = strlen(cell->text);

	if (length && length + size < sizeof(cell->text))
		*(char *)mempcpy(cell->text + length, text, size) = '\0';
}

static void draw(const struct step *step, const char *text, size_t size, int width)
{
	struct model *model = step->model;
	struct place *at = &model->cursor;
	bool wraps = !(step->modes->changed & MODE_NO_WRAP);

	if (wraps && (model->wraps_next || at->column + width - 1 > right_edge(step))) {
		feed_line(step, 1);
		at->column = step->margins.left;
	}
	if (at->column + width - 1 > right_edge(step))
		return;
	if (step->modes->changed & MODE_INSERT)
		shift(step, width);
	split_at(model, at->row, at->column);
	split_at(model, at->row, at->column + width);

	struct cell *cell = model->rows[at->row] + at->column;

	*cell = (struct cell){ step->modes->pen, model->link, .follows_move = model->has_moved };
	memcpy(cell->text, text, size);
	if (width == 2)
		cell[1] = (struct cell){ .is_second_half = true };
	model->has_moved = false;
	model->wraps_next = at->column + width > right_edge(step);
	at->column += width - model->wraps_next;
}

static void follow_text(const struct step *step, const char *text, size_t length)
{
	struct model *model = step->model;

	for (size_t size; length; text += size, length -= size) {
		uint32_t character = (uint8_t)*text;

		size = MAX(text_decode_utf8(text, length, &character), 1);

		int width = character < 0x80 ? 1 : wcwidth((wchar_t)character);

		if (character == '\b' || character == '\r') {
			move_by(step, 0, character == '\b' ? -1 : -MODEL_MAX_COLUMNS);
		} else if (character == '\t') {
			tab(step, 1);
		} else if (character >= '\n' && character <= '\f') {
			feed_line(step, 1);
		} else if (width == 0 || (model->joins_next && character >= 0x80)) {
			add_mark(model, text, size);
		} else if (character >= ' ') {
			draw(step, text, size, width == 2 ? 2 : 1);
			model->last_character = 0;
			memcpy(&model->last_character, text, size);
		}
		model->joins_next = character == ZERO_WIDTH_JOINER;
	}
}

static void repeat(const struct step *step, int count)
{
	char text[sizeof(uint32_t) + 1] = "";

	memcpy(text, &step->model->last_character, sizeof(uint32_t));
	for (int i = 0; i < MIN(count, step->model->column_count); i++)
		follow_text(step, text, strlen(text));
}

/* `part` is 0 for all after the cursor, 1 for all before it, and 2 for both. */
static void erase_around(const struct step *step, unsigned int part, bool other_rows)
{
	struct place at = step->model->cursor;
	int right = step->screen.right;

	if (part > 2)
		return;
	/* In most terminals the cursor is then past the last column, so that stays. */
	if (part || !step->model->wraps_next)
		erase(step, (struct area){ at.row, at.row, part ? 0 : at.column,
					   part == 1 ? at.column : right });
	if (other_rows && part != 0)
		erase(step, (struct area){ 0, at.row - 1, 0, right });
	if (other_rows && part != 1)
		erase(step, (struct area){ at.row + 1, step->screen.bottom, 0, right });
}

static void follow_move(const struct step *step, char final, int first, int second)
{
	struct place at = step->model->cursor;
	struct area origin = step->modes->changed & MODE_ORIGIN ? step->margins : step->screen;
	int row = MIN(origin.top + first - 1, origin.bottom);

	step->model->knows_row |= strchr("Hfdr", final) != NULL;
	if (strchr("AF", final))
		move_by(step, -first, final == 'F' ? -MODEL_MAX_COLUMNS : 0);
	else if (strchr("BeE", final))
		move_by(step, first, final == 'E' ? -MODEL_MAX_COLUMNS : 0);
	else if (strchr("CaD", final))
		move_by(step, 0, final == 'D' ? -first : first);
	else if (strchr("IZ", final))
		tab(step, final == 'I' ? first : -first);
	else if (strchr("G`", final))
		move_to(step, at.row, origin.left + first - 1);
	else if (strchr("Hfd", final))
		move_to(step, row, final == 'd' ? at.column : origin.left + second - 1);
	else if (final == 'r' || (final == 's' && step->modes->changed & MODE_SIDE_MARGINS))
		move_to(step, origin.top, origin.left);
	else if (final == 's')
		step->model->saved = at;
	else if (final == 'u')
		move_to(step, step->model->saved.row, step->model->saved.column);
}

static void follow_csi(const struct step *step, const struct token *token)
{
	const uint16_t *given = token->parameters;
	struct place at = step->model->cursor;
	int count = MAX(given[0], 1);
	char final = token->name[strlen(token->name) - 1];

	if (final == 'J' || final == 'K')
		erase_around(step, given[0], final == 'J');
	else if (final == 'x')
		erase(step, (struct area){ MAX(given[1], 1) - 1, (uint16_t)(given[3] - 1),
					   MAX(given[2], 1) - 1, (uint16_t)(given[4] - 1) });
	else if (token->name[1])
		return;
	else if (final == 'X')
		erase(step, (struct area){ at.row, at.row, at.column, at.column + count - 1 });
	else if (final == '@' || final == 'P')
		shift(step, final == '@' ? count : -count);
	else if (final == 'S' || final == 'T')
		scroll(step, step->margins.top, final == 'S' ? count : -count);
	else if ((final == 'L' || final == 'M') && at.row >= step->margins.top &&
		 at.row <= step->margins.bottom)
		scroll(step, at.row, final == 'M' ? count : -count);
	else if (final == 'b')
		repeat(step, count);
	else
		follow_move(step, final, count, MAX(given[1], 1));
}

static void follow_escape(const struct step *step, char name)
{
	if (name == '7')
		step->model->saved = step->model->cursor;
	else if (name == '8')
		follow_move(step, 'u', 1, 1);
	else if (name == 'D' || name == 'E' || name == 'M')
		feed_line(step, name == 'M' ? -1 : 1);
	if (name == 'E')
		move_by(step, 0, -MODEL_MAX_COLUMNS);
}

void model_follow(struct model *model, const struct modes *modes, const struct token *token)
{
	struct step step = { model, modes,
			     .screen = { 0, model->row_count - 1, 0, model->column_count - 1 } };
	struct area *margins = &step.margins;

	margins->bottom = MIN((uint16_t)(modes->bottom - 1), step.screen.bottom);
	margins->right = MIN((uint16_t)(modes->right - 1), step.screen.right);
	margins->top = clamp(modes->top - 1, 0, margins->bottom);
	margins->left = clamp(modes->left - 1, 0, margins->right);
	if (token->kind == TOKEN_TEXT)
		follow_text(&step, token->data, token->length);
	else if (token->kind == TOKEN_CSI)
		follow_csi(&step, token);
	else if (token->kind == TOKEN_ESCAPE)
		follow_escape(&step, token->name[0]);
}

void model_learn_row(struct model *model, int row)
{
	const struct area screen = { 0, model->row_count - 1, 0, model->column_count - 1 };

	if (row > model->cursor.row && row < model->row_count) {
		scroll(&(struct step){ model, &(struct modes){ 0 }, screen, screen }, 0,
		       model->cursor.row - row);
		model->cursor.row = row;
	}
	model->knows_row = true;
}
