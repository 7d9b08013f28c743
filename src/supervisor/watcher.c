/*
 * The watcher: hides what appears, pins again what the host replaces, and sets aside what would
 * redirect git. It is a process of its own, since the box goes on while the supervisor is stopped.
 */
#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/message.h"
#include "base/process.h"
#include "base/text.h"
#include "guard/events.h"
#include "guard/journal.h"
#include "guard/newcomers.h"
#include "store/hidden.h"
#include "supervisor/state.h"

enum { RETRY_MS = 20, MAX_TOLD = 100 };

struct watcher {
	struct supervisor *supervisor;
	struct patrol patrol;
	struct newcomers newcomers;
	struct table held;
	struct arena waiting_arena;
	struct strings waiting; /* newcomers that cannot be judged yet */
	size_t told;
};

static int revisit_waiting(struct watcher *watcher)
{
	const struct walker walker = patrol_walker(&watcher->patrol);

	ARRAY_EACH(path, &watcher->waiting)
		if (walk_path(&walker, *path) < 0)
			return -1;
	arena_free(&watcher->waiting_arena);
	watcher->waiting = (struct strings){ 0 };
	return 0;
}

/* Keeps the duties that are due, each once. */
static void sift_duties(struct watcher *watcher)
{
	struct patrol *patrol = &watcher->patrol;
	struct table seen[GUARD_SKIP] = { 0 };
	size_t kept = 0;

	ARRAY_EACH(duty, &patrol->duties) {
		if (table_get(&seen[duty->list], duty->path))
			continue;
		table_put(patrol->arena, &seen[duty->list], duty->path, duty);

		enum newcomer_verdict verdict = duty->list == GUARD_HIDE ?
							newcomer_judge(&watcher->newcomers,
								       &patrol->repos, duty) :
							NEWCOMER_HIDE;

		if (verdict == NEWCOMER_SPARE)
			guard_note(patrol->repos.guard,
				   (struct note){ .kind = NOTE_SPARED, .path = duty->path });
		else if (verdict == NEWCOMER_WAIT)
			strings_add(&watcher->waiting_arena, &watcher->waiting,
				    arena_text(&watcher->waiting_arena, duty->path));
		else
			patrol->duties.items[kept++] = *duty;
	}
	patrol->duties.count = kept;
}

static int record_hidden(struct watcher *watcher, const struct duty *duty)
{
	struct patrol *patrol = &watcher->patrol;
	struct plan *plan = watcher->supervisor->plan;
	struct arena *lasting = patrol->repos.guard->arena;
	const char *line = survey_ignore_line(patrol->arena, &patrol->repos, duty->path);

	ARRAY_EACH(known, &plan->git_ignore)
		if (text_equal(*known, line))
			line = "";
	if (*line) {
		strings_add(lasting, &plan->git_ignore, arena_text(lasting, line));
		/* Without it, git in the box would only list an empty file. */
		(void)io_rewrite_lines(watcher->supervisor->guarding.gitignore_fd,
				       &plan->git_ignore);
	}
	if (*line && watcher->told++ < MAX_TOLD)
		patrol_tell(patrol, "hid %s as it appeared, by %s; to show it, add --hide '!%s'",
			    duty->path, duty->rule->cause, duty->path);
	return hidden_remember(watcher->supervisor->request->store, duty->path, patrol->err);
}

static int do_duties(struct watcher *watcher)
{
	struct patrol *patrol = &watcher->patrol;

	sift_duties(watcher);
	if (restrict_late(watcher->supervisor, &patrol->duties, &watcher->held, patrol->err) < 0)
		return -1;
	ARRAY_EACH(duty, &patrol->duties) {
		if (duty->list == GUARD_HIDE && record_hidden(watcher, duty) < 0)
			return -1;
		patrol_log(patrol, duty->list == GUARD_HIDE ? "hide" : "pin", duty->path,
			   (duty->rule ? duty->rule : &patrol->repos.guard->rules.items[RULE_LINK])
				   ->cause,
			   NULL);
	}
	return 0;
}

/* Returns how long to wait for the next event, or -2. */
static int run_round(struct watcher *watcher)
{
	struct patrol *patrol = &watcher->patrol;
	struct guard *guard = patrol->repos.guard;
	const struct walker walker = patrol_walker(patrol);

	arena_free(patrol->arena);
	patrol->duties = (struct duties){ 0 };
	if (events_serve(patrol) < 0 || revisit_waiting(watcher) < 0 ||
	    repos_settle(&patrol->repos, &walker) < 0 || do_duties(watcher) < 0)
		return -2;

	bool is_waiting = events_check_departures(patrol) || watcher->waiting.count;

	if (journal_save(guard, watcher->supervisor->guarding.journal_fd, patrol->err) < 0)
		return -2;
	if (guard->unwalked.count)
		return 0;
	return is_waiting ? RETRY_MS : -1;
}

static int keep_watch(struct watcher *watcher, int channel_fd)
{
	struct pollfd slots[] = { { .fd = channel_fd, .events = POLLIN },
				  { .fd = watcher->patrol.repos.watches->fd, .events = POLLIN } };

	for (bool first = true; !slots[0].revents; first = false) {
		int timeout_ms = run_round(watcher);

		if (timeout_ms < -1)
			return -1;
		/* If the supervisor has gone, poll() says so. */
		if (first)
			(void)message_send(channel_fd, WATCHER_CAUGHT_UP, NULL, 0, -1);
		if (poll(slots, COUNT_OF(slots), timeout_ms) < 0 && errno != EINTR)
			return fail_errno(watcher->patrol.err, "wait for inotify's events");
	}
	return 0;
}

void watcher_run(struct supervisor *supervisor, int channel_fd, int init_pid_fd)
{
	const struct survey *survey = &supervisor->plan->survey;
	struct arena round_arena = { 0 };
	struct error err;
	struct watcher watcher = { .supervisor = supervisor,
				   .patrol = { .repos = survey->repos,
					       .aside = { supervisor->run.fd, supervisor->run.path,
							  0 },
					       .audit = &supervisor->audit,
					       .arena = &round_arena,
					       .err = &err },
				   .newcomers.memory = survey->memory };
	int kept[] = { channel_fd,
		       init_pid_fd,
		       survey->repos.watches->home_fd,
		       survey->repos.watches->fd,
		       supervisor->run.fd,
		       supervisor->audit.fd,
		       supervisor->request->store->fd,
		       supervisor->guarding.journal_fd,
		       supervisor->guarding.gitignore_fd,
		       supervisor->box.user_fd,
		       supervisor->box.mounts_fd,
		       supervisor->box.backstage_fd };

	/* In a session of its own, Ctrl-Z does not reach it. */
	if (setsid() < 0 || process_keep_only(kept, COUNT_OF(kept)) < 0)
		error_set_errno(&err, "start the watcher");
	else if (keep_watch(&watcher, channel_fd) == 0)
		_exit(0);
	(void)message_send(channel_fd, WATCHER_FAILED, &err, sizeof(err), -1);
	process_signal(init_pid_fd, SIGKILL);
	_exit(EXIT_AGENTBOX);
}
