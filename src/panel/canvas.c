/* The only code that puts escape sequences into the panel's lines. */
#include "panel/canvas.h"

#include "panel/cells.h"

/* Parameters of SGR, without colour and with it. */
static const char styles[][2][5] = {
	[TONE_PLAIN] = { "", "" },    [TONE_DIM] = { "2", "2" }, [TONE_BOLD] = { "1", "1" },
	[TONE_GOOD] = { "", "32" },   [TONE_BAD] = { "", "31" }, [TONE_URGENT] = { "1", "1;33" },
	[TONE_KEY] = { "1", "1;36" }, [TONE_BAR] = { "7", "7" },
};

struct canvas *canvas_new(struct panel *panel)
{
	struct canvas *canvas = arena_alloc(&panel->frame.arena, sizeof(*canvas));

	canvas->panel = panel;
	canvas->arena = &panel->frame.arena;
	canvas->columns = panel->frame.columns;
	return canvas;
}

void canvas_new_line(struct canvas *canvas)
{
	strings_add(canvas->arena, &canvas->lines, "");
	canvas->used = 0;
}

void canvas_put(struct canvas *canvas, enum tone tone, const char *text)
{
	const char **line = &canvas->lines.items[canvas->lines.count - 1];
	const char *style = canvas->panel->is_plain ? "" : styles[tone][canvas->panel->has_colour];
	const char *part = arena_copy(canvas->arena, text,
				      cells_head(text, canvas->columns - canvas->used));

	canvas->used += cells_width(part);
	*line = *style && *part ?
			arena_printf(canvas->arena, "%s\033[%sm%s\033[m", *line, style, part) :
			arena_printf(canvas->arena, "%s%s", *line, part);
}

void canvas_put_line(struct canvas *canvas, enum tone tone, const char *text)
{
	canvas_new_line(canvas);
	canvas_put(canvas, tone, arena_printf(canvas->arena, " %s", text));
}

void canvas_pad_to(struct canvas *canvas, enum tone tone, size_t column)
{
	canvas_put(
		canvas, tone,
		arena_printf(canvas->arena, "%*s", (int)(column - MIN(column, canvas->used)), ""));
}

void canvas_put_bar(struct canvas *canvas, const char *left, const char *right)
{
	size_t right_width = canvas->columns < cells_width(right) + CANVAS_NAME_WIDTH ?
				     0 :
				     cells_width(right);

	canvas_put_line(canvas, TONE_BAR,
			arena_copy(canvas->arena, left,
				   cells_head(left, less(canvas->columns, right_width + 3))));
	canvas_pad_to(canvas, TONE_BAR, less(canvas->columns, right_width + 1));
	canvas_put(canvas, TONE_BAR, right_width ? right : "");
	canvas_pad_to(canvas, TONE_BAR, canvas->panel->is_plain ? 0 : canvas->columns);
}

const char *canvas_key_name(struct arena *arena, int key)
{
	return key == KEY_ENTER	 ? "Enter" :
	       key == KEY_ESCAPE ? "Esc" :
	       key == '\t'	 ? "Tab" :
				   arena_printf(arena, "%c", key);
}

void canvas_put_offers(struct canvas *canvas, bool is_for_row, bool is_long)
{
	const struct panel *panel = canvas->panel;

	canvas_new_line(canvas);
	ARRAY_EACH(offer, &panel->frame.offers) {
		const char *key = canvas_key_name(canvas->arena, offer->key);
		const char *label = is_long ? offer->label : offer->word;
		size_t width = strlen(key) + 1 + strlen(label);
		bool is_shown = panel->is_plain || panel->now_ms >= offer_counts_from(panel, offer);

		if (offer->is_for_row != is_for_row)
			continue;
		if (canvas->used && canvas->used + 2 + width > canvas->columns)
			canvas_new_line(canvas);
		canvas_pad_to(canvas, TONE_PLAIN,
			      canvas->used + (!canvas->used ? 1 :
					      is_long	    ? 3 :
							      2));

		size_t end = canvas->used + width;

		if (is_shown) {
			canvas_put(canvas, TONE_KEY, key);
			canvas_put(canvas, TONE_PLAIN, arena_printf(canvas->arena, " %s", label));
		}
		canvas_pad_to(canvas, TONE_PLAIN, end);
	}
}
