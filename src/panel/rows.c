/* Makes the panel's rows, and keeps the selection on the same thing whatever the box does. */
#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/text.h"
#include "net/decision.h"
#include "panel/cells.h"
#include "panel/screen.h"

enum { GONE_KEPT_MS = 10000, FIRST_EPHEMERAL_PORT = 32768 };

static void add(struct panel *panel, struct row row)
{
	row.id = row.id ? row.id : row.subject;
	row.lead = row.lead ? row.lead : "";
	*ARRAY_ADD(&panel->frame.arena, &panel->frame.rows) = row;
}

const char *rows_path(struct arena *arena, const struct panel *panel, const char *path)
{
	const char *in_project = path_below(path, panel->state.project);
	const char *in_home = path_below(path, panel->request->caller->home);

	if (in_project && *in_project)
		return cells_shown(arena, arena_printf(arena, "%s%s",
						       *in_project == '~' ? "./" : "", in_project));
	return cells_shown(arena,
			   in_home && *in_home ? arena_printf(arena, "~/%s", in_home) : path);
}

static struct row row_of(struct panel *panel, enum section section, const struct box_fact *fact)
{
	struct arena *arena = &panel->frame.arena;
	bool is_path = fact->grant_kind == GRANT_READ || fact->grant_kind == GRANT_WRITE;

	return (struct row){ .section = section,
			     .name = is_path ? rows_path(arena, panel, fact->name) :
					       cells_shown_in_ascii(arena, fact->name),
			     .tone = TONE_DIM,
			     .grant_kind = fact->grant_kind,
			     .subject = arena_text(arena, fact->name),
			     .can_grant = section != SECTION_GRANTED &&
					  fact->grant_kind < GRANT_KINDS,
			     .can_revoke = section == SECTION_GRANTED,
			     .number = fact->number };
}

static const char *punycode_warning(const char *host)
{
	return text_after(host, "xn--") || strstr(host, ".xn--") ?
		       "Take care: xn-- marks foreign letters, which may imitate another name. " :
		       "";
}

static void add_question(struct panel *panel, const struct box_fact *fact)
{
	struct arena *arena = &panel->frame.arena;
	struct row row = row_of(panel, SECTION_WAITING, fact);
	int64_t left_ms = fact->until_ms - clock_steady_ms();

	row.note = arena_printf(arena, "%d s left", (int)(MAX(left_ms + 999, 0) / 1000));
	row.tone = TONE_URGENT;
	row.about = arena_printf(arena,
				 "%sThe box wants to connect to port %u of this host. Nothing has "
				 "been sent there yet.",
				 punycode_warning(fact->name), fact->port);
	add(panel, row);
}

static void add_refusal(struct panel *panel, const struct box_fact *fact)
{
	struct arena *arena = &panel->frame.arena;
	struct row row = row_of(panel, SECTION_REFUSED, fact);

	row.id = arena_printf(arena, "%u %s", fact->cause, fact->name);
	row.note = arena_printf(
		arena, "%s%s",
		row.can_grant		      ? "not allowed" :
		fact->cause == CAUSE_DENIED   ? "denied by a rule" :
		fact->cause == CAUSE_UNLISTED ? "not a valid name" :
						"refused",
		fact->number > 1 ? arena_printf(arena, ", %" PRIu64 " times", fact->number) : "");
	row.tone = TONE_BAD;
	row.about = arena_printf(arena, "%sRefused %s.", punycode_warning(fact->name),
				 cells_shown_in_ascii(arena, fact->detail));
	add(panel, row);
}

static void add_hidden(struct panel *panel, const struct box_fact *fact)
{
	struct row row = row_of(panel, SECTION_HIDDEN, fact);

	row.note = fact->number ? "the box tried to read it" : "";
	row.tone = TONE_BAD;
	row.about =
		"This may hold a secret, so the box cannot read it. What the box has once read, "
		"it can send to any host that it reaches.";
	add(panel, row);
}

static void add_grant(struct panel *panel, const struct box_fact *fact)
{
	static const char *const notes[GRANT_KINDS + 1] = { [GRANT_READ] = "can be read",
							    [GRANT_WRITE] = "can be changed",
							    [GRANT_HOST] = "can be reached",
							    [GRANT_PUBLISH] = "",
							    [GRANT_LOCALHOST] =
								    "port of this machine",
							    [GRANT_KINDS] = "" };
	struct row row = row_of(panel, SECTION_GRANTED, fact);

	row.id = arena_printf(&panel->frame.arena, "%u %s", fact->grant_kind, fact->name);
	row.note = notes[fact->grant_kind];
	row.tone = TONE_GOOD;
	row.about = "The box has been given this.";
	add(panel, row);
}

static void add_facts(struct panel *panel, enum fact_kind kind, enum section section,
		      void (*add_one)(struct panel *panel, const struct box_fact *fact))
{
	panel->frame.rows.unlisted[section] += panel->state.unlisted[kind];
	for (const struct box_fact *fact = panel->state.facts;
	     fact < panel->state.facts + panel->state.count; fact++)
		if (fact->kind == kind)
			add_one(panel, fact);
}

static const struct box_fact *fact_of_port(const struct panel *panel, uint16_t port)
{
	for (const struct box_fact *fact = panel->state.facts;
	     fact < panel->state.facts + panel->state.count; fact++)
		if (fact->port == port &&
		    (fact->kind == FACT_PUBLISHED || fact->kind == FACT_LOCALHOST))
			return fact;
	return NULL;
}

static void add_port(struct panel *panel, uint16_t port, const struct box_fact *published)
{
	struct arena *arena = &panel->frame.arena;
	const char *name = arena_printf(arena, "%u", port);
	struct row row = {
		.section = SECTION_PORTS,
		.id = name,
		.name = name,
		.note = "not published",
		.about = "The box listens on this port. Once it is published, your browser "
			 "can reach it; other machines cannot.",
		.tone = TONE_DIM,
		.grant_kind = GRANT_PUBLISH,
		.subject = published ? arena_text(arena, published->name) : name,
		.can_grant = !published,
		.can_revoke = published,
		.number = port
	};

	if (published) {
		row.note = arena_printf(arena, "http://localhost:%" PRIu64, published->number);
		row.about = "Programs on this machine can reach this port of the box.";
		row.tone = TONE_GOOD;
	}
	add(panel, row);
}

static void add_ports(struct panel *panel)
{
	size_t listed = 0;

	ARRAY_EACH(port, &panel->ports) {
		const struct box_fact *fact = fact_of_port(panel, *port);

		if (fact && fact->kind == FACT_LOCALHOST)
			continue;
		if (fact || listed++ < FACTS_OF_A_KIND)
			add_port(panel, *port, fact);
		else
			panel->frame.rows.unlisted[SECTION_PORTS]++;
	}
}

static void add_held(struct panel *panel)
{
	const struct change_list *list = &panel->lister.list;
	struct arena *arena = &panel->frame.arena;

	panel->frame.rows.unlisted[SECTION_HELD] = list->unlisted_held;
	for (size_t i = 0; i < list->held_count; i++)
		add(panel,
		    (struct row){
			    .section = SECTION_HELD,
			    .name = rows_path(arena, panel, list->held[i]),
			    .note = "only the box has this",
			    .about = "This file is protected, so yours is as it was, and the box "
				     "has a "
				     "version of its own. `agentbox apply --protected` takes that.",
			    .tone = TONE_DIM,
			    .grant_kind = GRANT_WRITE,
			    .subject = arena_text(arena, list->held[i]),
			    .can_grant = true });
}

static void add_turn(struct panel *panel, const struct turn *turn)
{
	struct arena *arena = &panel->frame.arena;
	const time_t seconds = (time_t)(turn->time_ns / 1000000000);
	const char *number = arena_printf(arena, "%" PRIu64, turn->checkpoint);
	char time[16] = "";
	struct tm local;

	if (localtime_r(&seconds, &local))
		(void)strftime(time, sizeof(time), "%H:%M:%S", &local);
	add(panel,
	    (struct row){
		    .section = SECTION_CHECKPOINTS,
		    .lead = arena_printf(arena, "%-3s %-9s ", turn->time_ns ? number : "",
					 turn->time_ns ? time : "just now"),
		    .name = *turn->path == '/' ? rows_path(arena, panel, turn->path) :
						 cells_shown(arena, turn->path),
		    .note = arena_printf(arena, "%" PRIu64 " changed%s", turn->changed,
					 turn->is_undone ? ", undone" : ""),
		    .about = "Going back undoes what the box has changed since, and nothing of "
			     "yours. The agent's conversation stays as it is.",
		    .tone = turn->is_undone ? TONE_BAD : TONE_DIM,
		    .subject = number,
		    .number = turn->checkpoint });
}

static void add_turns(struct panel *panel)
{
	const struct change_list *list = &panel->lister.list;

	for (size_t i = 0; i < list->turn_count; i++)
		add_turn(panel, &list->turns[i]);
	if (!list->turn_count)
		return;
	panel->frame.rows.unlisted[SECTION_CHECKPOINTS] =
		list->turns[list->turn_count - 1].checkpoint - 1;
	add(panel, (struct row){ .section = SECTION_CHECKPOINTS,
				 .lead = "0   ",
				 .name = "the start of the run",
				 .note = "",
				 .about = "Going back here undoes all that the box has changed.",
				 .subject = "0" });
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
static const struct row *keep_gone(struct frame *frame, const struct frame *last)
{
	struct arena *arena = &frame->arena;
	struct rows *rows = &frame->rows;
	struct row row = *last->selected;
	bool is_granted = row.section != SECTION_GRANTED &&
			  lists(frame, SECTION_GRANTED, row.subject);
	bool is_refused = row.section == SECTION_WAITING &&
			  lists(frame, SECTION_REFUSED, row.subject);
	const char **texts[] = { &row.id, &row.lead, &row.name, &row.subject };
	size_t place = 0;

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		*texts[i] = arena_text(arena, *texts[i]);
	row.note = is_granted ? "allowed" : is_refused ? "refused" : "no longer";
	row.about = is_refused && !is_granted ? "This waits no more, but you can still allow it." :
						"";
	row.tone = is_granted ? TONE_GOOD : TONE_BAD;
	row.can_grant &= !is_granted;
	row.can_revoke = false;
	row.gone_ms = row.gone_ms ? row.gone_ms : clock_steady_ms();
	while (place < rows->count && rows->items[place].section < row.section)
		place++;
	for (const struct row *above = last->rows.items; above < last->selected; above++)
		place += above->section == row.section && place < rows->count &&
			 rows->items[place].section == row.section;
	(void)ARRAY_ADD(arena, rows);
	memmove(&rows->items[place + 1], &rows->items[place],
		(rows->count - 1 - place) * sizeof(row));
	rows->items[place] = row;
	return &rows->items[place];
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
static const struct row *choose_row(struct panel *panel, const struct frame *last)
{
	struct frame *frame = &panel->frame;
	const struct row *before = last->selected;
	const struct row *same = before ? find_same(frame, before) : NULL;
	const struct row *question = rows_question(frame, same);

	if (question && (!before || panel->is_dealt_with)) {
		panel->is_dealt_with = panel->has_new_key = false;
		*panel->message.text = '\0';
		return question;
	}
	if (same)
		return same;
	if (before && (!before->gone_ms || clock_steady_ms() < before->gone_ms + GONE_KEPT_MS ||
		       (before->section != SECTION_WAITING && !panel->is_dealt_with)))
		return keep_gone(frame, last);
	ARRAY_EACH(row, &frame->rows)
		if (!panel->frame_count && panel->request->covers_program && row->can_grant &&
		    row->section <= SECTION_REFUSED &&
		    (row->section != SECTION_PORTS || row->number < FIRST_EPHEMERAL_PORT))
			return row;
	return NULL;
}

void rows_make(struct panel *panel, const struct frame *last)
{
	add_facts(panel, FACT_QUESTION, SECTION_WAITING, add_question);
	add_ports(panel);
	add_facts(panel, FACT_REFUSAL, SECTION_REFUSED, add_refusal);
	add_held(panel);
	add_facts(panel, FACT_HIDDEN, SECTION_HIDDEN, add_hidden);
	add_turns(panel);
	add_facts(panel, FACT_GRANT, SECTION_GRANTED, add_grant);
	add_facts(panel, FACT_LOCALHOST, SECTION_GRANTED, add_grant);
	panel->frame.selected = choose_row(panel, last);
}
