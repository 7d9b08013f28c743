/* The life of one run: launch, watch, clear up, and say how it went. */
#include <inttypes.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "changes/finish.h"
#include "changes/tidy.h"
#include "supervisor/state.h"

void supervisor_notice(struct supervisor *supervisor, const char *text)
{
	if (supervisor->streams.terminal.taken)
		strings_add(supervisor->arena, &supervisor->notices,
			    arena_text(supervisor->arena, text));
	else
		say_whole(text);
}

void supervisor_announce(struct supervisor *supervisor, const char *text, const char *url)
{
	/* The next tick takes the terminal again. */
	if (!terminal_is_full_screen(&supervisor->streams.terminal))
		terminal_release(&supervisor->streams.terminal);
	supervisor_notice(supervisor,
			  url ? arena_printf(supervisor->arena, "%s %s", text, url) : text);
}

void supervisor_log(struct supervisor *supervisor, struct json_object *line,
		    enum audit_weight weight)
{
	struct error err;

	if (audit_write(&supervisor->audit, line, weight, &err) < 0)
		supervisor_notice(supervisor, err.text);
	json_object_put(line);
}

/* The kernel ends every process in a PID namespace before it lets its init be waited for. */
void supervisor_reap_init(struct supervisor *supervisor)
{
	struct outcome *outcome = &supervisor->outcome;
	struct rusage usage = { 0 };

	if (supervisor->init_pid <= 0)
		return;
	(void)kill(supervisor->init_pid, SIGKILL);
	(void)TEMP_FAILURE_RETRY(wait4(supervisor->init_pid, NULL, 0, &usage));
	supervisor->init_pid = 0;
	outcome->cpu_ms = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
			  (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
	outcome->peak_memory_bytes = usage.ru_maxrss * 1024;
}

static void explain_not_started(const struct supervisor *supervisor)
{
	const char *command = supervisor->plan->command[0];
	const struct box_not_started *report = &supervisor->not_started;

	if (report->exit_code == 127)
		say("%s: not found in the box, or its interpreter is not; if it is installed, "
		    "`agentbox check -- %s` shows what the box sees, and --read PATH adds to that",
		    command, command);
	else
		say("cannot run %s: %s", command, strerror(report->error));
}

static void judge_command(struct supervisor *supervisor)
{
	struct outcome *outcome = &supervisor->outcome;
	int status = supervisor->command_ended ? supervisor->wait_status : SIGKILL;

	outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	outcome->exit_code = outcome->signal ? 128 + outcome->signal : WEXITSTATUS(status);
	outcome->reason = outcome->signal ? END_SIGNAL : END_EXIT;
	if (outcome->signal == SIGINT && supervisor->streams.terminal.interrupted)
		outcome->interrupt = INTERRUPT_BOX_ALONE;
	else if (outcome->signal == SIGINT && supervisor->job_interrupted)
		outcome->interrupt = INTERRUPT_WHOLE_JOB;
	if (supervisor->not_started.exit_code) {
		outcome->exit_code = supervisor->not_started.exit_code;
		outcome->signal = 0;
		outcome->reason = END_SETUP;
		explain_not_started(supervisor);
	} else if (supervisor->is_stopping) {
		outcome->reason = supervisor->stop_reason;
		/* The command may have ended by itself just before the signal. */
		outcome->exit_code = outcome->reason == END_TIMEOUT ?
					     EXIT_TIMEOUT :
					     128 + (outcome->signal ? outcome->signal : SIGTERM);
	} else if (supervisor->output_cut) {
		say("%s, before all of the command's output had been read",
		    strsignal(supervisor->abandoned_by));
		outcome->signal = supervisor->abandoned_by;
		outcome->exit_code = 128 + outcome->signal;
		outcome->reason = END_SIGNAL;
	}
}

static void judge(struct supervisor *supervisor, int output_error)
{
	const struct run_request *request = supervisor->request;
	const struct setting *timeout = &supervisor->plan->policy->timeout;
	struct outcome *outcome = &supervisor->outcome;

	judge_command(supervisor);
	outcome->denied = supervisor->summary.denied;
	if (output_error)
		say("cannot write the command's output: %s", strerror(output_error));
	/* Without a box, the command itself would have seen that write fail. */
	if ((output_error || supervisor->guarding.sweep_failed) && outcome->exit_code == 0)
		outcome->exit_code = 1;
	if (request->fail_on_denied && outcome->denied && outcome->exit_code == 0)
		outcome->exit_code = EXIT_DENIED;
	if (request->quiet)
		return;
	summary_print(&supervisor->summary, supervisor->plan->policy);
	finish_tell(&supervisor->guarding.ending, request->run_id);
	if (outcome->exit_code == EXIT_DENIED && outcome->denied && !supervisor->summary.line_count)
		say("a deny rule refused something; `agentbox log --denied` says what");
	if (outcome->reason == END_REQUESTS)
		say("ended the box, since it had used up its requests");
	if (outcome->reason == END_TIMEOUT)
		say("the box reached its time limit of %s, from %s", timeout->text,
		    origin_text(supervisor->arena, &timeout->origin));
}

static void record_exit(struct supervisor *supervisor)
{
	if (supervisor->audit.fd < 0)
		return;

	struct json_object *line = audit_event("exit");

	outcome_to_json(&supervisor->outcome, line);
	supervisor_log(supervisor, line, AUDIT_ALWAYS);
	close_fd(&supervisor->audit.fd);
}

/* Returns the errno with which output was lost, or 0. */
static int clear_up(struct supervisor *supervisor)
{
	close_fd(&supervisor->init_fd);
	box_handles_close(&supervisor->box);
	traffic_close(supervisor);
	vault_close(&supervisor->keyring.vault);
	devices_close(supervisor);
	signing_close(supervisor);

	if (supervisor->wirer_pid > 0)
		process_end(supervisor->wirer_pid);
	/* With init's word that all else has gone, this can overlap the kernel's clearing up. */
	if (!supervisor->command_ended)
		supervisor_reap_init(supervisor);
	guarding_finish(supervisor);
	supervisor_reap_init(supervisor);
	home_close(&supervisor->home);
	close_fd(&supervisor->signal_fd);
	return streams_close(&supervisor->streams);
}

struct outcome run_box(struct arena *arena, const struct run_request *request)
{
	struct supervisor supervisor = {
		.arena = arena,
		.request = request,
		.plan = request->plan,
		.audit.fd = -1,
		.home.fd = -1,
		.streams = STREAMS_NONE,
		.traffic = { .refusals_fd = -1, .box_sockets_fd = -1, .channel_fd = -1 },
		.devices = DEVICES_NONE,
		.signing = SIGNING_NONE,
		.run.fd = -1,
		.box = BOX_HANDLES_NONE,
		.guarding = GUARDING_NONE,
		.outcome = OUTCOME_NOT_STARTED,
		.signal_fd = -1,
		.init_fd = -1
	};
	int64_t start_ms = clock_steady_ms();
	struct error err;

	/* An inherited SIG_IGN would make our children vanish unwaited. */
	(void)signal(SIGCHLD, SIG_DFL);
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	if (launch(&supervisor, &err) < 0 || watch(&supervisor, &err) < 0)
		supervisor_notice(&supervisor, err.text);

	int output_error = clear_up(&supervisor);

	ARRAY_EACH(notice, &supervisor.notices)
		say_whole(*notice);
	if (supervisor.started)
		judge(&supervisor, output_error);
	supervisor.outcome.wall_ms = clock_steady_ms() - start_ms;
	record_exit(&supervisor);
	close_fd(&supervisor.run.fd);
	tidy_now_and_then(request->store, request->run_id, supervisor.guarding.ending.is_large);
	return supervisor.outcome;
}
