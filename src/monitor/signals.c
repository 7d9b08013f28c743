/* Takes the monitor's signals from a signalfd, and stops the monitor when the command stops. */
#include "monitor/signals.h"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>

#include "base/clock.h"
#include "base/io.h"

static const int passed_on[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
				 SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP };

/*
 * Reaps workers that have ended, and the orphans that come to us as a container's PID 1. init and
 * the gateway are waited for when their channels close.
 */
static void reap_children(const struct signals *signals)
{
	for (;;) {
		siginfo_t child = { 0 };

		if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0 || !child.si_pid ||
		    child.si_pid == signals->lifetime->init_pid ||
		    (signals->gateway_pid && child.si_pid == *signals->gateway_pid))
			return;
		(void)waitpid(child.si_pid, NULL, 0);
	}
}

int signals_open(struct signals *signals, struct error *err)
{
	sigset_t watched;

	sigemptyset(&watched);
	sigaddset(&watched, SIGCHLD);
	sigaddset(&watched, SIGCONT);
	sigaddset(&watched, SIGWINCH);
	for (size_t i = 0; i < COUNT_OF(passed_on); i++) {
		struct sigaction inherited;

		/* Under nohup, a hang-up is not for the box either. */
		if (sigaction(passed_on[i], NULL, &inherited) == 0 &&
		    inherited.sa_handler != SIG_IGN)
			sigaddset(&watched, passed_on[i]);
	}
	if (sigprocmask(SIG_SETMASK, &watched, NULL) < 0 ||
	    (signals->fd = signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC)) < 0)
		return fail_errno(err, "watch for signals");
	reap_children(signals); /* that ended before we were watching */
	return 0;
}

/* init may have closed its channel, with its last messages still unread. */
static bool has_box_ended(const struct lifetime *lifetime)
{
	return lifetime_is_over(lifetime) || io_is_ready(lifetime->init_fd, POLLHUP);
}

static void pass_on(struct signals *signals, const struct signalfd_siginfo *signal_info)
{
	int number = (int)signal_info->ssi_signo;
	/* The terminal signals a whole job, and kill(1) one process. */
	bool from_terminal = signal_info->ssi_code == SI_KERNEL;

	if (has_box_ended(signals->lifetime) && number != SIGTSTP)
		signals->lifetime->abandoned_by = number;
	if (number == SIGINT && from_terminal)
		signals->has_interrupted_job = true;
	lifetime_signal(signals->lifetime, number,
			from_terminal || number == SIGTSTP ? TO_FOREGROUND : TO_COMMAND);
}

static void take_signals(void *context)
{
	struct signals *signals = context;
	struct signalfd_siginfo signal_info;

	while (read(signals->fd, &signal_info, sizeof(signal_info)) == sizeof(signal_info)) {
		/* While we were stopped, the shell had the terminal, and may have set its modes. */
		if (signal_info.ssi_signo == SIGCONT)
			terminal_release(signals->terminal);
		if (signal_info.ssi_signo == SIGCONT || signal_info.ssi_signo == SIGWINCH)
			terminal_resize(signals->terminal);
		else if (signal_info.ssi_signo == SIGCHLD)
			reap_children(signals);
		else
			pass_on(signals, &signal_info);
	}
}

void signals_watch(struct loop *loop, struct signals *signals)
{
	loop_watch(loop, &signals->fd, POLLIN, take_signals, signals);
}

/* Has a timer send us SIGCONT, or a box could outlive a time limit by making us stop. */
static int wake_at_deadline(const struct signals *signals, timer_t *timer)
{
	int64_t deadline_ms = clock_earlier(signals->lifetime->deadline_ms,
					    signals->next_grant_ms ? *signals->next_grant_ms : 0);
	struct sigevent wake = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	/* The timer repeats, in case the deadline comes just before we stop. */
	const struct itimerspec when = { .it_value = { deadline_ms / 1000,
						       deadline_ms % 1000 * 1000000 },
					 .it_interval = { .tv_sec = 1 } };

	if (timer_create(CLOCK_MONOTONIC, &wake, timer) < 0)
		return -1;
	if (!deadline_ms || timer_settime(*timer, TIMER_ABSTIME, &when, NULL) == 0)
		return 0;
	timer_delete(*timer);
	return -1;
}

/* Returns whether the kernel discarded the signal, as it does for a job that has lost its shell. */
static bool stop_ourselves(struct signals *signals, int number, bool whole_job)
{
	sigset_t stop;
	sigset_t before;
	sigset_t pending;
	timer_t timer;

	if (signals->lifetime->is_stopping || wake_at_deadline(signals, &timer) < 0)
		return false;
	sigemptyset(&stop);
	sigaddset(&stop, number);
	(void)sigprocmask(SIG_UNBLOCK, &stop, &before);
	(void)kill(whole_job ? 0 : getpid(), number);
	(void)sigprocmask(SIG_SETMASK, &before, NULL);

	bool was_continued = sigpending(&pending) < 0 || sigismember(&pending, SIGCONT);

	timer_delete(timer);
	return !was_continued;
}

static void stop_with_command(struct signals *signals, int number)
{
	struct terminal *terminal = signals->terminal;
	/* With the terminal raw, Ctrl-Z has not reached the script that called us. */
	bool whole_job = terminal->is_raw;

	terminal_suspend(terminal);
	stop_ourselves(signals, number == SIGSTOP && !whole_job ? SIGSTOP : SIGTSTP, whole_job);
	terminal_resume(terminal);
	lifetime_signal(signals->lifetime, SIGCONT, TO_FOREGROUND);
}

void signals_mirror_stops(struct signals *signals)
{
	int number = signals->lifetime->stopped_by;

	/* Or a box could drop the user from the panel into the shell, between two keys. */
	if (overlay_has_screen(&signals->terminal->overlay))
		return;
	signals->lifetime->stopped_by = 0;
	if (number)
		stop_with_command(signals, number);
	else if (terminal_is_awaited(signals->terminal) && stop_ourselves(signals, SIGTTIN, false))
		terminal_refuse_read(signals->terminal);
}
