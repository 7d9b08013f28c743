/* The default list spares what git checks out, and Python environments. Both take a moment to tell.
 */
#include "guard/newcomers.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "store/hidden.h"

enum { ENVIRONMENT_PATIENCE_MS = 1000, CHECKOUT_PATIENCE_MS = 30000 };

/* An entry that the box added beforehand would not know the file's size and time. */
static void compare(const char *path, const struct git_index_entry *entry, void *value,
		    void *context)
{
	struct stat status;

	(void)value;
	if (lstat(path, &status) == 0 && entry->mtime_seconds == (uint32_t)status.st_mtime &&
	    entry->size == (uint32_t)status.st_size)
		*(bool *)context = true;
}

static bool was_checked_out(const struct repo *repo, const char *path)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct table paths = { 0 };
	bool found = false;

	table_put(&arena, &paths, path, &found);
	return repo_find_tracked(repo, &paths, compare, &found) == 0 && found;
}

static int64_t waited_ms(struct newcomers *newcomers, struct arena *arena, const char *path)
{
	int64_t *since_ms = table_get(&newcomers->first_seen, path);

	if (!since_ms) {
		since_ms = arena_alloc(arena, sizeof(*since_ms));
		*since_ms = clock_steady_ms();
		table_put(arena, &newcomers->first_seen, path, since_ms);
	}
	return clock_steady_ms() - *since_ms;
}

enum newcomer_verdict newcomer_judge(struct newcomers *newcomers, struct repos *repos,
				     const struct duty *duty)
{
	AUTO_ARENA struct arena arena = { 0 };
	const struct repo *repo = repos_around(repos, duty->path);
	struct arena *lasting = repos->guard->arena;

	if (!(duty->rule->marks & MARK_DEFAULT) || hidden_before(newcomers->memory, duty->path))
		return NEWCOMER_HIDE;
	if (S_ISDIR(duty->type) && access(path_join(&arena, duty->path, "pyvenv.cfg"), F_OK) == 0)
		return NEWCOMER_SPARE;
	if (repo && repo_is_busy(repo) &&
	    waited_ms(newcomers, lasting, duty->path) < CHECKOUT_PATIENCE_MS)
		return NEWCOMER_WAIT;
	if (repo && was_checked_out(repo, duty->path))
		return NEWCOMER_SPARE;
	return S_ISDIR(duty->type) &&
			       waited_ms(newcomers, lasting, duty->path) < ENVIRONMENT_PATIENCE_MS ?
		       NEWCOMER_WAIT :
		       NEWCOMER_HIDE;
}
