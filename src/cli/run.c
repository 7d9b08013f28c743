/* `agentbox run` */
#include <signal.h>
#include <string.h>

#include "base/cleanup.h"
#include "cli/learn.h"
#include "cli/recorded.h"
#include "files/changes/finish.h"
#include "monitor/detach.h"
#include "monitor/run.h"
#include "policy/values.h"

/* What was held for review is reviewed again, without a second flag to say so. */
static int load_resumed(struct invocation *call, struct recorded *earlier, struct resumption *out)
{
	struct changes held;

	if (cli_open_store(call, &earlier->store) < 0 ||
	    recorded_open(call, cli_run_named(call, &earlier->store, call->arguments.resume),
			  earlier) < 0 ||
	    changes_load(call->arena, earlier->run_fd, RUN_HELD, &held, call->err) < 0)
		return -1;
	*out = (struct resumption){ &earlier->store, earlier->id, earlier->packs_fd,
				    changes_select(call->arena, &held, &(struct strings){ 0 }) };
	if (out->held.count == 0)
		return fail(call->err, "the run %s holds no changes; leave out --resume",
			    earlier->id);
	ARRAY_EACH(change, &out->held)
		call->arguments.policy.review |= !(change->marks & CHANGE_APPENDED);
	return 0;
}

/*
 * Someone works beside a named or detached box, so it must not run on a copy. The queue's boxes are
 * exempt: they have names only so as to be found.
 */
static int check_copy_mode(const struct invocation *call)
{
	const struct arguments *arguments = &call->arguments;

	if (!plan_works_on_copy(&call->plan))
		return 0;
	if ((arguments->name || arguments->detach) && !call->adjust_policy)
		return fail(
			call->err,
			"a named or detached box shares its files as it runs, which needs FUSE, "
			"and /dev/fuse cannot be opened: %s; start a container with --device "
			"/dev/fuse, or see `agentbox doctor`; or else add --review to work on a "
			"copy, or --direct . to guard less",
			strerror(call->plan.fuse_error));
	if (!arguments->quiet)
		say("%s", cli_copy_notice(call));
	return 0;
}

static int plan_and_run(struct invocation *call, struct table *used_hosts, struct outcome *outcome)
{
	const struct arguments *arguments = &call->arguments;
	AUTO_STORE struct store store = { .fd = -1 };
	AUTO_RECORDED struct recorded earlier = RECORDED_NONE;
	struct resumption resumption;
	char run_id[RUN_ID_SIZE];
	struct run_request request = { .plan = &call->plan,
				       .policy = &call->policy,
				       .name = arguments->name,
				       .detach_fd = call->detach_fd,
				       .most_output_bytes = arguments->detach ?
								    DETACHED_MAX_OUTPUT_BYTES :
								    call->most_output_bytes,
				       .store = &store,
				       .run_id = run_id,
				       .resumption = arguments->resume ? &resumption : NULL,
				       .used_hosts = used_hosts,
				       .quiet = arguments->quiet,
				       .verbose = arguments->verbose,
				       .fail_on_denied = arguments->fail_on_denied };

	if (arguments->operands.count == 0)
		return fail(call->err, "no command to run; try `agentbox run -- bash`");
	if (arguments->name && !value_is_plain_name(arguments->name))
		return fail(call->err,
			    "--name: \"%s\" cannot name a box; use up to 64 letters, digits, dots "
			    "and dashes",
			    arguments->name);
	/* The store comes first: it has to exist for the plan to hide it. */
	if (store_open(call->arena, call->caller.state_dir, STORE_CREATE, &store, call->err) < 0 ||
	    run_new_id(run_id, call->err) < 0)
		return -1;
	finish_leftovers(&store);
	if ((arguments->resume && load_resumed(call, &earlier, &resumption) < 0) ||
	    cli_make_plan(call, (char *const *)arguments->operands.items, run_id) < 0)
		return -1;
	if (!arguments->quiet)
		cli_mention_unused(call);
	if (plan_check_workdir(call->arena, &call->plan, call->err) < 0 ||
	    check_copy_mode(call) < 0 ||
	    confine_choose_filters(call->arena, &call->policy, &request.filters, call->err) < 0)
		return -1;
	if (arguments->verbose) {
		say("merged %s", strings_join(call->arena, &call->policy.sources, ", "));
		cli_warn(&call->plan.warnings);
	}
	request.panel = cli_panel_entry(call, run_id);
	*outcome = run_box(call->arena, &request);
	return 0;
}

int cli_run(struct invocation *call, struct outcome *outcome)
{
	struct learning learning = { .file.fd = -1 };

	if (!call->arguments.learn_file)
		return plan_and_run(call, NULL, outcome);

	int result = learn_begin(call, &learning) < 0 ?
			     -1 :
			     plan_and_run(call, &learning.used_hosts, outcome);

	if (result == 0 && outcome->reason != END_SETUP &&
	    (result = learn_finish(call, &learning)) < 0 && outcome->exit_code == 0)
		outcome->exit_code = EXIT_NO;
	close_fd(&learning.file.fd);
	return result;
}

/*
 * A shell leaves its loop on Ctrl-C only if it gets the signal too, and its child dies of it. It
 * reports that as 130 as well. A session leader has no shell above it on this terminal.
 */
static void pass_interrupt_to_shell(bool shell_has_it)
{
	sigset_t none;

	sigemptyset(&none);
	if (getsid(0) != getpid() && kill(shell_has_it ? getpid() : 0, SIGINT) == 0)
		(void)sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Both `run` and `exec` write their status whatever happens. */
static int with_status(struct invocation *call,
		       int (*job)(struct invocation *call, struct outcome *outcome))
{
	const char *status_path = call->arguments.status_file;
	struct outcome outcome = OUTCOME_NOT_STARTED;
	struct report_file status = { .option = "--status", .path = status_path, .clears = true };
	AUTO_FREE char *here = status_path ? getcwd(NULL, 0) : NULL;
	struct error err;

	if (status_path &&
	    report_file_open(call->arena, here ? here : "/proc/self/cwd", &status, &err) < 0) {
		say("%s", err.text);
		return EXIT_AGENTBOX;
	}
	if (call->failed_early || job(call, &outcome) < 0)
		say("%s", call->err->text);
	if (job == cli_run && !call->failed_early && outcome.reason == END_SETUP &&
	    outcome.exit_code == EXIT_AGENTBOX)
		cli_blame_host(call);
	if (status_path && status_file_write(call->arena, &status, &outcome, &err) < 0) {
		say("%s", err.text);
		/* Whoever reads the file next must not take what the box left there for ours. */
		if (outcome.exit_code == 0)
			return EXIT_NO;
	}
	if (outcome.interrupt != INTERRUPT_NONE)
		pass_interrupt_to_shell(outcome.interrupt == INTERRUPT_WHOLE_JOB);
	return outcome.exit_code;
}

int command_run(struct invocation *call)
{
	call->detach_fd = -1;
	if (call->arguments.detach && !call->failed_early && getpid() == 1) {
		error_set(call->err, "a container ends with its first process, and would take the "
				     "box with it; leave out --detach, and detach the container");
		call->failed_early = true;
	}
	if (call->arguments.detach && !call->failed_early &&
	    (call->detach_fd = detach_fork(call->err)) < 0)
		return -1;
	return with_status(call, cli_run);
}

int command_exec(struct invocation *call)
{
	return with_status(call, cli_exec);
}
