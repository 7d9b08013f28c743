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
