/*
 * Says what each key does on this screen. A box can change that at a moment of its choice, as by
 * opening a port. So a key that gets a new meaning, other than by the user's own key, is not shown
 * and does nothing until the user has had time to see the change.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "panel/screen.h"

/* Longer than a held key's delay before it repeats. */
enum { CHANGE_MS = 700 };

static const struct offer kind_offers[] = {
	{ 'r', "read", "read a path", ACTION_FIELD, .grant_kind = GRANT_READ, .is_for_row = true },
	{ 'w', "write", "write a path", ACTION_FIELD, .grant_kind = GRANT_WRITE,
	  .is_for_row = true },
	{ 'h', "host", "reach a host", ACTION_FIELD, .grant_kind = GRANT_HOST, .is_for_row = true },
	{ 'l', "localhost", "reach a port of this machine", ACTION_FIELD,
	  .grant_kind = GRANT_LOCALHOST },
	{ 'p', "publish", "publish a port", ACTION_FIELD, .grant_kind = GRANT_PUBLISH },
};

static const struct offer list_offers[] = {
	{ 'd', "diff", "see all that the run has changed", .action = ACTION_DIFF },
	{ 'g', "grant", "grant a path, a host or a port", ACTION_MODE, .number = MODE_KIND },
	{ 's', "stop", "stop the box", ACTION_MODE, .number = MODE_STOP },
	{ '?', "keys", "list the keys", .action = ACTION_HELP },
	{ 'q', "close", "close the panel", .action = ACTION_CLOSE },
};

static void add(struct panel *panel, struct offer offer)
{
	offer.subject = arena_text(&panel->frame.arena, offer.subject ? offer.subject : "");
	*ARRAY_ADD(&panel->frame.arena, &panel->frame.offers) = offer;
}

static void add_for_row(struct panel *panel, const struct row *row, int key, const char *word,
			const char *label, enum action action)
{
	bool is_grant = action == ACTION_GRANT || action == ACTION_SAVE;

	add(panel,
	    (struct offer){ key, word, label, action, row->grant_kind, row->subject,
			    is_grant && row->section != SECTION_PORTS ? 0 : row->number, true, 0 });
}

static void add_yes(struct panel *panel, const struct row *row)
{
	static const char *const verbs[SECTIONS] = {
		[SECTION_PORTS] = "publish", [SECTION_HELD] = "unprotect", [SECTION_HIDDEN] = "show"
	};
	const char *verb = verbs[row->section] ? verbs[row->section] : "allow";
	struct arena *arena = &panel->frame.arena;

	add_for_row(panel, row, 'y', verb, arena_printf(arena, "%s for this run", verb),
		    ACTION_GRANT);
	add_for_row(panel, row, 'a', "always", arena_printf(arena, "always %s here", verb),
		    ACTION_SAVE);
}

/* The latest turn whose changes are still there; or NULL. */
static const struct turn *latest_turn(const struct panel *panel)
{
	const struct change_list *list = &panel->lister.list;

	for (size_t i = 0; i < list->turn_count; i++)
		if (list->turns[i].changed && !list->turns[i].is_undone)
			return &list->turns[i];
	return NULL;
}

static void add_row_offers(struct panel *panel, const struct row *row)
{
	const struct turn *latest = latest_turn(panel);
	bool is_checkpoint = row->section == SECTION_CHECKPOINTS;

	if (row->can_grant)
		add_yes(panel, row);
	if (row->section == SECTION_WAITING && !row->gone_ms)
		add_for_row(panel, row, 'n', "no", "refuse", ACTION_REFUSE);
	if (row->can_revoke)
		add_for_row(panel, row, 'x', "revoke", "take it back", ACTION_REVOKE);
	if (is_checkpoint && latest && row->number < latest->checkpoint)
		add_for_row(panel, row, 'b', "back", "go back to here", ACTION_GO_BACK);
	if (row->section == SECTION_HELD || (is_checkpoint && row->number))
		add_for_row(panel, row, KEY_ENTER, "diff", "see the diff", ACTION_DIFF);
	else
		add_for_row(panel, row, KEY_ENTER, "details", "details", ACTION_DETAILS);
}

static const struct row *port_to_publish(const struct frame *frame)
{
	if (frame->selected && frame->selected->section == SECTION_PORTS)
		return frame->selected->can_grant ? frame->selected : NULL;
	ARRAY_EACH(row, &frame->rows)
		if (row->section == SECTION_PORTS && row->can_grant)
			return row;
	return NULL;
}

static void add_list_offers(struct panel *panel)
{
	struct frame *frame = &panel->frame;
	const struct row *port = port_to_publish(frame);
	const struct turn *latest = latest_turn(panel);
	const char *undo_id = panel->lister.list.undo_id;

	if (frame->selected)
		add_row_offers(panel, frame->selected);
	if (rows_question(frame, frame->selected))
		add(panel, (struct offer){ '\t', "question", "go to the next question",
					   .action = ACTION_NEXT_QUESTION });
	if (port)
		add(panel,
		    (struct offer){ 'p', arena_printf(&frame->arena, "publish %s", port->name),
				    "publish that port for this run", ACTION_GRANT, GRANT_PUBLISH,
				    port->subject, .number = port->number });
	if (latest)
		add(panel, (struct offer){ 'u',
					   arena_printf(&frame->arena, "undo to %" PRIu64,
							latest->checkpoint - 1),
					   "go back one checkpoint", ACTION_GO_BACK,
					   .number = latest->checkpoint - 1 });
	if (*undo_id)
		add(panel, (struct offer){ 'r', "redo", "take the latest undo back", ACTION_REDO,
					   .subject = undo_id });
	for (size_t i = 0; i < COUNT_OF(list_offers); i++)
		add(panel, list_offers[i]);
}

static void add_offers(struct panel *panel)
{
	if (panel->mode == MODE_LIST) {
		add_list_offers(panel);
		return;
	}
	for (size_t i = 0; panel->mode == MODE_KIND && i < COUNT_OF(kind_offers); i++)
		add(panel, kind_offers[i]);
	if (panel->mode == MODE_FIELD)
		add(panel, (struct offer){ KEY_ENTER, "go on", "go on", ACTION_MODE,
					   .number = MODE_SPAN });
	if (panel->mode == MODE_SPAN)
		add_yes(panel,
			&(struct row){ .grant_kind = panel->field_kind, .subject = panel->field });
	if (panel->mode == MODE_STOP)
		add(panel,
		    (struct offer){ 'y', "stop", "stop the box", ACTION_STOP, .is_for_row = true });
	add(panel, (struct offer){ panel->mode == MODE_TEXT ? 'q' : KEY_ESCAPE, "back", "back",
				   ACTION_MODE, .number = MODE_LIST });
}

static int64_t arming_of(const struct panel *panel, const struct offer *offer,
			 const struct frame *last)
{
	const struct row *selected = panel->frame.selected;
	bool is_new_key = true;

	if (offer->action > ACTION_STOP)
		return 0;
	ARRAY_EACH(before, &last->offers) {
		if (before->key != offer->key)
			continue;
		if (before->action == offer->action && before->grant_kind == offer->grant_kind &&
		    before->number == offer->number && text_equal(before->subject, offer->subject))
			return before->armed_ms;
		is_new_key = false;
	}
	if (panel->has_new_key && offer->action != ACTION_STOP &&
	    (offer->is_for_row ||
	     (offer->key == 'p' && selected && selected->section == SECTION_PORTS)))
		return 0;
	return clock_steady_ms() + (is_new_key ? PANEL_OPENING_MS : CHANGE_MS);
}

void offers_make(struct panel *panel, const struct frame *last)
{
	add_offers(panel);
	ARRAY_EACH(offer, &panel->frame.offers)
		offer->armed_ms = arming_of(panel, offer, last);
}

int64_t offer_counts_from(const struct panel *panel, const struct offer *offer)
{
	if (offer->action <= ACTION_DIFF && panel->job.output_fd >= 0)
		return INT64_MAX;
	if (offer->action == ACTION_CLOSE ||
	    (offer->action > ACTION_STOP && panel->mode != MODE_LIST))
		return 0;
	return MAX(offer->armed_ms, panel->deaf_until_ms);
}
