/* An event only says where to look. What is there now decides, so none can be misread. */
#include "guard/events.h"

#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"

enum { READ_BYTES = 65536, READS_PER_ROUND = 16 };

struct batch {
	const char *folder;
	struct strings names;
	struct table listed;
};

struct round {
	struct arena *arena;
	struct patrol *patrol;
	struct table by_folder;
	struct {
		ARRAY_BODY(struct batch *);
	} batches;
	bool overflowed;
};

static void add_name(struct round *round, const char *folder, const char *name)
{
	struct batch *batch = table_get(&round->by_folder, folder);

	if (!batch) {
		batch = arena_alloc(round->arena, sizeof(*batch));
		batch->folder = arena_text(round->arena, folder);
		table_put(round->arena, &round->by_folder, folder, batch);
		*ARRAY_ADD(round->arena, &round->batches) = batch;
	}
	if (!*name || table_get(&batch->listed, name))
		return;
	table_put(round->arena, &batch->listed, name, batch);
	strings_add(round->arena, &batch->names, arena_text(round->arena, name));
}

static void add_path(struct round *round, const char *path)
{
	add_name(round, path_parent(round->arena, path), path_name(path));
}

static void take_event(struct round *round, const struct inotify_event *event)
{
	struct watches *watches = round->patrol->repos.watches;
	const char *path = watches_path(watches, event->wd);

	round->overflowed |= (event->mask & IN_Q_OVERFLOW) != 0;
	if (event->mask & (IN_DELETE | IN_MOVED_FROM | IN_Q_OVERFLOW))
		round->patrol->may_have_departures = true;
	if (!path || event->mask & (IN_DELETE | IN_MOVED_FROM))
		return;
	if (event->mask & IN_IGNORED)
		watches_forget(watches, event->wd);
	/* With these, a folder may have become a repository, whose other files now matter. */
	else if (!event->len || (text_in_words(event->name, "HEAD objects refs commondir") &&
				 !text_equal(path_name(path), ".git")))
		add_path(round, path);
	else
		add_name(round, path, event->name);
}

static int read_events(struct round *round)
{
	AUTO_FREE char *buffer = must_have(malloc(READ_BYTES));

	for (int i = 0; i < READS_PER_ROUND; i++) {
		ssize_t length = read(round->patrol->repos.watches->fd, buffer, READ_BYTES);

		if (length < 0)
			return io_should_retry() ?
				       0 :
				       fail_errno(round->patrol->err, "read inotify's events");
		for (ssize_t at = 0; at < length;) {
			const struct inotify_event *event = (const void *)(buffer + at);

			take_event(round, event);
			at += (ssize_t)(sizeof(*event) + event->len);
		}
	}
	return 0;
}

int events_serve(struct patrol *patrol)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct round round = { .arena = &arena, .patrol = patrol };
	const struct walker walker = patrol_walker(patrol);

	if (read_events(&round) < 0)
		return -1;
	if (round.overflowed)
		return walk_path(&walker, "/");
	ARRAY_EACH(batch, &round.batches)
		if (walk_names(&walker, (*batch)->folder, &(*batch)->names) < 0)
			return -1;
	return 0;
}

bool events_check_departures(struct patrol *patrol)
{
	struct guard *guard = patrol->repos.guard;
	int64_t now_ms = clock_steady_ms();

	if (!patrol->may_have_departures)
		return false;
	patrol->may_have_departures = false;
	TABLE_EACH(slot, &guard->pinned) {
		int64_t *since_ms = table_get(&patrol->missing_since, slot->name);
		struct stat status;

		if (must_know(lstat(slot->name, &status)) == 0 || errno == EACCES) {
			if (since_ms)
				*since_ms = 0;
			continue;
		}
		if (!since_ms)
			table_put(guard->arena, &patrol->missing_since, slot->name,
				  since_ms = arena_alloc(guard->arena, sizeof(*since_ms)));
		if (!*since_ms)
			*since_ms = now_ms;
		if (now_ms < *since_ms + DEPARTURE_MS)
			patrol->may_have_departures = true;
		else
			guard_note(guard, (struct note){ .kind = NOTE_GONE, .path = slot->name });
	}
	return patrol->may_have_departures;
}
