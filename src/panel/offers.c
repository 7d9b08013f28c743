/*
 * Says what each key does on this screen. A box can change that at a moment of its choice, as by
 * opening a port, while a finger is on its way. So a key that has just had another meaning is not
 * shown, and does nothing, until the user has had time to see the change. Any other counts at once.
 */
#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "panel/screen.h"

/* Longer than a held key's delay before it repeats. */
enum { CHANGE_MS = 700 };

/* Without a `label`, the word serves. */
static struct offer *add(struct panel *panel, int key, enum action action, const char *word,
			 const char *label)
{
	struct offer *offer = ARRAY_ADD(&panel->frame.arena, &panel->frame.offers);

	offer->key = key;
	offer->action = action;
	offer->word = word;
	offer->label = label ? label : word;
	offer->subject = "";
	offer->meaning = &panel->meanings[key];
	return offer;
}

static void add_for_row(struct panel *panel, int key, enum action action, const char *word,
			const char *label, const struct row *row)
{
	struct offer *offer = add(panel, key, action, word, label);

	offer->grant_kind = row->grant_kind;
	offer->subject = row->subject;
	offer->is_for_row = key != 'p';
	if (action > ACTION_SAVE || row->section == SECTION_PORTS)
		offer->number = row->number;
}

static void add_yes(struct panel *panel, const struct row *row)
{
	const char *verb = row->section == SECTION_PORTS  ? "publish" :
			   row->section == SECTION_HELD	  ? "unprotect" :
			   row->section == SECTION_HIDDEN ? "show" :
							    "allow";
	struct arena *arena = &panel->frame.arena;

	add_for_row(panel, 'y', ACTION_GRANT, verb, arena_printf(arena, "%s for this run", verb),
		    row);
	add_for_row(panel, 'a', ACTION_SAVE, "always", arena_printf(arena, "always %s here", verb),
		    row);
}

/* The checkpoint after the latest turn whose changes are still there; or 0. */
static uint64_t latest_turn(const struct change_list *list)
{
	for (const struct turn *turn = list->turns; turn < list->turns + list->turn_count; turn++)
		if (turn->changed && !turn->is_undone)
			return turn->checkpoint;
	return 0;
}

static void add_row_offers(struct panel *panel, const struct row *row, uint64_t latest)
{
	bool is_checkpoint = row->section == SECTION_CHECKPOINTS;

	if (row->can_grant)
		add_yes(panel, row);
	if (row->section == SECTION_WAITING && !row->gone_ms)
		add_for_row(panel, 'n', ACTION_REFUSE, "no", "refuse", row);
	if (row->can_revoke)
		add_for_row(panel, 'x', ACTION_REVOKE, "revoke", "take it back", row);
	if (is_checkpoint && row->number < latest)
		add_for_row(panel, 'b', ACTION_GO_BACK, "back", "go back to here", row);
	if (row->section == SECTION_HELD || (is_checkpoint && row->number))
		add_for_row(panel, KEY_ENTER, ACTION_DIFF, "diff", "see the diff", row);
	else
		add_for_row(panel, KEY_ENTER, ACTION_DETAILS, "details", NULL, row);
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
	const struct change_list *list = &panel->lister.list;
	const struct row *port = port_to_publish(frame);
	const uint64_t latest = latest_turn(list);

	if (frame->selected)
		add_row_offers(panel, frame->selected, latest);
	if (rows_question(frame, frame->selected))
		add(panel, '\t', ACTION_NEXT_QUESTION, "question", "go to the next question");
	if (port)
		add_for_row(panel, 'p', ACTION_GRANT,
			    arena_printf(&frame->arena, "publish %s", port->name),
			    "publish that port for this run", port);
	if (latest) {
		const char *word = arena_printf(&frame->arena, "undo to %" PRIu64, latest - 1);

		add(panel, 'u', ACTION_GO_BACK, word, "go back one checkpoint")->number = latest -
											  1;
	}
	if (*list->undo_id)
		add(panel, 'r', ACTION_REDO, "redo", "take the latest undo back")->subject =
			arena_text(&frame->arena, list->undo_id);
	add(panel, 'd', ACTION_DIFF, "diff", "see all that the run has changed");
	add(panel, 'g', ACTION_MODE, "grant", "grant a path, a host or a port")->number = MODE_KIND;
	add(panel, 's', ACTION_MODE, "stop", "stop the box")->number = MODE_STOP;
	add(panel, '?', ACTION_HELP, "keys", "list the keys");
	add(panel, 'q', ACTION_CLOSE, "close", "close the panel");
}

/* The ports go on the second line. */
static void add_kind(struct panel *panel, enum grant_kind kind, const char *word, const char *label)
{
	struct offer *offer = add(panel, *word, ACTION_FIELD, word, label);

	offer->grant_kind = kind;
	offer->is_for_row = kind != GRANT_LOCALHOST && kind != GRANT_PUBLISH;
}

static void add_menu_offers(struct panel *panel)
{
	if (panel->mode == MODE_KIND) {
		add_kind(panel, GRANT_READ, "read", "read a path");
		add_kind(panel, GRANT_WRITE, "write", "write a path");
		add_kind(panel, GRANT_HOST, "host", "reach a host");
		add_kind(panel, GRANT_LOCALHOST, "localhost", "reach a port of this machine");
		add_kind(panel, GRANT_PUBLISH, "publish", "publish a port");
	}
	if (panel->mode == MODE_FIELD)
		add(panel, KEY_ENTER, ACTION_MODE, "go on", NULL)->number = MODE_SPAN;
	if (panel->mode == MODE_SPAN)
		add_yes(panel,
			&(struct row){ .grant_kind = panel->field_kind, .subject = panel->field });
	if (panel->mode == MODE_STOP)
		add(panel, 'y', ACTION_STOP, "stop", "stop the box")->is_for_row = true;
	add(panel, panel->mode == MODE_TEXT ? 'q' : KEY_ESCAPE, ACTION_MODE, "back", NULL)->number =
		MODE_LIST;
}

/* Did the user's own key bring this offer about? `p` follows the selection among the ports. */
static bool is_asked_for(const struct panel *panel, const struct offer *offer)
{
	const struct row *selected = panel->frame.selected;

	return panel->mode != MODE_LIST ||
	       (panel->has_moved && selected && offer->subject == selected->subject);
}

/* Time in a diff or a menu does not count, since the user expects the list as it was left. */
static void note_meaning(struct panel *panel, const struct offer *offer)
{
	struct meaning *meaning = offer->meaning;
	const char *text = arena_printf(&panel->frame.arena, "%u %u %" PRIu64 " %s", offer->action,
					offer->grant_kind, offer->number, offer->subject);

	if (!text_equal(text, meaning->text)) {
		bool is_sudden = *meaning->text &&
				 meaning->seen_ms + CHANGE_MS > panel->listed_ms &&
				 !is_asked_for(panel, offer);

		text_copy(meaning->text, sizeof(meaning->text), text);
		meaning->armed_ms = is_sudden ? INT64_MAX : 0;
		meaning->is_unseen = true;
	}
	meaning->seen_ms = panel->now_ms;
}

void offers_make(struct panel *panel)
{
	(panel->mode == MODE_LIST ? add_list_offers : add_menu_offers)(panel);
	ARRAY_EACH(offer, &panel->frame.offers)
		if (offer->action <= ACTION_STOP)
			note_meaning(panel, offer);
	if (panel->mode == MODE_LIST)
		panel->listed_ms = panel->now_ms;
}

void offers_mark_seen(struct panel *panel)
{
	ARRAY_EACH(offer, &panel->frame.offers) {
		offer->meaning->is_unseen = false;
		if (offer->meaning->armed_ms == INT64_MAX)
			offer->meaning->armed_ms = clock_steady_ms() + CHANGE_MS;
	}
}

int64_t offer_counts_from(const struct panel *panel, const struct offer *offer)
{
	if (offer->action <= ACTION_DIFF && panel->job.output_fd >= 0)
		return INT64_MAX;
	if (offer->action > ACTION_STOP)
		return offer->action == ACTION_CLOSE || panel->mode != MODE_LIST ?
			       0 :
			       panel->deaf_until_ms;
	if (panel->is_plain && offer->meaning->is_unseen)
		return INT64_MAX;
	return MAX(offer->meaning->armed_ms, panel->deaf_until_ms);
}
