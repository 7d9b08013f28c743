/* Writes report.md. Text from a box or a request is indented, so Markdown shows it literally. */
#include "queue/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "base/table.h"
#include "base/text.h"
#include "store/describe.h"

enum { MAX_REFUSALS = 30 };

static const char *limit_words(struct arena *arena, const char *what, const struct setting *limit)
{
	return arena_printf(arena, "it was stopped at its %s limit of %s", what,
			    limit->text ? limit->text : "the machine");
}

const char *report_ending(struct arena *arena, const struct report *report)
{
	const struct outcome *outcome = report->outcome;
	const struct policy *policy = report->policy;

	switch (outcome->reason) {
	case END_SETUP:
		return "it was not started";
	case END_EXIT:
		return outcome->exit_code ? arena_printf(arena, "it failed, with exit status %d",
							 outcome->exit_code) :
					    "it finished";
	case END_SIGNAL:
		return arena_printf(arena, "it was ended by signal %d", outcome->signal);
	case END_TIMEOUT:
		return limit_words(arena, "time", &policy->timeout);
	case END_MEMORY:
		return limit_words(arena, "memory", &policy->memory);
	case END_CPU_TIME:
		return limit_words(arena, "processor time", &policy->cpu_time);
	case END_PROCESSES:
		return limit_words(arena, "process", &policy->processes);
	case END_TOKENS:
		return limit_words(arena, "token", &policy->tokens);
	case END_REQUESTS:
		return "it was stopped when it had used up its max_requests";
	default:
		return "it was ended with `agentbox stop`";
	}
}

struct digest {
	struct strings refusals; /* each once */
	uint64_t requests;
};

static struct digest read_log(struct arena *arena, int log_fd)
{
	FILE *log = log_fd < 0 ? NULL : fdopen(log_fd, "r");
	AUTO_FREE char *text = NULL;
	struct digest digest = { 0 };
	struct table seen = { 0 };

	for (size_t capacity = 0; log && getline(&text, &capacity, log) > 0;) {
		AUTO_JSON struct json_object *line = json_tokener_parse(text);
		const char *verdict = json_get_text(line, "verdict");
		const char *event = json_get_text(line, "event");

		if (!verdict || !event)
			continue;
		digest.requests += text_equal(event, "request") && text_equal(verdict, "allow");
		if (!text_equal(verdict, "deny") || seen.count == MAX_REFUSALS)
			continue;

		const char *said = arena_printf(arena, "%s: %s", event,
						describe_event(arena, line, event));

		if (!table_get(&seen, said))
			strings_add(arena, &digest.refusals, said);
		table_put(arena, &seen, said, arena);
	}
	if (log)
		(void)fclose(log);
	return digest;
}

static void add_block(struct arena *arena, struct strings *parts, const char *title,
		      const struct strings *lines)
{
	struct strings shown = { 0 };

	if (lines->count == 0)
		return;
	ARRAY_EACH(line, lines)
		strings_printf(arena, &shown, "    %s", text_shown(arena, *line));
	strings_add(arena, parts, title);
	strings_add(arena, parts, strings_join(arena, &shown, "\n"));
}

static void add_use(struct arena *arena, struct strings *parts, const struct outcome *outcome,
		    const struct digest *digest)
{
	strings_printf(arena, parts,
		       "It ran for %.1f seconds, and used %.1f seconds of processor "
		       "time, %s of memory and %" PRIu64 " requests to inspected hosts.",
		       (double)outcome->wall_ms / 1000, (double)outcome->cpu_ms / 1000,
		       text_size(arena, (uint64_t)outcome->peak_memory_bytes), digest->requests);
	if (outcome->tokens)
		strings_printf(arena, parts, "Models used %" PRId64 " tokens for it%s.",
			       outcome->tokens,
			       outcome->estimated_tokens ?
				       arena_printf(arena, ", of which %" PRId64 " are an estimate",
						    outcome->estimated_tokens) :
				       "");
	strings_add(
		arena, parts,
		outcome->held ?
			arena_printf(arena,
				     "It changed %" PRIu64
				     " path%s, but nothing for real. `changes.patch` shows "
				     "the changes. In the project, `agentbox apply %s` takes them, "
				     "with any commits, and `agentbox discard %s` drops them.",
				     outcome->held, outcome->held == 1 ? "" : "s", outcome->run_id,
				     outcome->run_id) :
			"It changed nothing in the project.");
	if (digest->refusals.count == 0)
		strings_add(arena, parts, "Nothing was refused.");
	add_block(arena, parts,
		  "It was refused these; `audit.jsonl` has them all:", &digest->refusals);
}

const char *report_markdown(struct arena *arena, const struct report *report)
{
	const struct strings request = { (const char *[]){ report->request }, 1, 1 };
	const struct strings trouble = text_split(arena, report->trouble, "\n");
	const struct digest digest = read_log(arena, report->log_fd);
	struct strings parts = { 0 };

	strings_printf(arena, &parts, "# I%s", report_ending(arena, report) + 1);
	add_block(arena, &parts, "The request:", &request);
	if (report->outcome->reason != END_SETUP)
		add_use(arena, &parts, report->outcome, &digest);
	add_block(arena, &parts, "Why:", &trouble);
	add_block(arena, &parts, "Not everything is delivered as it was left:", &report->remarks);
	strings_add(arena, &parts, "To run it again, delete `status.json`.\n");
	return strings_join(arena, &parts, "\n\n");
}
