/* `agentbox queue`: finds requests, and starts a monitor for each (queue_worker.c). */
#include "cli/queue.h"

#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/loop.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/access.h"
#include "worker/worker.h"

/* The idle rescan finds what another queue has dropped, and what inotify misses on a share. */
enum { MAX_JOBS = 256, SETTLING_RESCAN_MS = 250, IDLE_RESCAN_MS = 15000 };

struct pool {
	struct queue *queue;
	size_t count, most;
	bool has_undelivered; /* a monitor has failed, so no further one is started */
	bool has_error;	      /* in the invocation's `err` */
	struct worker monitors[MAX_JOBS];
};

struct rule *queue_add_rule(const struct queue *queue, struct policy *policy, struct rules *rules,
			    const char *text, bool is_path)
{
	struct rule *rule = ARRAY_ADD(queue->call->arena, rules);

	*rule = (struct rule){ .text = text,
			       .origin.file = "the queue",
			       .order = policy->rule_count++ };
	if (is_path)
		rule->path = rule->base = text;
	return rule;
}

void queue_confine(struct queue *queue, struct policy *policy)
{
	queue_add_rule(queue, policy, &policy->review, queue->requests, true)->negated = true;
	queue_add_rule(queue, policy, &policy->review, queue->inbox.deliverables, true)->negated =
		true;
	/* There is nothing to undo, since no change of a request's is real until it is applied. */
	policy->undo.number = 0;
}

static int confine(void *queue, struct policy *policy, struct error *err)
{
	(void)err;
	queue_confine(queue, policy);
	return 0;
}

/* Tries the policy once at the start, since a faulty one would otherwise fail every request. */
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
		if (plan_access(trial.arena, &trial.plan, folders[i])->access == ACCESS_WRITE)
			return fail(trial.err,
				    "the policy lets a box write in %s; move that folder, or grant "
				    "less",
				    folders[i]);
	cli_mention_unused(&trial);
	return 0;
}

static int start_monitors(struct pool *pool)
{
	struct queue *queue = pool->queue;
	struct inbox *inbox = &queue->inbox;
	const struct worker_job job = { .role = ROLE_MONITOR, .run = queue_work, .context = queue };

	while (pool->count < pool->most && inbox->next < inbox->count) {
		queue->request = inbox->batch[inbox->next++].name;

		/* The monitor inherits the lock. */
		AUTO_CLOSE int lock_fd = inbox_claim(inbox, queue->request);

		if (lock_fd < 0)
			continue;
		if (worker_start(&job, &pool->monitors[pool->count], queue->call->err) < 0)
			return -1;
		pool->count++;
	}
	return 0;
}

static int fill_pool(struct pool *pool)
{
	do {
		if (start_monitors(pool) < 0)
			return -1;
		if (pool->count == pool->most)
			return 0;
		if (inbox_scan(&pool->queue->inbox, pool->queue->call->err) < 0)
			return -1;
	} while (pool->queue->inbox.count);
	return 0;
}

/* Between the loop's turns. True once the queue is to stop. */
static bool reap_and_refill(void *context)
{
	struct pool *pool = context;
	const struct queue *queue = pool->queue;

	for (size_t i = pool->count; i-- > 0;)
		if (io_is_ready(pool->monitors[i].pid_fd, POLLIN)) {
			pool->has_undelivered |= worker_wait(&pool->monitors[i]) != 0;
			pool->monitors[i] = pool->monitors[--pool->count];
		}
	if (pool->has_undelivered)
		return !pool->count;
	pool->has_error = fill_pool(pool) < 0;
	return pool->has_error ||
	       (!pool->count && queue->call->arguments.once && !queue->inbox.has_settling);
}

static void watch_pool(struct loop *loop, void *context)
{
	const struct pool *pool = context;
	const struct inbox *inbox = &pool->queue->inbox;

	for (size_t i = 0; i < pool->count; i++)
		loop_watch(loop, &pool->monitors[i].pid_fd, POLLIN, NULL, NULL);
	if (pool->count == pool->most || pool->has_undelivered)
		return;
	if (!inbox->has_settling)
		loop_watch(loop, &inbox->inotify_fd, POLLIN, NULL, NULL);
	loop_at(loop,
		clock_steady_ms() + (inbox->has_settling ? SETTLING_RESCAN_MS : IDLE_RESCAN_MS),
		NULL, NULL);
}

static int serve(struct pool *pool)
{
	__attribute__((cleanup(loop_close))) struct loop loop = { 0 };
	const struct inbox *inbox = &pool->queue->inbox;
	struct error *err = pool->queue->call->err;

	loop_add(&loop, watch_pool, pool);
	if (loop_run(&loop, reap_and_refill, pool, 0) < 0)
		return fail_errno(err, "wait for requests");
	if (pool->has_error)
		return -1;
	if (pool->has_undelivered)
		return fail(err, "stopped, since a request could not be delivered; it will be run "
				 "again at the next start");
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
	struct pool pool = { .queue = queue,
			     .most = text_made_of(jobs, TEXT_DIGITS) ? strtoul(jobs, NULL, 10) :
								       0 };

	if (operands->count < 3)
		return fail(call->err, "name two folders and a command, like `agentbox queue "
				       "requests deliverables -- claude -p`");
	if (pool.most < 1 || pool.most > MAX_JOBS)
		return fail(call->err, "--jobs takes a number from 1 to %d", MAX_JOBS);

	const char *deliverables = path_join(call->arena, call->caller.project, operands->items[1]);

	queue->call = call;
	queue->requests = resolve_path(call->arena, path_join(call->arena, call->caller.project,
							      operands->items[0]))
				  ->real;
	*operands = (struct strings){ operands->items + 2, operands->count - 2, 0 };
	call->arguments.policy.review = true;
	(void)signal(SIGCHLD, SIG_DFL);

	int result = inbox_open(call->arena, queue->requests, deliverables, &queue->inbox,
				call->err) < 0 ||
				     check_policy(queue) < 0 ?
			     -1 :
			     serve(&pool);

	inbox_close(&queue->inbox);
	return result;
}
