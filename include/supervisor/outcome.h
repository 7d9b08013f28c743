/* How a run ended, as the status file and the log's last line tell it. */
#pragma once

#include "base/json.h"
#include "store/runs.h"

#define EXIT_DENIED 123
#define EXIT_TIMEOUT 124

enum end_reason { END_SETUP, END_EXIT, END_SIGNAL, END_TIMEOUT };

struct outcome {
	char run_id[RUN_ID_SIZE]; /* "" if the run has no record */
	int exit_code;		  /* agentbox's own */
	int signal;		  /* that ended the command, or 0 */
	enum end_reason reason;
	int64_t wall_ms, cpu_ms;
	int64_t peak_memory_bytes;
	uint64_t denied, changed, held;
	/* If Ctrl-C ended the command: who else has had that signal. */
	enum { INTERRUPT_NONE, INTERRUPT_BOX_ALONE, INTERRUPT_WHOLE_JOB } interrupt;
};

#define OUTCOME_NOT_STARTED ((struct outcome){ .exit_code = EXIT_AGENTBOX, .reason = END_SETUP })

void outcome_to_json(const struct outcome *outcome, struct json_object *object);

struct status_file {
	int fd; /* its folder; or the file itself, if `name` is NULL */
	const char *name;
	const char *path;
};

/* Before the run, so that the box cannot redirect it. Removes an earlier run's file. */
int status_file_open(struct arena *arena, const char *project, const char *path,
		     struct status_file *out, struct error *err);
int status_file_write(struct arena *arena, struct status_file *file, const struct outcome *outcome,
		      struct error *err);
