/* What the files of `agentbox queue` share. */
#pragma once

#include "cli/commands.h"
#include "queue/deliverable.h"

struct queue {
	struct invocation *call; /* its operands are the command alone */
	struct inbox inbox;
	const char *requests; /* absolute, and free of links */
};

/* Keeps a box out of the queue's two folders, and all else that it writes for review. */
void queue_confine(struct queue *queue, struct policy *policy);

/* The whole life of a worker, which has claimed the request. It exits 0 once that is delivered. */
__attribute__((noreturn)) void queue_work(struct queue *queue, const char *request);

struct report {
	const char *request;
	const struct outcome *outcome;
	const struct policy *policy;
	const char *trouble; /* why the command did not start */
	int log_fd;	     /* at its start; or -1 */
	struct strings remarks;
};

/* How it ended, in a few words. */
const char *report_ending(struct arena *arena, const struct report *report);

const char *report_markdown(struct arena *arena, const struct report *report);
