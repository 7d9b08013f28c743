/* How a run ended, as the status file and the log's last line tell it. */
#pragma once

#include <sys/resource.h>

#include "base/json.h"
#include "policy/policy.h"
#include "store/runs.h"

#define EXIT_DENIED 123
#define EXIT_TIMEOUT 124

enum end_reason {
	END_SETUP,
	END_EXIT,
	END_SIGNAL,
	END_TIMEOUT,
	END_REQUESTS,
	END_TOKENS,
	END_STOPPED,
	END_MEMORY,
	END_CPU_TIME,
	END_PROCESSES
};

const char *outcome_reason_name(enum end_reason reason);

struct outcome {
	char run_id[RUN_ID_SIZE]; /* "" if the run has no record */
	int exit_code;		  /* agentbox's own */
	int signal;		  /* that ended the command, or 0 */
	enum end_reason reason;
	int64_t wall_ms, cpu_ms;
	int64_t peak_memory_bytes;
	int64_t tokens, estimated_tokens;
	uint64_t denied, changed, held;
	/* If Ctrl-C ended the command: who else has had that signal. */
	enum { INTERRUPT_NONE, INTERRUPT_BOX_ALONE, INTERRUPT_WHOLE_JOB } interrupt;
};

#define OUTCOME_NOT_STARTED ((struct outcome){ .exit_code = EXIT_AGENTBOX, .reason = END_SETUP })

void outcome_note_usage(struct outcome *outcome, const struct rusage *usage);

/* Says that the "box" or the "command" has reached a limit, if that one is set. */
void outcome_explain_limit(const char *subject, enum end_reason reason,
			   const struct setting *limit);

void outcome_to_json(const struct outcome *outcome, struct json_object *object);

/* A file that an option names, which is written when the run has ended. */
struct report_file {
	const char *option; /* "--status" */
	const char *path;
	bool clears; /* an earlier run's file is removed at the start */
	int fd;	     /* its folder; or the file itself, if `name` is NULL */
	const char *name;
};

/* Opened before the run, so that the box cannot redirect it. Fills in `fd` and `name`. */
int report_file_open(struct arena *arena, const char *project, struct report_file *file,
		     struct error *err);

/* Both close the file. */
int report_file_write(struct report_file *file, const char *text, struct error *err);
int status_file_write(struct arena *arena, struct report_file *file, const struct outcome *outcome,
		      struct error *err);
