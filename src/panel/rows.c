/* Makes the panel's rows, and keeps the selection on the same thing whatever the box does. */
#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

#include "base/path.h"
#include "base/text.h"
#include "net/decision.h"
#include "panel/cells.h"
#include "panel/screen.h"

enum { GONE_KEPT_MS = 10000, FIRST_EPHEMERAL_PORT = 32768 };

const char *rows_path(struct panel *panel, const char *path)
{
	struct arena *arena = &panel->frame.arena;
	const char *in_project = path_below(path, panel->state.project);
	const char *in_home = path_below(path, panel->request->caller->home);

	if (in_project && *in_project)
		path = *in_project == '~' ? arena_printf(arena, "./%s", in_project) : in_project;
	else if (in_home && *in_home)
		path = arena_printf(arena, "~/%s", in_home);
	return cells_shown(arena, path);
}

/* `kind` is GRANT_KINDS for what cannot be granted. */
static struct row *add(struct panel *panel, enum section section, enum grant_kind kind,
		       const char *subject, const char *note, const char *about)
{
	struct arena *arena = &panel->frame.arena;
	struct row *row = ARRAY_ADD(arena, &panel->frame.rows);

	row->section = section;
	row->grant_kind = kind;
	row->id = row->subject = arena_text(arena, subject);
	row->name = kind == GRANT_READ || kind == GRANT_WRITE ?
			    rows_path(panel, subject) :
			    cells_shown_in_ascii(arena, subject);
	row->lead = "";
	row->note = note;
	row->about = about;
	row->tone = TONE_DIM;
	row->can_revoke = section == SECTION_GRANTED;
	row->can_grant = !row->can_revoke && kind < GRANT_KINDS;
	return row;
}

static const char *punycode_warning(const char *host)
{
	return text_after(host, "xn--") || strstr(host, ".xn--") ?
		       "Take care: xn-- marks foreign letters, which may imitate another name. " :
		       "";
}

static void word_question(struct panel *panel, const struct box_fact *fact, struct row *row)
{
	struct arena *arena = &panel->frame.arena;
	int64_t left_ms = fact->until_ms - panel->now_ms;

	row->note = arena_printf(arena, "%d s left", (int)(MAX(left_ms + 999, 0) / 1000));
	row->tone = TONE_URGENT;
	row->about = arena_printf(arena,
				  "%sThe box wants to connect to port %u of this host. Nothing has "
				  "been sent there yet.",
				  punycode_warning(fact->name), fact->port);
}

static void word_refusal(struct arena *arena, const struct box_fact *fact, struct row *row)
{
	row->note = row->can_grant		  ? "not allowed" :
		    fact->cause == CAUSE_DENIED	  ? "denied by a rule" :
		    fact->cause == CAUSE_UNLISTED ? "not a valid name" :
						    "refused";
	if (fact->number > 1)
		row->note = arena_printf(arena, "%s, %" PRIu64 " times", row->note, fact->number);
	row->about = arena_printf(arena, "%sRefused %s.", punycode_warning(fact->name),
				  cells_shown_in_ascii(arena, fact->detail));
}

static void word_hidden(const struct box_fact *fact, struct row *row)
{
	row->note = fact->number ? "the box tried to read it" : "";
	row->about = "This may hold a secret, so the box cannot read it. What the box has once "
		     "read, it can send to any host that it reaches.";
}

static void word_grant(struct row *row)
{
	row->note = row->grant_kind == GRANT_READ  ? "can be read" :
		    row->grant_kind == GRANT_WRITE ? "can be changed" :
		    row->grant_kind == GRANT_HOST  ? "can be reached" :
						     "port of this machine";
	row->tone = TONE_GOOD;
	row->about = "The box has been given this.";
}

static void add_fact(struct panel *panel, enum section section, const struct box_fact *fact)
{
	struct arena *arena = &panel->frame.arena;
	struct row *row = add(panel, section, fact->grant_kind, fact->name, NULL, NULL);

	row->id = arena_printf(arena, "%u %u %s", fact->cause, fact->grant_kind, fact->name);
	row->number = fact->number;
	row->tone = TONE_BAD;
	if (section == SECTION_WAITING)
		word_question(panel, fact, row);
	else if (section == SECTION_REFUSED)
		word_refusal(arena, fact, row);
	else if (section == SECTION_HIDDEN)
		word_hidden(fact, row);
	else
		word_grant(row);
}

static void add_facts(struct panel *panel, enum fact_kind kind, enum section section)
{
	const struct box_state *state = &panel->state;

	panel->frame.unlisted[section] += state->unlisted[kind];
	for (const struct box_fact *fact = state->facts; fact < state->facts + state->count; fact++)
		if (fact->kind == kind)
			add_fact(panel, section, fact);
}

static const struct box_fact *fact_of_port(const struct box_state *state, uint16_t port)
{
	for (const struct box_fact *fact = state->facts; fact < state->facts + state->count; fact++)
		if (fact->port == port &&
		    (fact->kind == FACT_PUBLISHED || fact->kind == FACT_LOCALHOST))
			return fact;
	return NULL;
}

static void add_port(struct panel *panel, uint16_t port, const struct box_fact *published)
{
	struct arena *arena = &panel->frame.arena;
	struct row *row = add(panel, SECTION_PORTS, GRANT_PUBLISH, arena_printf(arena, "%u", port),
			      "not published",
			      "The box listens on this port. Once it is published, your browser "
			      "can reach it; other machines cannot.");

	row->number = port;
	if (!published)
		return;
	row->subject = arena_text(arena, published->name);
	row->note = arena_printf(arena, "http://localhost:%" PRIu64, published->number);
	row->about = "Programs on this machine can reach this port of the box.";
	row->tone = TONE_GOOD;
	row->can_grant = false;
	row->can_revoke = true;
}

static void add_ports(struct panel *panel)
{
	size_t listed = 0;

	for (uint16_t port = 1; port; port++) {
		if (!panel->is_listening[port])
			continue;

		const struct box_fact *fact = fact_of_port(&panel->state, port);

		if (fact && fact->kind == FACT_LOCALHOST)
			continue;
		if (fact || listed++ < FACTS_OF_A_KIND)
			add_port(panel, port, fact);
		else
			panel->frame.unlisted[SECTION_PORTS]++;
	}
}

static void add_held(struct panel *panel, const struct change_list *list)
{
	panel->frame.unlisted[SECTION_HELD] = list->unlisted_held;
	for (size_t i = 0; i < list->held_count; i++)
		add(panel, SECTION_HELD, GRANT_WRITE, list->held[i], "only the box has this",
		    "This file is protected, so yours is as it was, and the box has a version of "
		    "its own. `agentbox apply --protected` takes that.");
}

static void add_turn(struct panel *panel, const struct turn *turn)
{
	struct arena *arena = &panel->frame.arena;
	const time_t seconds = (time_t)(turn->time_ns / 1000000000);
	struct row *row = add(panel, SECTION_CHECKPOINTS, GRANT_KINDS,
			      arena_printf(arena, "%" PRIu64, turn->checkpoint),
			      arena_printf(arena, "%" PRIu64 " changed%s", turn->changed,
					   turn->is_undone ? ", undone" : ""),
			      "Going back undoes what the box has changed since, and nothing of "
			      "yours. The agent's conversation stays as it is.");
	const struct tm *local = turn->time_ns ? localtime(&seconds) : NULL;

	row->lead = local ? arena_printf(arena, "%-3s %02d:%02d:%02d  ", row->subject,
					 local->tm_hour, local->tm_min, local->tm_sec) :
			    "    just now  ";
	row->name = *turn->path == '/' ? rows_path(panel, turn->path) :
					 cells_shown(arena, turn->path);
	row->tone = turn->is_undone ? TONE_BAD : TONE_DIM;
	row->number = turn->checkpoint;
}

static void add_turns(struct panel *panel, const struct change_list *list)
{
	if (!list->turn_count)
		return;
	for (const struct turn *turn = list->turns; turn < list->turns + list->turn_count; turn++) {
		add_turn(panel, turn);
		panel->frame.unlisted[SECTION_CHECKPOINTS] = turn->checkpoint - 1;
	}

	struct row *start = add(panel, SECTION_CHECKPOINTS, GRANT_KINDS, "0", "",
				"Going back here undoes all that the box has changed.");

	start->lead = "0   ";
	start->name = "the start of the run";
}

void rows_make(struct panel *panel)
{
	add_facts(panel, FACT_QUESTION, SECTION_WAITING);
	add_ports(panel);
	add_facts(panel, FACT_REFUSAL, SECTION_REFUSED);
	add_held(panel, &panel->lister.list);
	add_facts(panel, FACT_HIDDEN, SECTION_HIDDEN);
	add_turns(panel, &panel->lister.list);
	add_facts(panel, FACT_GRANT, SECTION_GRANTED);
	add_facts(panel, FACT_LOCALHOST, SECTION_GRANTED);
}

static const struct row *find_same(const struct frame *frame, const struct row *wanted)
{
	ARRAY_EACH(row, &frame->rows)
		if (row->section == wanted->section && text_equal(row->id, wanted->id))
			return row;
	return NULL;
}

static bool lists(const struct frame *frame, enum section section, const char *subject)
{
	ARRAY_EACH(row, &frame->rows)
		if (row->section == section && text_equal(row->subject, subject))
			return true;
	return false;
}

/* Puts the selected row back where it was, and says what has become of it. */
static const struct row *keep_gone(struct panel *panel, const struct frame *last)
{
	struct frame *frame = &panel->frame;
	struct arena *arena = &frame->arena;
	struct rows *rows = &frame->rows;
	const struct row *gone = last->selected;
	bool is_granted = gone->section != SECTION_GRANTED &&
			  lists(frame, SECTION_GRANTED, gone->subject);
	bool is_refused = !is_granted && gone->section == SECTION_WAITING &&
			  lists(frame, SECTION_REFUSED, gone->subject);
	const struct row *end = ARRAY_ADD(arena, rows);
	struct row *row = rows->items;

	while (row < end && row->section < gone->section)
		row++;
	for (const struct row *above = last->rows.items; above < gone; above++)
		row += above->section == gone->section && row < end &&
		       row->section == gone->section;
	memmove(row + 1, row, (size_t)(end - row) * sizeof(*row));
	*row = *gone;
	row->id = arena_text(arena, row->id);
	row->lead = arena_text(arena, row->lead);
	row->name = arena_text(arena, row->name);
	row->subject = arena_text(arena, row->subject);
	row->note = is_granted ? "allowed" : is_refused ? "refused" : "no longer";
	row->about = is_refused ? "This waits no more, but you can still allow it." : "";
	row->tone = is_granted ? TONE_GOOD : TONE_BAD;
	row->can_grant &= !is_granted;
	row->can_revoke = false;
	row->gone_ms = row->gone_ms ? row->gone_ms : panel->now_ms;
	return row;
}

const struct row *rows_question(const struct frame *frame, const struct row *except)
{
	ARRAY_EACH(row, &frame->rows)
		if (row->section == SECTION_WAITING && !row->gone_ms && row != except)
			return row;
	return NULL;
}

/*
 * A selection moves by itself only to a question, and only from a row that has been dealt with or
 * a question long gone. Whoever presses the panel's key wants something now, and so starts on a
 * port or a refusal if nothing waits; but never on a hidden or a protected file, nor on a port that
 * the kernel chose, as it does for an agent's own use.
 */
const struct row *rows_choose(struct panel *panel, const struct frame *last)
{
	struct frame *frame = &panel->frame;
	const struct row *before = last->selected;
	const struct row *same = before ? find_same(frame, before) : NULL;
	const struct row *question = rows_question(frame, same);

	if (question && (!before || panel->is_dealt_with)) {
		panel->is_dealt_with = panel->has_moved = false;
		*panel->message.text = '\0';
		return question;
	}
	if (same)
		return same;
	if (before && (!before->gone_ms || panel->now_ms < before->gone_ms + GONE_KEPT_MS ||
		       (before->section != SECTION_WAITING && !panel->is_dealt_with)))
		return keep_gone(panel, last);
	ARRAY_EACH(row, &frame->rows)
		if (!last->height && panel->request->covers_program && row->can_grant &&
		    row->section <= SECTION_REFUSED &&
		    (row->section != SECTION_PORTS || row->number < FIRST_EPHEMERAL_PORT))
			return row;
	return NULL;
}
