/* Passes on the tokens that are safe, and keeps track of what they do to the terminal. */
#include "terminal/output_filter.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "terminal/safe.h"

static void forget_colour(struct sink *colours, const struct token *token)
{
	for (size_t at = 0, length; at < colours->length; at += length) {
		const char *next = colours->data + at;

		length = (size_t)((char *)memchr(next, '\a', colours->length - at) - next) + 1;
		if (length == token->length + 1 && memcmp(next, token->data, token->length) == 0) {
			sink_remove(colours, at, length);
			return;
		}
	}
}

/* The panel is drawn in the user's own colours, so only those can be set that can be put back. */
static bool remember_colour(struct output_filter *filter, const struct token *token)
{
	if (!filter->modes.colours)
		filter->colours.length = 0;
	forget_colour(&filter->colours, token);
	if (filter->colours.length > OUTPUT_MAX_COLOUR_BYTES && strchr(token->name, ';'))
		return false;
	sink_add(&filter->colours, token->data, token->length);
	sink_text(&filter->colours, "\a");
	return true;
}

/* kitty answers for an image that has a number, unless it is told to be quiet. */
static bool is_answered_image(const char *name)
{
	size_t length = strcspn(name, ";");

	return *name == '_' && !memmem(name, length, "q=2", 3) &&
	       (memmem(name, length, "i=", 2) || memmem(name, length, "I=", 2));
}

static bool may_pass(struct output_filter *filter, const struct token *token)
{
	enum clipboard_access access = filter->clipboard;

	if (token->kind == TOKEN_TEXT)
		return true;
	switch (token->kind == TOKEN_STRING ? safe_judge_string(token->name, filter->is_8bit) :
					      safe_judge(token)) {
	case SAFE:
		return !is_answered_image(token->name) || filter->may_ask(filter->context);
	case SAFE_QUERY:
		return filter->may_ask(filter->context);
	case SETS_COLOUR:
		return remember_colour(filter, token);
	case READS_COLOUR: /* the answer would repeat digits that the box has chosen */
		return !(filter->modes.colours & modes_colour_bit(token)) &&
		       filter->may_ask(filter->context);
	case SETS_CLIPBOARD:
		return access == CLIPBOARD_AFTER_KEY ? filter->follows_key(filter->context) :
						       access != CLIPBOARD_NONE;
	case READS_CLIPBOARD:
		return access == CLIPBOARD_READ_WRITE && filter->may_ask(filter->context);
	default:
		return false;
	}
}

static void write_token(const struct token *token, bool is_for_outer_terminal, struct sink *out)
{
	if (is_for_outer_terminal)
		sink_text(out, "\033Ptmux;\033");
	sink_add(out, token->data, token->length);
	if (is_for_outer_terminal && token->end[0] == '\033')
		sink_text(out, "\033");
	if (token->end)
		sink_text(out, token->end);
	if (is_for_outer_terminal)
		sink_text(out, "\033\\");
}

static void follow_on_screen(struct output_filter *filter, const struct token *token,
			     bool was_alternate)
{
	struct model *model = &filter->model;

	if (token->kind == TOKEN_STRING && text_after(token->name, "]8;"))
		model_set_link(model, filter->modes.has_link ? token->data : NULL);
	if (was_alternate != (filter->modes.alternate != 0))
		model_resize(model, 0, 0);
	if (filter->modes.alternate && !model->row_count)
		model_resize(model, filter->row_count, filter->column_count);
	if (filter->modes.alternate)
		model_follow(model, &filter->modes, token);
}

static void take_token(void *context, const struct token *token);

/* One mode that is not listed must not cost a program the others in the same sequence. */
static void take_modes_singly(struct output_filter *filter, const struct token *token)
{
	for (size_t i = 0; i < token->count; i++) {
		char text[16];
		struct token one = { TOKEN_CSI, text, .name = token->name,
				     .parameters = { token->parameters[i] }, .count = 1 };

		text_format(text, sizeof(text), "\033[?%u%c", token->parameters[i], token->name[1]);
		one.length = strlen(text);
		take_token(filter, &one);
	}
}

static void take_token(void *context, const struct token *token)
{
	struct output_filter *filter = context;
	bool was_alternate = filter->modes.alternate;
	/* tmux does not see what it passes through, so nothing may go that way that we follow. */
	bool is_for_outer_terminal = filter->is_for_outer_terminal && token->kind == TOKEN_STRING &&
				     !modes_colour_bit(token) && !text_after(token->name, "]8;");

	filter->is_for_outer_terminal = token_is(token, TOKEN_STRING, "Ptmux;");
	if (!may_pass(filter, token)) {
		if (token->count > 1 && text_in_words(token->name, "?h ?l"))
			take_modes_singly(filter, token);
		return;
	}
	if (!modes_follow(&filter->modes, token))
		return;
	/* Terminals differ in what a full reset leaves set. */
	if (token_is(token, TOKEN_ESCAPE, "c")) {
		modes_reset(&filter->modes, &filter->out);
		filter->modes = (struct modes){ 0 };
	}
	write_token(token, is_for_outer_terminal, &filter->out);
	follow_on_screen(filter, token, was_alternate);
}

void output_filter_open(struct output_filter *filter)
{
	filter->reader = (struct escape_reader){ take_token, filter, .is_8bit = filter->is_8bit };
	output_filter_resize(filter, 0, 0);
}

void output_filter_close(struct output_filter *filter)
{
	model_resize(&filter->model, 0, 0);
	for (size_t i = 0; i < MODEL_LINKS; i++)
		free(filter->model.links[i]);
	sink_free(&filter->reader.held);
	sink_free(&filter->colours);
	sink_free(&filter->out);
}

void output_filter_resize(struct output_filter *filter, int row_count, int column_count)
{
	struct modes *modes = &filter->modes;

	/* A serial line has no size. */
	row_count = row_count ? row_count : 24;
	column_count = column_count ? column_count : 80;
	if (row_count == filter->row_count && column_count == filter->column_count)
		return;
	filter->row_count = row_count;
	filter->column_count = column_count;
	modes->top = modes->bottom = modes->left = modes->right = 0; /* as in the terminal */
	if (filter->model.row_count)
		model_resize(&filter->model, row_count, column_count);
}

void output_filter_cover(struct output_filter *filter)
{
	const struct modes *modes = &filter->modes;

	modes_write_keys(&modes->keys[modes->alternate != 0], false, &filter->out);
	if (!modes->alternate)
		sink_text(&filter->out, "\033[?1049h");
	modes_write_margins(modes, false, &filter->out);
	modes_write_rest(modes, false, &filter->out);
	/* The pen is reset in full, since the terminal may know attributes that we do not. */
	sink_text(&filter->out, "\033[m\033(B\017\033[r\033[?2004h\033[H\033[2J");
}

static void put_modes_back(struct output_filter *filter)
{
	const struct modes *modes = &filter->modes;

	modes_write_keys(&modes->keys[modes->alternate != 0], true, &filter->out);
	modes_write_rest(modes, true, &filter->out);
	if (modes->has_link)
		model_write_link(&filter->model, filter->model.link, &filter->out);
	if (modes->colours)
		sink_add(&filter->out, filter->colours.data, filter->colours.length);
}

void output_filter_uncover(struct output_filter *filter)
{
	sink_text(&filter->out, "\033[m\033[?2004l\033[?7h");
	if (filter->modes.alternate) {
		model_paint(&filter->model, &filter->modes, &filter->out);
	} else {
		/* Leaving the alternate screen brings the cursor back, after the margins move it.
		 */
		modes_write_margins(&filter->modes, true, &filter->out);
		sink_text(&filter->out, "\033[?1049l");
	}
	sink_text(&filter->out, "\033[?25h");
	put_modes_back(filter);
}

void output_filter_suspend(struct output_filter *filter)
{
	if (!modes_are_default(&filter->modes))
		filter->suspended_modes = filter->modes;
	modes_reset(&filter->modes, &filter->out);
	filter->modes = (struct modes){ 0 };
}

/* A program that has set modes again meanwhile is looking after itself. */
void output_filter_resume(struct output_filter *filter)
{
	struct modes *modes = &filter->modes;
	struct modes suspended = filter->suspended_modes;

	filter->suspended_modes = (struct modes){ 0 };
	if (!modes_are_default(modes) || modes_are_default(&suspended))
		return;
	*modes = suspended;
	if (modes->alternate) {
		modes_write_keys(&modes->keys[0], true, &filter->out);
		sink_format(&filter->out, "\033[?%uh", modes->alternate);
		model_resize(&filter->model, filter->row_count, filter->column_count);
		model_paint(&filter->model, modes, &filter->out);
	} else {
		sink_text(&filter->out, "\0337");
		modes_write_margins(modes, true, &filter->out);
		sink_text(&filter->out, "\0338");
	}
	put_modes_back(filter);
}
