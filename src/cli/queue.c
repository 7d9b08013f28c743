/* `agentbox queue`: finds requests, and forks a worker for each. */
#include "cli/queue.h"

#include <signal.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "plan/view.h"

/* The idle rescan finds what another queue has dropped, and what inotify misses on a share. */
enum { MAX_JOBS = 256, SETTLING_RESCAN_MS = 250, IDLE_RESCAN_MS = 15000 };

struct workers {
	size_t count, most;
	pid_t pids[MAX_JOBS];
	struct pollfd slots[MAX_JOBS + 1];
	bool has_failed;
};

void queue_confine(struct queue *queue, struct policy *policy)
{
	const char *folders[] = { queue->requests, queue->inbox.deliverables };

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		*ARRAY_ADD(queue->call->arena,
			   &policy->review) = (struct rule){ .text = folders[i],
							     .origin.file = "the queue",
							     .order = policy->rule_count++,
							     .negated = true,
							     .path = folders[i],
							     .base = folders[i] };
	/* There is nothing to undo, since nothing is real until it is applied. */
	policy->undo.number = 0;
}

static int confine(void *queue, struct policy *policy, struct error *err)
{
	(void)err;
	queue_confine(queue, policy);
	return 0;
}

/* A fault here would otherwise use up every request. */
static int check_policy(struct queue *queue)
{
	struct invocation trial = *queue->call;
	const char *folders[] = { queue->requests, queue->inbox.deliverables };

	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (path_within(trial.caller.project, folders[i]) ||
		    text_equal(folders[0], folders[1]))
			return fail(trial.err, "give requests and deliverables a folder each, "
					       "which does not hold the project");
	trial.adjust_policy = confine;
	trial.adjuster = queue;
	if (cli_make_plan(&trial, (char *const *)trial.arguments.operands.items, NULL) < 0 ||
	    plan_check_workdir(trial.arena, &trial.plan, trial.err) < 0)
		return -1;
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		if (plan_view(trial.arena, &trial.plan, folders[i]).access == ACCESS_WRITE)
			return fail(trial.err,
				    "the policy lets a box write in %s; move that folder, or grant "
				    "less",
				    folders[i]);
	cli_mention_unused(&trial);
	return 0;
}

static int start_workers(struct queue *queue, struct workers *workers)
{
	struct inbox *inbox = &queue->inbox;

	while (workers->count < workers->most && inbox->next < inbox->count) {
		const char *request = inbox->batch[inbox->next++].name;
		AUTO_CLOSE int lock_fd = inbox_claim(inbox, request);

		if (lock_fd < 0)
			continue;

		pid_t pid = process_fork_helper();

		if (pid == 0)
			queue_work(queue, request);

		int pid_fd = pid < 0 ? -1 : process_open(pid);

		if (pid_fd < 0)
			return fail_errno(queue->call->err, "start a worker");
		workers->slots[workers->count] = (struct pollfd){ pid_fd, POLLIN, 0 };
		workers->pids[workers->count++] = pid;
	}
	return 0;
}

static int wait_for_news(struct queue *queue, struct workers *workers)
{
	bool has_room = workers->count < workers->most && !workers->has_failed;
	int rescan_ms = queue->inbox.has_settling ? SETTLING_RESCAN_MS : IDLE_RESCAN_MS;

	workers->slots[workers->count] = (struct pollfd){
		has_room && !queue->inbox.has_settling ? queue->inbox.inotify_fd : -1, POLLIN, 0
	};
	if (poll(workers->slots, workers->count + 1, has_room ? rescan_ms : -1) < 0 &&
	    errno != EINTR)
		return fail_errno(queue->call->err, "wait for requests");
	for (size_t i = workers->count; i-- > 0;) {
		if (!workers->slots[i].revents)
			continue;
		workers->has_failed |= process_wait(workers->pids[i]) != 0;
		close_fd(&workers->slots[i].fd);
		workers->pids[i] = workers->pids[--workers->count];
		workers->slots[i] = workers->slots[workers->count];
	}
	return 0;
}

/* Fills every free place that it can. */
static int take_on_work(struct queue *queue, struct workers *workers)
{
	do {
		if (start_workers(queue, workers) < 0)
			return -1;
		if (workers->count == workers->most)
			return 0;
		if (inbox_scan(&queue->inbox, queue->call->err) < 0)
			return -1;
	} while (queue->inbox.count);
	return 0;
}

static int serve(struct queue *queue, struct workers *workers)
{
	const struct inbox *inbox = &queue->inbox;

	for (;;) {
		if (!workers->has_failed && take_on_work(queue, workers) < 0)
			return -1;
		if (!workers->count && workers->has_failed)
			return fail(queue->call->err,
				    "stopped, since a request could not be delivered; it will be "
				    "run again at the next start");
		if (!workers->count && queue->call->arguments.once && !inbox->has_settling)
			break;
		if (wait_for_news(queue, workers) < 0)
			return -1;
	}
	if (inbox->unfinished_count)
		say("left %zu that %s empty, or still being written", inbox->unfinished_count,
		    inbox->unfinished_count == 1 ? "is" : "are");
	return 0;
}

int command_queue(struct invocation *call)
{
	struct strings *operands = &call->arguments.operands;
	const char *jobs = call->arguments.jobs ? call->arguments.jobs : "1";
	struct queue *queue = arena_alloc(call->arena, sizeof(*queue));
	struct workers workers = { .most = text_made_of(jobs, TEXT_DIGITS) ?
						   strtoul(jobs, NULL, 10) :
						   0 };

	if (operands->count < 3)
		return fail(call->err, "name two folders and a command, like `agentbox queue "
				       "requests deliverables -- claude -p`");
	if (workers.most < 1 || workers.most > MAX_JOBS)
		return fail(call->err, "--jobs takes a number from 1 to %d", MAX_JOBS);

	const char *deliverables = path_join(call->arena, call->caller.project, operands->items[1]);

	queue->call = call;
	queue->requests = resolve_path(call->arena, path_join(call->arena, call->caller.project,
							      operands->items[0]))
				  .real;
	*operands = (struct strings){ operands->items + 2, operands->count - 2, 0 };
	call->arguments.policy.review = true;
	(void)signal(SIGCHLD, SIG_DFL);

	int result = inbox_open(call->arena, queue->requests, deliverables, &queue->inbox,
				call->err) < 0 ||
				     check_policy(queue) < 0 ?
			     -1 :
			     serve(queue, &workers);

	inbox_close(&queue->inbox);
	return result;
}
