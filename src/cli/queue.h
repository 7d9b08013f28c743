/* What the files of `agentbox queue` share. */
#pragma once

#include "cli/commands.h"
#include "queue/deliverable.h"

struct queue {
	struct invocation *call; /* its operands are the command alone */
	const char *requests;	 /* absolute, and free of links */
	const char *request;	 /* the name of the one that was claimed last */
	struct inbox inbox;
};

/* Adds a rule of the queue's own to one of the policy's lists. */
struct rule *queue_add_rule(const struct queue *queue, struct policy *policy, struct rules *rules,
			    const char *text, bool is_path);

/* Keeps a box out of the queue's two folders, and all else that it writes for review. */
void queue_confine(struct queue *queue, struct policy *policy);

/* The job of a ROLE_MONITOR: runs `queue->request`, and delivers the result. */
int queue_work(int channel_fd, void *context, struct error *err);
