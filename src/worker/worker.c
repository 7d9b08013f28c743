/* Starts and ends a worker, and takes from it what its role may not inherit. */
#include "worker/worker.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/process.h"
#include "confine/confine.h"

/* Above the types of any role's own messages. */
enum { WORKER_DONE = 100 };

static int leave_parent(const struct worker_job *job, int channel_fd, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct role_terms *terms = role_terms(job->role);
	int *kept = arena_alloc(&arena, (job->kept_count + 1) * sizeof(int));

	for (size_t i = 0; i < job->kept_count; i++)
		kept[i] = job->kept_fds[i];
	kept[job->kept_count] = channel_fd;
	if ((terms->job_control == OWN_SESSION && setsid() < 0) ||
	    (!terms->keeps_all_fds && process_keep_only(kept, job->kept_count + 1) < 0))
		return fail_errno(err, "start %s", terms->title);
	if (!terms->keeps_environment)
		process_forget_caller(terms->title);
	return 0;
}

__attribute__((noreturn)) static void be_worker(const struct worker_job *job, int channel_fd)
{
	struct error err = { "" };

	if (leave_parent(job, channel_fd, &err) == 0 &&
	    job->run(channel_fd, job->context, &err) == 0)
		_exit(0);
	(void)message_send(channel_fd, WORKER_FAILED, &err, sizeof(err), -1);
	_exit(EXIT_AGENTBOX);
}

int worker_start(const struct worker_job *job, struct worker *out, struct error *err)
{
	const struct role_terms *terms = role_terms(job->role);
	int ends[2];

	if (message_pair(ends) < 0)
		return fail_errno(err, "start %s", terms->title);

	pid_t pid = terms->outlives_parent ? process_fork() : process_fork_tied();
	AUTO_CLOSE int channel_fd = ends[pid == 0];

	close_fd(&ends[pid != 0]);
	if (pid == 0)
		be_worker(job, channel_fd);

	int pid_fd = pid < 0 ? -1 : process_open(pid);

	if (pid_fd < 0) {
		error_set_errno(err, "start %s", terms->title);
		if (pid > 0)
			process_end(pid);
		return -1;
	}
	/* Done by the parent, so that no kill of our whole job can reach the worker later. */
	if (terms->job_control == OWN_GROUP)
		(void)setpgid(pid, pid);
	*out = (struct worker){ pid, pid_fd, take_fd(&channel_fd) };
	return 0;
}

int worker_finish(struct worker *worker, struct error *err)
{
	static const struct message_shape failure = { WORKER_FAILED, sizeof(*err), false };
	struct message message;
	int got = message_receive(worker->channel_fd, &failure, 1, &message);

	if (worker_wait(worker) == 0)
		return 0;
	return fail(err, "%s", got == 1 ? message.body : "a worker was killed");
}

int worker_call(const struct worker_job *job, struct error *err)
{
	struct worker worker;

	return worker_start(job, &worker, err) < 0 ? -1 : worker_finish(&worker, err);
}

int worker_say_done(int channel_fd, int fd, struct error *err)
{
	return message_send(channel_fd, WORKER_DONE, NULL, 0, fd) < 0 ?
		       fail_errno(err, "answer the monitor") :
		       0;
}

int worker_await(struct loop *loop, struct worker *worker, int *fd, struct error *err)
{
	const struct message_shape shapes[] = { { WORKER_DONE, 0, fd != NULL },
						{ WORKER_FAILED, sizeof(*err), false } };
	struct message message;
	bool has_answered = loop_await(loop, &worker->channel_fd, POLLIN, WORKER_PATIENCE_MS) &&
			    message_receive(worker->channel_fd, shapes, COUNT_OF(shapes),
					    &message) == 1;

	if (has_answered && message.type == WORKER_DONE) {
		if (fd)
			*fd = message.fd;
		return 0;
	}
	(void)process_signal(worker->pid_fd, SIGKILL);
	worker_let_go(worker);
	return fail(err, "%s",
		    has_answered ? message.body : "a worker was killed, or did not answer");
}

void worker_let_go(struct worker *worker)
{
	close_fd(&worker->channel_fd);
	close_fd(&worker->pid_fd);
	worker->pid = 0;
}

/* A process that can be signalled has not been reaped, so its number is still its own. */
static int signal_and_wait(struct worker *worker, int number)
{
	int status = worker->pid > 0 && process_signal(worker->pid_fd, number) == 0 ?
			     process_wait(worker->pid) :
			     -1;

	if (worker->pid > 0)
		worker_let_go(worker);
	return status;
}

int worker_wait(struct worker *worker)
{
	return signal_and_wait(worker, 0);
}

int worker_end(struct worker *worker)
{
	return signal_and_wait(worker, SIGKILL);
}

int worker_enter_namespaces(enum role role, struct error *err)
{
	if (process_enter_user_namespace(CLONE_NEWNS | role_terms(role)->namespaces) < 0)
		return fail_errno(err, "make namespaces for %s", role_terms(role)->title);
	return 0;
}

int worker_load_filter(enum role role, struct error *err)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return fail_errno(err, "confine %s", role_terms(role)->title);
	return confine_load_filter(role_terms(role)->filter, NULL, err);
}
