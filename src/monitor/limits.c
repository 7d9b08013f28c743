/* Enforces each limit by a cgroup if it can; or else by an rlimit, affinity or the meter. */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/text.h"
#include "monitor/limits.h"
#include "policy/values.h"

enum { CPU_PERIOD_US = 100000 };

static int set(const struct cgroup *cgroup, const char *file, int64_t number, struct error *err)
{
	char text[32];

	text_format(text, sizeof(text), "%" PRId64, number);
	return io_write_setting(cgroup->fd, file, text) < 0 ?
		       fail_errno(err, "set %s of the box's cgroup", file) :
		       0;
}

/* A kernel without swap has no memory.swap.max. pids.max leaves one more process, for init. */
static int set_up_cgroup(const struct policy *policy, const struct cgroup *cgroup,
			 struct error *err)
{
	if (policy->memory.text && cgroup->controllers & CONTROL_MEMORY &&
	    (set(cgroup, "memory.max", policy->memory.number, err) < 0 ||
	     set(cgroup, "memory.oom.group", 1, err) < 0 ||
	     (set(cgroup, "memory.swap.max", 0, err) < 0 && errno != ENOENT)))
		return -1;
	if (policy->cpus.text && cgroup->controllers & CONTROL_CPU &&
	    set(cgroup, "cpu.max", policy->cpus.number * CPU_PERIOD_US / CPUS_UNIT, err) < 0)
		return -1;
	if (policy->processes.text && cgroup->controllers & CONTROL_PIDS)
		return set(cgroup, "pids.max", policy->processes.number + 1, err);
	return 0;
}

/* Starts from the core that we are on, so that several boxes do not all get the first. */
static int choose_cores(int64_t cpus, struct command_limits *limits, struct error *err)
{
	size_t first = (size_t)MAX(sched_getcpu(), 0);
	cpu_set_t available;

	if (sched_getaffinity(0, sizeof(available), &available) < 0)
		return fail_errno(err, "list the cores that we may use");
	for (size_t i = 0; i < CPU_SETSIZE && CPU_COUNT(&limits->cores) < MAX(cpus / CPUS_UNIT, 1);
	     i++)
		if (CPU_ISSET((first + i) % CPU_SETSIZE, &available))
			CPU_SET((first + i) % CPU_SETSIZE, &limits->cores);
	return 0;
}

int limits_prepare(const struct plan *plan, const char *run_id, struct limits *limits,
		   struct error *err)
{
	const struct policy *policy = plan->policy;
	unsigned int wanted = (policy->memory.text ? CONTROL_MEMORY : 0) |
			      (policy->cpus.text ? CONTROL_CPU : 0) |
			      (policy->processes.text ? CONTROL_PIDS : 0);

	if (!policy_limits_resources(policy))
		return 0;
	limits->cgroup = cgroup_make(plan->caller, run_id, wanted);
	wanted &= ~limits->cgroup.controllers;
	limits->metered.cpu_ms = policy->cpu_time.number;
	limits->metered.memory_bytes = wanted & CONTROL_MEMORY ? policy->memory.number : 0;
	/* The rlimit does not bind root. */
	if (wanted & CONTROL_PIDS && plan->caller->is_root)
		limits->metered.processes = policy->processes.number;
	else if (wanted & CONTROL_PIDS)
		limits->for_commands.processes = (rlim_t)policy->processes.number + 1;
	if (wanted & CONTROL_CPU &&
	    choose_cores(policy->cpus.number, &limits->for_commands, err) < 0)
		return -1;
	return set_up_cgroup(policy, &limits->cgroup, err);
}

const char *limits_describe(const struct limits *limits, const struct plan *plan,
			    const struct setting *limit)
{
	const struct policy *policy = plan->policy;

	if (limit == &policy->memory && limits->metered.memory_bytes)
		return "sampled, so it can overshoot for a moment";
	if (limit == &policy->processes && limits->metered.processes)
		return "sampled, so it can overshoot for a moment; the box is then killed";
	if (limit == &policy->processes && limits->for_commands.processes)
		return "an rlimit, exact";
	if (limit == &policy->cpus && CPU_COUNT(&limits->for_commands.cores))
		return "affinity, in whole cores";
	if (limit == &policy->cpu_time)
		return limits->cgroup.fd < 0 ? "sampled, so it can overshoot for a moment" :
					       "a cgroup's count, read every 25 ms near the end";
	if (limit == &policy->tokens)
		return "as the APIs report them, so the last answer can overshoot";
	if (limit == &policy->timeout || limit == &policy->scratch)
		return "exact";
	return "a cgroup, exact";
}

static void on_meter_end(void *context)
{
	struct limits *limits = context;

	worker_wait(&limits->meter);
	lifetime_end(limits->lifetime,
		     limits->reading->breach != END_SETUP ?
			     NULL :
			     "ended the box, since it could no longer be held to its limits");
}

void limits_watch(struct loop *loop, void *context)
{
	struct limits *limits = context;

	loop_watch(loop, &limits->meter.pid_fd, POLLIN, on_meter_end, limits);
}

void limits_finish(struct limits *limits, struct outcome *outcome)
{
	struct meter_reading last = { 0 };

	worker_end(&limits->meter);
	if (limits->reading) {
		last = *limits->reading;
		munmap(limits->reading, sizeof(last));
	}
	if (limits->cgroup.fd >= 0) {
		last.cpu_ms = cgroup_read(&limits->cgroup, "cpu.stat", "usage_usec") / 1000;
		last.peak_memory_bytes = MAX(last.peak_memory_bytes,
					     cgroup_read(&limits->cgroup, "memory.peak", ""));
		/* oom_kill also counts kills for the machine's own shortage; oom does not. */
		if (cgroup_read(&limits->cgroup, "memory.events", "oom_kill") > 0 &&
		    cgroup_read(&limits->cgroup, "memory.events", "oom") > 0)
			last.breach = END_MEMORY;
	}
	cgroup_remove(&limits->cgroup);
	outcome->cpu_ms = MAX(outcome->cpu_ms, last.cpu_ms);
	outcome->peak_memory_bytes = MAX(outcome->peak_memory_bytes, last.peak_memory_bytes);
	/* The meter reads what the box can influence, so its word is checked. */
	if (last.breach >= END_MEMORY && last.breach <= END_PROCESSES)
		lifetime_stop(limits->lifetime, last.breach);
}
